// The shapes of switches.go that go through C, which keeps no frame pointers.
package main

/*
#pragma GCC optimize("O2", "omit-frame-pointer", "no-optimize-sibling-calls")
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

extern void calledBack(int depth);

// With this, Go's own variable is not the nearest to the thread pointer.
static __thread volatile long state[4];

// Where Go keeps its goroutine.
#ifdef __x86_64__
#define FORGET_GOROUTINE() __asm__ volatile("xor %%r14d, %%r14d" ::: "r14")
#else
#define FORGET_GOROUTINE() __asm__ volatile("mov x28, xzr" ::: "x28")
#endif

static __attribute__((noipa)) void c_leaf(void) {
        FORGET_GOROUTINE();
        for (int i = 0; i < 100000; i++)
                state[i & 3] += i;
}

static __attribute__((noipa)) void c_calls_back(int depth) { calledBack(depth); }

static __attribute__((noipa)) void *c_thread(void *unused) {
        for (int i = 0; i < 10; i++)
                c_calls_back(0);
        return NULL;
}

static void c_starts_thread(void) {
        pthread_t thread;
        pthread_create(&thread, NULL, c_thread, NULL);
        pthread_join(thread, NULL);
}

static __attribute__((noipa)) void c_signals(void) {
        for (int i = 0; i < 100; i++)
                raise(SIGURG);
}

static __attribute__((noipa)) void c_sleeps(int microseconds) {
        FORGET_GOROUTINE();
        usleep(microseconds);
}
*/
import "C"

import "os"

func init() {
	shapes["callC"], shapes["callBack"], shapes["cThread"] = callC, callBack, cThread
	shapes["signalInC"], shapes["nap"] = signalInC, nap
	if os.Args[1] == "nap" {
		go sleepForGood()
	}
}

func callC()        { C.c_leaf() }
func callBack()     { C.c_calls_back(1) }
func cThread()      { C.c_starts_thread() }
func signalInC()    { C.c_signals() }
func nap()          { C.c_sleeps(2000) }
func sleepForGood() { C.c_sleeps(1000000000) }

//export calledBack
func calledBack(depth C.int) {
	if depth > 0 {
		C.c_calls_back(depth - 1)
		return
	}
	spin()
	for i := 0; i < 5; i++ {
		C.c_leaf()
	}
}
