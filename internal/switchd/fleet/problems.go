package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/switchd"
)

// maxRecirculations is how often the userspace datapath recirculates a packet. A patch port does not start the count again.
const maxRecirculations = 6

// Problems returns what is wrong with a switch's set-up, alone or together with the bridges that it is patched to.
func (f *Fleet) Problems(d *switchd.Datapath) []client.SwitchProblem {
	problems := d.Problems()
	if bridges, count := f.tooDeep(d.Conn().ID(), map[uint64]bool{}, 0, 0); len(bridges) > 1 {
		problems = append(problems, client.SwitchProblem{
			Severity: client.SeverityWarning, Kind: client.TooManyRecirculations,
			Message: fmt.Sprintf("a packet that crosses the bridges %s may be recirculated %d times, and the userspace datapath drops it after %d",
				strings.Join(bridges, ", "), count, maxRecirculations),
			Advice: `run the stateful documents on fewer of them with "switches", or join two of them by a veth pair`,
		})
	}
	return problems
}

// tooDeep returns the bridges of a way across patch ports that takes too many recirculations, given those before it.
// A packet is tracked on every bridge, but is taken to be translated on one only.
func (f *Fleet) tooDeep(id uint64, seen map[uint64]bool, tracking, translating int) (bridges []string, count int) {
	bridge, err := f.config.Databases.Switch(id)
	if err != nil || cmp.Or(bridge.DatapathType, "system") == "system" || seen[id] {
		return nil, 0
	}
	seen[id] = true
	if d := f.Datapath(id); d != nil {
		all, some := d.Recirculations()
		tracking, translating = tracking+all, max(translating, some)
	}
	if count = tracking + translating; count > maxRecirculations {
		return []string{bridge.Name}, count
	}
	for _, peer := range bridge.Patched {
		if bridges, count = f.tooDeep(peer, seen, tracking, translating); bridges != nil {
			return slices.Insert(bridges, 0, bridge.Name), count
		}
	}
	return nil, 0
}
