package attach

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/flowpact/flowpact/internal/ovsdb"
)

const (
	openFlow10 = "OpenFlow10"
	openFlow13 = "OpenFlow13"
	secure     = "secure"
	// nobody is a controller that never answers. With it a bridge can be wiped, or
	// filled, while nothing else writes to it.
	nobody = "unix:flowpact-nobody"
)

// configKeys are the keys of other_config that attach or the controller may set.
var configKeys = []string{"datapath-id", "disable-in-band", "mac-aging-time", "mac-table-size"}

// idKeys are the keys of external_ids in which the controller keeps what it has overridden.
var idKeys = []string{"flowpact-saved-mac-aging-time", "flowpact-saved-mac-table-size"}

// settings are all that attach changes of a bridge in the database.
type settings struct {
	// Protocols is empty for every version.
	Protocols []string `json:"protocols"`
	FailMode  string   `json:"fail_mode"`
	// OtherConfig has each of configKeys, and ExternalIDs each of idKeys, with "" for one that is not set.
	OtherConfig map[string]string `json:"other_config"`
	ExternalIDs map[string]string `json:"external_ids"`
	// Controllers are the primary ones. Those that only serve tools are left as they are.
	Controllers []controller `json:"controllers"`
}

// A controller has every column of that table that a user can set.
type controller struct {
	Target          string            `json:"target"`
	Type            ovsdb.Set[string] `json:"type"`
	ConnectionMode  ovsdb.Set[string] `json:"connection_mode"`
	MaxBackoff      ovsdb.Set[int]    `json:"max_backoff"`
	InactivityProbe ovsdb.Set[int]    `json:"inactivity_probe"`
	LocalIP         ovsdb.Set[string] `json:"local_ip"`
	LocalNetmask    ovsdb.Set[string] `json:"local_netmask"`
	LocalGateway    ovsdb.Set[string] `json:"local_gateway"`
	AsyncMessages   ovsdb.Set[bool]   `json:"enable_async_messages"`
	QueueSize       ovsdb.Set[int]    `json:"controller_queue_size"`
	RateLimit       ovsdb.Set[int]    `json:"controller_rate_limit"`
	BurstLimit      ovsdb.Set[int]    `json:"controller_burst_limit"`
	OtherConfig     ovsdb.Map         `json:"other_config"`
	ExternalIDs     ovsdb.Map         `json:"external_ids"`
}

type storedController struct {
	UUID   ovsdb.UUID `json:"_uuid"`
	Status ovsdb.Map  `json:"status"`
	controller
}

// newController retries every second, where the switch's default is to back off to eight.
func newController(target string, inBand bool) controller {
	mode := "out-of-band"
	if inBand {
		mode = "in-band"
	}
	return controller{Target: target, ConnectionMode: optional(mode), MaxBackoff: ovsdb.Set[int]{1000}}
}

// isPrimary follows the switch: a target that listens, such as "ptcp:", is by default for tools.
func (c controller) isPrimary() bool {
	if kind := c.Type.One(); kind != "" {
		return kind == "primary"
	}
	return !strings.HasPrefix(c.Target, "p")
}

func (c controller) equal(other controller) bool { return bytes.Equal(encode(c), encode(other)) }

func (b *bridge) settings() settings {
	s := settings{Protocols: b.Protocols, FailMode: b.FailMode.One(), OtherConfig: pick(b.OtherConfig, configKeys), ExternalIDs: pick(b.ExternalIDs, idKeys)}
	for _, c := range b.controllers {
		if c.isPrimary() {
			s.Controllers = append(s.Controllers, c.controller)
		}
	}
	return s
}

func pick(column ovsdb.Map, keys []string) map[string]string {
	picked := map[string]string{}
	for _, key := range keys {
		picked[key] = column[key]
	}
	return picked
}

func (s settings) speaks(protocol string) bool {
	return len(s.Protocols) == 0 || slices.Contains(s.Protocols, protocol)
}

func (s settings) withProtocol(protocol string) settings {
	if !s.speaks(protocol) {
		s.Protocols = slices.Sorted(slices.Values(append(slices.Clip(s.Protocols), protocol)))
	}
	return s
}

func (s settings) withKey(key, value string) settings {
	s.OtherConfig = maps.Clone(s.OtherConfig)
	s.OtherConfig[key] = value
	return s
}

// parked has the bridge forward by its flows alone.
func (s settings) parked() settings {
	s.FailMode, s.Controllers = secure, []controller{newController(nobody, false)}
	return s
}

func (s settings) targets() (targets []string) {
	for _, c := range s.Controllers {
		targets = append(targets, c.Target)
	}
	return targets
}

// changesTo words the difference, in the database's own terms.
func (s settings) changesTo(next settings) (steps []string) {
	compare := func(column, old, value string) {
		switch {
		case old == value:
		case value == "":
			steps = append(steps, "clear "+column)
		default:
			steps = append(steps, fmt.Sprintf("set %s=%s", column, value))
		}
	}
	compare("protocols", strings.Join(s.Protocols, ","), strings.Join(next.Protocols, ","))
	compare("fail_mode", s.FailMode, next.FailMode)
	for _, key := range configKeys {
		compare("other_config:"+key, s.OtherConfig[key], next.OtherConfig[key])
	}
	compare("controller", s.wordControllers(), next.wordControllers())
	return steps
}

func (s settings) wordControllers() string {
	var words []string
	for _, c := range s.Controllers {
		if mode := c.ConnectionMode.One(); mode != "" {
			c.Target += " (" + mode + ")"
		}
		words = append(words, c.Target)
	}
	return strings.Join(words, ", ")
}
