// Writes Go's own profile of functions that are inlined, and that call themselves and each other.
package main

import (
	"os"
	"runtime/pprof"
	"syscall"
)

const cpuNs = 400e6

func f1(x int) int { return x*x ^ x>>3 }

func f2(x int) int { return f1(x)%1009 + f1(x+1)%1013 }

func f3(depth int) (sum int) {
	for i := 0; i < 10000; i++ {
		sum += f2(i)
	}
	if depth%2 == 1 {
		return sum + f3(depth-1)
	}
	return sum + f4(depth)
}

func f4(depth int) int {
	if depth == 0 {
		return 0
	}
	return f3(depth - 1)
}

//go:noinline
func f5() (sum int) {
	for i := 0; i < 50000; i++ {
		sum += f1(i) % (sum&1023 + 1)
	}
	return sum + f6()
}

//go:noinline
func f6() int { return f3(1) }

func main() {
	var usage syscall.Rusage
	if pprof.StartCPUProfile(os.Stdout) != nil {
		os.Exit(1)
	}
	for sum := 0; usage.Utime.Nano() < cpuNs && sum != -1; sum += f3(5) + f5() {
		syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	}
	pprof.StopCPUProfile()
}
