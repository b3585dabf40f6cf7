package modules_test

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/flowpact/flowpact/internal/testing/e2e"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

// A rig is a controller and a real switch with a port for each host.
type rig struct {
	*ovstest.Bridge
	t          *testing.T
	lab        *ovstest.Lab
	controller *e2e.Controller
}

func newRig(t *testing.T, documents ...string) *rig {
	t.Helper()
	t.Parallel()
	r := &rig{t: t, lab: ovstest.Start(t), controller: e2e.Start(t)}
	r.Bridge = r.lab.Bridge("br0", ovstest.BridgeOptions{Ports: []string{"h1", "h2", "rs1", "rs2"}})
	r.controller.Attach(r.Bridge)
	r.apply(documents...)
	return r
}

func (r *rig) apply(documents ...string) {
	r.t.Helper()
	r.controller.Apply(documents...)
	r.lab.Appctl("revalidator/wait")
}

// count returns how many flows and groups of the switch have some text.
func (r *rig) count(text string) int {
	return len(slices.DeleteFunc(append(r.Flows(), r.Groups()...), func(line string) bool { return !strings.Contains(line, text) }))
}

// waitFor waits until n flows have some text, and packets meet those flows.
func (r *rig) waitFor(text string, n int) {
	r.t.Helper()
	ovstest.WaitFor(r.t, fmt.Sprintf("%d flows with %s", n, text), func() bool { return r.count(text) == n })
	r.lab.Appctl("revalidator/wait")
}

// send returns the [summary] of what the switch itself does with a host's frame.
func (r *rig) send(from host, frame []byte) string {
	r.t.Helper()
	return summary(r.Send(from.port, frame))
}

// tcp sends a segment by way of the host's gateway.
func (r *rig) tcp(from host, fromPort uint16, to netip.Addr, toPort uint16, flags ovstest.TCPFlags) string {
	r.t.Helper()
	return r.send(from, ovstest.TCP(from.Host, from.toward(to), fromPort, toPort, flags))
}

// byPort orders frames that left at different times.
func byPort(outputs []ovstest.Output) []ovstest.Output {
	slices.SortStableFunc(outputs, func(a, b ovstest.Output) int { return strings.Compare(a.Port, b.Port) })
	return outputs
}
