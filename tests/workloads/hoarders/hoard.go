package main

import (
	"bytes"
	"fmt"
)

var kept [][]byte

//go:noinline
func remember(mebibytes int) {
	for i := 0; i < mebibytes*64; i++ {
		kept = append(kept, bytes.Repeat([]byte{1}, 16384))
	}
}

func main() {
	for mebibytes := 0; ; remember(mebibytes) {
		fmt.Println("ready")
		if _, err := fmt.Scan(&mebibytes); err != nil {
			return
		}
	}
}
