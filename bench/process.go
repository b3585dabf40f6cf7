package main

import (
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/require"
)

// execute runs a program, and returns how long it took from start to exit.
func (t *trial) execute(cmd *exec.Cmd) float64 {
	var output []byte
	var err error
	took := timed(func() { output, err = cmd.CombinedOutput() })
	require.NoError(t, err, "%.200s: %.2000s", cmd, output)
	return took
}

// A daemon is a program that runs until the end of the trial.
type daemon struct {
	t   *trial
	cmd *exec.Cmd
	// stop asks it to end, and waits.
	stop func()
	log  string
}

func (t *trial) spawn(cmd *exec.Cmd) *daemon {
	log, err := os.CreateTemp(t.dir, "log")
	require.NoError(t, err)
	cmd.Stderr = log
	require.NoError(t, cmd.Start())
	require.NoError(t, log.Close())
	d := &daemon{t: t, cmd: cmd, log: log.Name(), stop: sync.OnceFunc(func() {
		_ = cmd.Process.Signal(syscall.SIGTERM)
		_ = cmd.Wait() // the signal is its normal end
	})}
	t.Cleanup(func() {
		d.stop()
		if output := d.output(); t.Failed() && output != "" {
			t.Logf("%s:\n%s", cmd.Path, output[max(0, len(output)-2000):])
		}
	})
	return d
}

func (d *daemon) output() string {
	text, err := os.ReadFile(d.log)
	require.NoError(d.t, err)
	return string(text)
}

// resident returns its memory now, and peak the most that it has had, in bytes.
func (d *daemon) resident() float64 { return float64(read(d, procfs.Proc.NewStatus).VmRSS) }
func (d *daemon) peak() float64     { return float64(read(d, procfs.Proc.NewStatus).VmHWM) }

// processorTime returns the seconds that it has worked.
func (d *daemon) processorTime() float64 { return read(d, procfs.Proc.Stat).CPUTime() }

func read[T any](d *daemon, file func(procfs.Proc) (T, error)) T {
	process, err := procfs.NewProc(d.cmd.Process.Pid)
	require.NoError(d.t, err)
	content, err := file(process)
	require.NoError(d.t, err)
	return content
}

// numberAfter returns the number that follows a label in some text.
func (t *trial) numberAfter(label, text string) float64 {
	found := regexp.MustCompile(regexp.QuoteMeta(label) + `\s*([\d.e+-]+)`).FindStringSubmatch(text)
	require.NotNil(t, found, "no number after %q in %.2000s", label, text)
	number, err := strconv.ParseFloat(found[1], 64)
	require.NoError(t, err)
	return number
}

// file writes a file for the length of the run, and returns its path.
func (t *trial) file(pattern, content string) string {
	file, err := os.CreateTemp(t.dir, pattern)
	require.NoError(t, err)
	_, err = file.WriteString(content)
	require.NoError(t, err)
	// Or the controller's first fsync would pay for it.
	require.NoError(t, file.Sync())
	require.NoError(t, file.Close())
	return file.Name()
}

// list joins n items.
func list(n int, separator string, item func(int) string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = item(i)
	}
	return strings.Join(items, separator)
}
