package ovstest

import (
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// Pause stops a child process, and returns when all of its threads have stopped.
// After the signal alone, they run on for long enough to take a request.
func Pause(t testing.TB, child *os.Process) {
	t.Helper()
	require.NoError(t, child.Signal(syscall.SIGSTOP))
	var status syscall.WaitStatus
	_, err := syscall.Wait4(child.Pid, &status, syscall.WUNTRACED, nil)
	require.NoError(t, err)
	require.False(t, status.Exited() || status.Signaled(), "the process has ended")
}
