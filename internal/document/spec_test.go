package document_test

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/module"
)

type common struct {
	Label string `json:"label"`
}

type server struct {
	Address module.Addr `json:"address" required:"true"`
	Weight  *uint8      `json:"weight" minimum:"1"`
}

func (s *server) UnmarshalText(text []byte) error { return s.Address.UnmarshalText(text) }

type pool struct {
	common
	Servers []server                         `json:"servers"`
	Ports   map[module.SetName][]module.Port `json:"ports"`
	Ratio   float64                          `json:"ratio"`
	Empty   []string                         `json:"empty"`
}

const specHead = "name: a\nmodule: pool\npriority: 1\nspec:\n"

func TestSpecDecodesByTags(t *testing.T) {
	var got pool
	require.NoError(t, read(t, specHead+`
  label: 1.50
  servers: [10.0.0.1, {address: "fd00::1", weight: 3}]
  ports: {web: 80}
  ratio: 0.5
  empty:
`)[0].Spec().Decode(&got))
	assert.Equal(t, pool{
		common: common{Label: "1.50"},
		Servers: []server{
			{Address: module.Addr{Addr: netip.MustParseAddr("10.0.0.1")}},
			{Address: module.Addr{Addr: netip.MustParseAddr("fd00::1")}, Weight: new(uint8(3))},
		},
		Ports: map[module.SetName][]module.Port{"web": {80}},
		Ratio: 0.5,
		Empty: []string{},
	}, got)
}

func TestSpecMistakes(t *testing.T) {
	err := read(t, specHead+`  servers:
  - 10.0.0.256
  - {addrezs: 10.0.0.1, weight: 0}
  - {address: {a: b}}
  -
  ports: {a-b: 80}
  colour: red
`)[0].Spec().Decode(new(pool))
	assert.EqualError(t, err, `f:6:5: servers: "10.0.0.256" is not an IP address
f:7:6: unknown key "addrezs"; did you mean "address"?
f:7:33: weight: expected a number from 1 to 255, found "0"
f:8:15: address: expected a single value, found a mapping
f:9:4: servers: expected a mapping of keys to values, found nothing
f:10:11: ports: "a-b" cannot name a set: use letters, digits and "_", and no digit first
f:11:3: unknown key "colour"; expected label, servers, ports, ratio or empty`)
}

func TestPathsLeadToTheNearestValue(t *testing.T) {
	spec := read(t, specHead+`  label: x
  servers:
  - 10.0.0.1
  - weight: 2
    address: 10.0.0.2
`)[0].Spec()
	for path, line := range map[module.Path]int{
		"": 5, "absent": 5, "label[0]": 5, "servers[0].address": 7,
		"servers[1].address": 9, "servers[1].absent": 8, "servers[2]": 7,
	} {
		assert.Equal(t, line, spec.Line(path), path)
	}
}
