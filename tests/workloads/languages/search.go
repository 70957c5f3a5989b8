package main

var sum int

//go:noinline
func rank() {
	for i := 0; i < 1000000; i++ {
		sum = sum*31 + i
	}
}

func main() {
	for {
		rank()
	}
}
