// As inlined.cpp.
package main

import (
	"fmt"
	"runtime"
	"syscall"
	"unsafe"
)

const threadCPUClock = 3
const longestStepNs = 5000000

type budget struct{ leftNs, readNs int64 }

var sink uint64

//go:noinline
func (b *budget) lasts() bool {
	var now syscall.Timespec
	syscall.RawSyscall(syscall.SYS_CLOCK_GETTIME, threadCPUClock, uintptr(unsafe.Pointer(&now)), 0)
	if stepNs := now.Nano() - b.readNs; b.readNs != 0 {
		if stepNs > longestStepNs {
			stepNs = longestStepNs
		}
		b.leftNs -= stepNs
	}
	b.readNs = now.Nano()
	return b.leftNs > 0
}

func mix(state uint64) {
	for i := 0; i < 1000000; i++ {
		state = state*3 + 1
	}
	sink = state
}

func parse() {
	mix(1) // parse calls mix
}

func scan() {
	mix(2) // scan calls mix
}

func pack() {
	mix(3) // pack calls mix
}

//go:noinline
func serve(cpuNs int64) {
	for b := (budget{leftNs: cpuNs / 10 * 5}); b.lasts(); {
		parse() // serve calls parse
	}
	for b := (budget{leftNs: cpuNs / 10 * 3}); b.lasts(); {
		scan() // serve calls scan
	}
	for b := (budget{leftNs: cpuNs / 10 * 2}); b.lasts(); {
		pack() // serve calls pack
	}
}

func main() {
	runtime.LockOSThread()
	var milliseconds int64
	for {
		fmt.Println("ready")
		if _, err := fmt.Scan(&milliseconds); err != nil {
			return
		}
		serve(milliseconds * 1000000)
	}
}
