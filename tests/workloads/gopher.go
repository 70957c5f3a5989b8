// Speaks the protocol of workload.h, but counts steps: about a million for each millisecond.
package main

import "fmt"

type tree struct{ state uint64 }

//go:noinline
func (t *tree) rebalance(steps uint64) {
	for i := uint64(0); i < steps; i++ {
		t.state = t.state*3 + 1
	}
}

func main() {
	var milliseconds uint64
	for {
		fmt.Println("ready")
		if _, err := fmt.Scan(&milliseconds); err != nil {
			return
		}
		new(tree).rebalance(milliseconds * 1000000)
	}
}
