// Spends its time in the ways in which Go leaves a goroutine's stack. workload.h describes the protocol; each shape
// that an argument names gets the whole time.
package main

import (
	"bufio"
	"os"
	"runtime"
	"strconv"
	"syscall"
	"time"
)

var shapes = map[string]func(){
	"grow": grow, "yield": yield, "system": system, "clock": clock, "signal": signal, "fault": fault,
	"preempt": preempt,
}

//go:noinline
func descend(depth int) int {
	var pad [32]int
	if depth == 0 {
		return pad[0]
	}
	pad[depth&31] = depth
	return descend(depth-1) + pad[1]
}

//go:noinline
func outgrow(done chan int) { done <- descend(200) }

// Each goroutine starts with a small stack.
func grow() {
	done := make(chan int)
	go outgrow(done)
	<-done
}

//go:noinline
func answer(questions, answers chan int) {
	for question := range questions {
		answers <- question
	}
}

// One goroutine only ever yields by Gosched, and the other only by blocking.
func yield() {
	questions, answers := make(chan int, 1), make(chan int, 1)
	go answer(questions, answers)
	for i := 0; i < 100; i++ {
		for questions <- i; len(answers) == 0; {
			runtime.Gosched()
		}
		<-answers
	}
	close(questions)
}

// Callers walks the stack from the system stack.
func system() {
	var callers [16]uintptr
	for i := 0; i < 100; i++ {
		runtime.Callers(0, callers[:])
	}
}

func clock() {
	for i := 0; i < 1000; i++ {
		time.Now()
	}
}

func signal() {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	for i, process, thread := 0, os.Getpid(), syscall.Gettid(); i < 100; i++ {
		syscall.RawSyscall(syscall.SYS_TGKILL, uintptr(process), uintptr(thread), uintptr(syscall.SIGURG))
	}
}

// Its first instruction faults.
//
//go:noinline
func load(pointer *int) int { return *pointer }

func fault() {
	defer func() { recover() }()
	load(nil)
}

// It makes no call, so only a signal can stop it.
//
//go:noinline
func spin() (state int) {
	for i := 0; i < 1000000; i++ {
		state = state*3 + i
	}
	return state
}

func preempt() {
	go runtime.GC()
	spin()
}

func cpuNanoseconds() int64 {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		panic(err)
	}
	return usage.Utime.Nano() + usage.Stime.Nano()
}

//go:noinline
func repeat(shape func(), milliseconds int64) {
	for end := cpuNanoseconds() + milliseconds*1e6; cpuNanoseconds() < end; {
		for i := 0; i < 20; i++ {
			shape()
		}
	}
}

func main() {
	os.Stdout.WriteString("ready\n")
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); os.Stdout.WriteString("ready\n") {
		milliseconds, _ := strconv.ParseInt(lines.Text(), 10, 64)
		for _, name := range os.Args[1:] {
			repeat(shapes[name], milliseconds)
		}
	}
}
