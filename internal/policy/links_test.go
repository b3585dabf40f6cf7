package policy

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/document/build"
)

func linked(name, links string) File {
	return File{Name: name + ".yaml", Content: fmt.Appendf(nil, "{name: %s, module: switch, spec: {links: {%s}}}", name, links)}
}

func TestDownstreamSwitchesHaveTheLowerDepth(t *testing.T) {
	p := Empty()
	for id, description := range []string{"a", "b", "c", "alone"} {
		p = meet(t, p, uint64(id), description)
	}
	p = propose(t, p, linked("a", "p1: {switch: b, port: p1}, p2: {switch: '0x2', port: p2}"), linked("b", "p2: {switch: c, port: p1}")).After
	assert.Equal(t, []int{2, 1, 0, 0}, []int{p.Depth(0), p.Depth(1), p.Depth(2), p.Depth(3)})

	p = propose(t, p, linked("c", "p1: {switch: b, port: p2}")).After
	assert.Equal(t, []int{2, 1, 1}, []int{p.Depth(0), p.Depth(1), p.Depth(2)}, "a link that is declared both ways has no downstream")
}

func TestAPortEndsOneLink(t *testing.T) {
	registry, err := build.NewRegistry()
	require.NoError(t, err)
	entries, err := Read(registry, []File{linked("c", "p7: {switch: b, port: p1}")})
	require.NoError(t, err)
	_, err = propose(t, Empty(), linked("a", "p1: {switch: b, port: p1}")).After.Propose(Change{Put: entries})
	require.ErrorContains(t, err, "port p1 of switch b is already the end of a link, in a (a.yaml:1)")
}

func TestARemovalMayUncoverALoop(t *testing.T) {
	const back = `flags.loopback = 1; outport = "p1"; output;`
	guard := File{Name: "guard.yaml", Content: []byte(`{name: guard, module: flows, priority: 2, switches: [b], rules: [{match: inport == "p1", actions: drop;}]}`)}
	proposal := propose(t, Empty(), linked("a", "p1: {switch: b, port: p1}"), guard, everything("bounce", 1, "", back))
	require.True(t, proposal.Accepted)
	proposal, err := proposal.After.Propose(Change{Delete: []string{"guard"}})
	require.NoError(t, err)
	require.True(t, proposal.Accepted)
	require.NoError(t, proposal.Compile())
	require.Len(t, proposal.After.PathFindings(), 1)
	assert.True(t, propose(t, proposal.After, everything("other", 3, "", "next;")).Accepted, "a standing error blocks nobody")
}
