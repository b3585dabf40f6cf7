package modules_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/flowpact/flowpact/internal/ovstest"
)

// switched returns the ports that a frame between two hosts leaves by.
func (r *rig) switched(port string, from, to host) []string {
	r.t.Helper()
	return ovstest.Ports(r.Send(port, ovstest.UDP(from.Host, to.Host, 1000, 2000, nil)))
}

func TestL2LearnsAndFollows(t *testing.T) {
	r := newRig(t, l2Doc)
	assert.Equal(t, []string{"h2", "rs1", "rs2"}, r.switched("h1", h1, h2))
	r.waitFor(h1.MAC.String(), 2)
	assert.Equal(t, []string{"h1"}, r.switched("h2", h2, h1))
	r.waitFor(h2.MAC.String(), 2)
	assert.Equal(t, []string{"h2"}, r.switched("h1", h1, h2))
	assert.Empty(t, r.switched("h1", rs1, h1), "both are behind one port")

	r.switched("rs2", h2, h1)
	ovstest.WaitFor(t, "frames to follow h2 to its new port", func() bool {
		return slices.Equal(r.switched("h1", h1, h2), []string{"rs2"})
	})
	assert.Equal(t, 2, r.count(h2.MAC.String()), "its old flows are gone")

	r.Ofctl("mod-port", "rs2", "down")
	r.waitFor(h2.MAC.String(), 0)
	assert.Subset(t, r.switched("h1", h1, h2), []string{"h2", "rs1"})
}

func TestL2Ages(t *testing.T) {
	r := newRig(t, doc("switch", "l2", 10, "ageing: 2s"))
	for range 2 {
		r.switched("h1", h1, h2)
		r.waitFor(h1.MAC.String(), 2)
		r.waitFor(h1.MAC.String(), 0)
		assert.Len(t, r.switched("h2", h2, h1), 3)
	}
}

func TestL2FloodsWithoutTheController(t *testing.T) {
	r := newRig(t, l2Doc)
	r.controller.Stop()
	assert.Equal(t, []string{"h2", "rs1", "rs2"}, r.switched("h1", h1, h2))
}
