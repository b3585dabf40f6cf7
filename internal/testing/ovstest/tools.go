package ovstest

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

// timeout bounds every wait. It is generous because only a failure reaches it.
const timeout = time.Minute

// daemonDirs are where packages put programs that a user's PATH may lack.
var daemonDirs = []string{"/usr/sbin", "/usr/local/sbin", "/usr/lib/openvswitch-switch"}

// Need skips the test if a program is not installed. With
// FLOWPACT_REQUIRE_TOOLS=1 it fails instead, so that CI cannot pass by skipping.
func Need(t testing.TB, tools ...string) {
	t.Helper()
	for _, tool := range tools {
		switch {
		case findTool(tool) != "":
		case os.Getenv("FLOWPACT_REQUIRE_TOOLS") == "1":
			t.Fatalf("%s is not installed, and FLOWPACT_REQUIRE_TOOLS=1", tool)
		default:
			t.Skipf("%s is not installed; \"make test\" installs it", tool)
		}
	}
}

// OnKernel reports whether this run is for the kernel's datapath, as those of
// "make test-kernel" are.
func OnKernel() bool { return os.Getenv("FLOWPACT_DATAPATH") == "kernel" }

// findTool returns the path of a program, or "" if it is not installed.
func findTool(name string) string {
	if path, err := exec.LookPath(name); err == nil {
		return path
	}
	for _, dir := range daemonDirs {
		if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil {
			return path
		}
	}
	return ""
}

// WaitFor polls until condition holds, and fails the test if it never does.
// The condition runs on the test's goroutine, so it may use a Lab.
func WaitFor(t testing.TB, what string, condition func() bool) {
	t.Helper()
	deadline := time.After(timeout)
	for pause := 100 * time.Microsecond; !condition(); pause = min(2*pause, 20*time.Millisecond) {
		select {
		case <-time.After(pause):
		case <-deadline:
			t.Fatalf("gave up waiting for %s after %v", what, timeout)
		}
	}
}

// NeedRoot is [Need] for a test that makes network namespaces.
func NeedRoot(t testing.TB) {
	t.Helper()
	switch {
	case os.Geteuid() == 0:
	case os.Getenv("FLOWPACT_REQUIRE_TOOLS") == "1":
		t.Fatal("network namespaces need root, and FLOWPACT_REQUIRE_TOOLS=1")
	default:
		t.Skip("network namespaces need root")
	}
}
