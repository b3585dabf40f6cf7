package compile

import (
	"github.com/flowpact/flowpact/internal/lang"
	"github.com/flowpact/flowpact/internal/ofconn/wire"
)

// The kernel runs maxNesting recirculations of a packet in a row. It queues any deeper
// one, and drops all but nine of those, so the copies for a large multicast group must
// not get that deep. A packet that has recirculated too often before it is copied goes
// by way of the controller, which starts the count again.
const maxNesting = 3

const allPasses = (1<<maxNesting - 1) << passesAt

// countPass notes one more recirculation.
var countPass = wire.Move(regNetwork, passesAt, regNetwork, passesAt+1, maxNesting-1) + load(regNetwork, 1<<passesAt, 1<<passesAt)

// copyPasses returns how often each copy that some actions make may recirculate.
func copyPasses(a *lang.Actions) int {
	if len(a.Script) != 1 {
		return 0
	}
	return a.Script[0].Passes
}

// splitByDepth divides a rule's flows between the packets that can be copied here and those that are too deep.
func splitByDepth(sl *slot, flows []wire.Flow) []wire.Flow {
	passes := copyPasses(sl.Does)
	if passes == 0 {
		return flows
	}
	deep := uint64(1) << (passesAt + max(maxNesting-passes, 0))
	for i, f := range flows {
		flows[i].Match = withBit(f.Match, 0, deep)
		f.Match, f.Actions = withBit(f.Match, deep, deep), call(sl.serial, callToCopy)
		flows = append(flows, f)
	}
	return flows
}

func withBit(m wire.Match, value, bit uint64) wire.Match {
	return wire.NewMatch(append(m.Terms(), bits(regNetwork, value, bit))...)
}

// copyNow returns the actions that take a packet from its detour back to the rule that copies it.
func (p *Program) copyNow(sl *slot, in wire.PacketIn) wire.Actions {
	return restore(in) + load(regNetwork, 0, allPasses) + wire.Resubmit(p.stage(*sl.Place).number)
}

// Recirculations returns how often the chain recirculates every IP packet, and how often more it may recirculate some.
func (p *Program) Recirculations() (all, some int) {
	count := func(need needs) int {
		if p.needs&need == 0 {
			return 0
		}
		return 1
	}
	// A second choice is tracked once before it is made, and once after.
	all, some = count(needTracking)+count(needSecondZone), count(needGroup)+count(needTag)+2*count(needSecondZone)
	if len(p.backends) > 0 {
		some = max(some, 2)
	}
	return all, some
}
