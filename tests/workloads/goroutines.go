// Spends its time in a goroutine that allocates, so that the runtime also works on its system stacks.
// workload.h describes the protocol.
package main

import (
	"fmt"
	"syscall"
)

var kept [4096][]*int

func cpuNanoseconds() int64 {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		panic(err)
	}
	return usage.Utime.Nano() + usage.Stime.Nano()
}

//go:noinline
func leaf(state int) int {
	for i := 0; i < 500; i++ {
		state = state*3 + i
	}
	return state
}

//go:noinline
func middle() {
	for i := range kept {
		kept[i] = make([]*int, 32+leaf(i)&1)
	}
}

//go:noinline
func work(milliseconds int64, done chan bool) {
	for end := cpuNanoseconds() + milliseconds*1e6; cpuNanoseconds() < end; {
		middle()
	}
	done <- true
}

func main() {
	for done := make(chan bool); ; <-done {
		var milliseconds int64
		fmt.Println("ready")
		if _, err := fmt.Scan(&milliseconds); err != nil {
			return
		}
		go work(milliseconds, done)
	}
}
