package e2e_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/testing/e2e"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

func TestRecirculationsAreCountedAcrossPatchPorts(t *testing.T) {
	t.Parallel()
	lab := ovstest.Start(t)
	c := e2e.Start(t).Follow(lab)
	c.Apply("{name: fw, module: firewall, priority: 2, spec: {default: allow}}", "{name: l2, module: l2, priority: 1}")
	first := lab.Bridge("br1", ovstest.BridgeOptions{Ports: []string{"p1"}})
	c.Attach(first)
	frame := ovstest.UDP(ovstest.NewHost("02:00:00:00:00:01", "10.0.0.1"), ovstest.NewHost("02:00:00:00:00:02", "10.0.0.2"), 1, 2, nil)
	for n := 2; n <= 7; n++ {
		name, down, up := fmt.Sprint("br", n), fmt.Sprint("down", n), fmt.Sprint("up", n)
		last := lab.Bridge(name, ovstest.BridgeOptions{Ports: []string{fmt.Sprint("p", n)}})
		lab.Vsctl("add-port", fmt.Sprint("br", n-1), down, "--", "set", "Interface", down, "type=patch", "options:peer="+up,
			"--", "add-port", name, up, "--", "set", "Interface", up, "type=patch", "options:peer="+down)
		c.Attach(last)
		if n < 6 {
			continue
		}
		c.WaitForSwitch(last, "know its patch port", func(sw client.Switch) bool { return len(sw.Ports) == 3 })
		c.WaitForSwitch(first, "be warned of a seventh bridge only", func(sw client.Switch) bool {
			return slices.ContainsFunc(sw.Problems, func(p client.SwitchProblem) bool { return p.Kind == client.TooManyRecirculations }) == (n == 7)
		})
		lab.Appctl("revalidator/purge")
		first.Send("p1", frame)
		assert.Equal(t, n == 6, len(last.Outputs()) > 0)
	}
}
