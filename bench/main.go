// Bench runs workloads on flowpact and on a peer, in turn, each on a private Open
// vSwitch, and prints medians and ratios. A time runs until the switch has committed,
// and counts only if the switch is then found to hold the result.
//
//	go run ./bench
//	go run ./bench -run groups,forward -rounds 1 -scale 0.1 -profile /tmp/profiles
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// A workload adds its rows to the table.
type workload struct {
	name string
	run  func(*bench)
}

var workloads = []workload{
	{"gateway", compareGateways},
	{"tenants", compareTenants},
	{"rules", compareRules},
	{"groups", func(b *bench) { compareGroups(b, 1000) }},
	{"groups-large", func(b *bench) { compareGroups(b, 3000) }},
	{"forward", compareForwarding},
	{"fanout", compareFanout},
	{"throughput", compareThroughput},
}

// A bench is one run of the command.
type bench struct {
	ctx context.Context
	// log is told the progress, and why a trial failed.
	log   io.Writer
	table *table

	workloads       []workload
	rounds, repeats int
	scale           float64
	tenth           bool
	profiles        string
	// dir holds the binary and the controllers' state.
	dir string
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	if err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string, out, log io.Writer) (err error) {
	b := &bench{ctx: ctx, log: log, table: &table{out: out}}
	if err := b.parse(args); err != nil {
		return err
	}
	if b.dir, err = os.MkdirTemp(b.dir, "flowpact-bench"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(b.dir)) }()
	if err := b.build(); err != nil {
		return err
	}
	var failed []string
	for _, w := range b.workloads {
		if b.try(func(*trial) { w.run(b) }) {
			failed = append(failed, w.name)
		}
		if err := errors.Join(b.table.flush(), ctx.Err()); err != nil {
			return err
		}
	}
	b.table.sumUp()
	if len(failed) > 0 {
		return fmt.Errorf("could not measure %s", strings.Join(failed, ", "))
	}
	return nil
}

func (b *bench) parse(args []string) error {
	var names []string
	for _, w := range workloads {
		names = append(names, w.name)
	}
	flags := flag.NewFlagSet("bench", flag.ContinueOnError)
	flags.SetOutput(b.log)
	chosen := flags.String("run", strings.Join(names, ","), "the `workloads`")
	flags.IntVar(&b.rounds, "rounds", 3, "how often each side is measured, each time on a new switch")
	flags.IntVar(&b.repeats, "repeats", 9, "how often a small change is made in a round")
	flags.Float64Var(&b.scale, "scale", 1, "multiplies the size of each workload")
	flags.BoolVar(&b.tenth, "tenth", true, "also run each workload that can grow at a tenth of its size")
	flags.StringVar(&b.profiles, "profile", "", "write CPU and heap profiles of each of the controller's steps to this `directory`")
	flags.StringVar(&b.dir, "dir", "/var/tmp", "a `directory` on a real disk, for the controller's state")
	if err := flags.Parse(args); err != nil {
		return err
	}
	switch {
	case flags.NArg() > 0:
		return fmt.Errorf("unexpected %q: choose workloads with -run", flags.Arg(0))
	case b.rounds < 1 || b.repeats < 1 || b.repeats > maxRepeats:
		return fmt.Errorf("-rounds takes 1 or more, and -repeats 1 to %d", maxRepeats)
	case b.scale <= 0 || b.scale > 3 || math.IsNaN(b.scale):
		return errors.New("-scale takes a number above 0, up to 3")
	}
	for name := range strings.SplitSeq(*chosen, ",") {
		at := slices.Index(names, name)
		if at < 0 {
			return fmt.Errorf("no workload is named %q; there are %s", name, strings.Join(names, ", "))
		}
		b.workloads = append(b.workloads, workloads[at])
	}
	return nil
}

func (b *bench) build() error {
	program := "github.com/flowpact/flowpact/cmd/controller"
	if b.profiles != "" {
		program = "github.com/flowpact/flowpact/bench/profiled"
		if err := os.MkdirAll(b.profiles, 0o777); err != nil {
			return err
		}
	}
	if output, err := exec.CommandContext(b.ctx, "go", "build", "-o", b.binary(), program).CombinedOutput(); err != nil {
		return fmt.Errorf("go build: %w\n%s", err, output)
	}
	return nil
}

func (b *bench) binary() string { return filepath.Join(b.dir, "flowpact") }

// scaled returns a size under -scale, as a multiple of step and no less than least.
func (b *bench) scaled(size, step, least int) int {
	return max(least, int(math.Round(float64(size)*b.scale))/step*step)
}
