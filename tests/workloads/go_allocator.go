// Allocates through cgo for each line that it reads, from goroutines whose stacks grow and move.
package main

// #include <stdlib.h>
// __attribute__((noinline)) void *take(size_t size) {
//     void *volatile block = malloc(size);
//     return block;
// }
import "C"

import (
	"bufio"
	"fmt"
	"os"
	"runtime"
)

func descend(depth int) {
	if depth > 0 {
		descend(depth - 1)
		return
	}
	block := C.take(8 << 20)
	runtime.GC()
	C.free(block)
}

func main() {
	fmt.Println("ready")
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); fmt.Println("ready") {
		done := make(chan bool)
		for i := 0; i < 4; i++ {
			go func() {
				descend(10000)
				done <- true
			}()
			<-done
		}
	}
}
