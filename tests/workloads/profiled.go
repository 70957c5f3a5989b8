// Writes a CPU profile and a heap profile of itself, to the two files that it is given.
package main

import (
	"os"
	"runtime"
	"runtime/pprof"
	"syscall"
)

var kept [][]byte
var sink int

func tax(n int) int { return n * n % 7 }

//go:noinline
func price() {
	for i := 0; i < 1000000; i++ {
		sink += tax(i + sink)
	}
	kept = append(kept[len(kept)/8:], make([]byte, 1<<16))
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func create(path string) *os.File {
	file, err := os.Create(path)
	check(err)
	return file
}

func main() {
	runtime.MemProfileRate = 1
	check(pprof.StartCPUProfile(create(os.Args[1])))
	for usage := (syscall.Rusage{}); usage.Utime.Nano() < 400e6; check(syscall.Getrusage(0, &usage)) {
		price()
	}
	pprof.StopCPUProfile()
	runtime.GC()
	check(pprof.WriteHeapProfile(create(os.Args[2])))
}
