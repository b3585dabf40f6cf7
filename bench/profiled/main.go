// Profiled is the flowpact command for "bench -profile". A path on standard input
// starts a CPU profile in PATH.cpu.pprof. The next line ends it, and writes
// PATH.heap.pprof. Each line is answered with an empty one.
package main

import (
	"bufio"
	"errors"
	"fmt"
	"log"
	"os"
	"runtime"
	"runtime/pprof"

	"github.com/flowpact/flowpact"
)

func main() {
	go func() {
		for orders := bufio.NewScanner(os.Stdin); orders.Scan(); fmt.Println() {
			if err := profile(orders.Text(), orders); err != nil {
				log.Fatal(err)
			}
		}
	}()
	flowpact.Main()
}

func profile(path string, orders *bufio.Scanner) error {
	cpu, err := os.Create(path + ".cpu.pprof")
	if err != nil {
		return err
	}
	if err := pprof.StartCPUProfile(cpu); err != nil {
		return err
	}
	fmt.Println()
	orders.Scan()
	pprof.StopCPUProfile()

	heap, err := os.Create(path + ".heap.pprof")
	if err != nil {
		return err
	}
	runtime.GC() // The profile tells of the heap as of the last collection.
	return errors.Join(pprof.WriteHeapProfile(heap), heap.Close(), cpu.Close())
}
