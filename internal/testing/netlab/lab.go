// Package netlab builds real networks for tests: hosts and Open vSwitches, each in
// a network namespace of its own. The switches have the userspace datapath, or
// with FLOWPACT_DATAPATH=kernel the kernel's.
//
// The namespaces have no names and no link to the machine's network, so they end
// with the test binary however that ends. Methods that return no error fail the
// test on one, and so belong on the test's goroutine.
package netlab

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

// A Lab holds namespaces, and removes them when the test ends.
type Lab struct {
	t        testing.TB
	dir      string
	serial   int
	switches []*Switch
	underlay *Segment
}

// Start starts an empty lab. Without root it skips the test, or fails it under
// FLOWPACT_REQUIRE_TOOLS=1.
func Start(t testing.TB) *Lab {
	t.Helper()
	ovstest.Need(t, "ovsdb-tool", "ovsdb-server", "ovs-vswitchd", "ovs-vsctl", "ovs-ofctl", "ovs-appctl", "ip", "ethtool", "busybox")
	ovstest.NeedRoot(t)
	// Not t.TempDir: that holds the test's name, and socket paths must be short.
	dir, err := os.MkdirTemp("", "netlab")
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, os.RemoveAll(dir)) })
	return &Lab{t: t, dir: dir}
}

// unique returns a name that the lab has not used.
func (l *Lab) unique(prefix string) string {
	l.serial++
	return fmt.Sprint(prefix, l.serial)
}

func (l *Lab) path(name string) string { return filepath.Join(l.dir, name) }
