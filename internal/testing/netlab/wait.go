package netlab

import (
	"net"
	"strings"

	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

func (s *Switch) listens(socket string) bool {
	conn, err := net.Dial("unix", s.file(socket))
	return err == nil && conn.Close() == nil
}

func (s *Switch) waitForSocket(socket string) {
	s.lab.t.Helper()
	ovstest.WaitFor(s.lab.t, s.Name+" to open "+socket, func() bool { return s.listens(socket) })
}

// waitForRoute waits until the switch has copied the kernel's route to the underlay.
func (s *Switch) waitForRoute() {
	s.lab.t.Helper()
	ovstest.WaitFor(s.lab.t, s.Name+" to see the underlay", func() bool {
		return strings.Contains(s.Appctl("ovs/route/show"), "/24 dev "+underlayBridge)
	})
}
