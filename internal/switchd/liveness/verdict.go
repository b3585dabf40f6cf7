package liveness

import "time"

// Evidence is counted in rounds, not in time, so a controller that is held up
// blames nobody for it.
const (
	interval = 250 * time.Millisecond
	// deadAfter rounds without a sign of life end a gateway.
	deadAfter = 6
	// aliveAfter good rounds in a row bring it back.
	aliveAfter = 4
	// recent is how many rounds old a sign may be, to vouch for the tunnels.
	recent = 2
)

// observations are what one round showed of a switch.
type observations struct {
	// answered: it replied to the controller. ready: it held its flows as well.
	answered, ready bool
	// asked: another switch is known to have sent it a probe.
	asked bool
	// heard: a probe made the round trip, with it at either end.
	heard bool
}

// A record sums up the observations of a gateway.
type record struct {
	dead bool
	// These count the rounds since the last sign of their kind; missed counts only
	// those in which it was asked.
	silent, unheard, missed int
	// good counts rounds in a row in which it was fit to come back.
	good int
}

// judge takes a round's observations into the records of the gateways.
func judge(records map[uint64]*record, round map[uint64]observations) {
	// Gateways that are reachable show that the tunnels work, and those that lose probes that they may not.
	var reachable, losing int
	for id, r := range records {
		r.note(round[id])
		reachable += count(r.unheard < recent)
		losing += count(r.losesProbes())
	}
	for id, r := range records {
		othersReachable := reachable > count(r.unheard < recent)
		othersLosing := losing > count(r.losesProbes())
		switch {
		case r.dead:
			// Until it is ready it has the flows of an active gateway, and must get no traffic.
			if r.good++; !round[id].ready || othersReachable && r.unheard >= recent {
				r.good = 0
			}
			if r.good >= aliveAfter {
				r.dead, r.missed = false, 0
			}
		case r.missed < deadAfter:
		case r.silent >= deadAfter:
			// It cannot be told to stand down, so it is spared if the fault may be the tunnels'.
			r.dead, r.good = othersReachable || !othersLosing, 0
		default:
			// It is cut off only if another would do better.
			r.dead, r.good = othersReachable, 0
		}
	}
}

func (r *record) note(s observations) {
	r.silent, r.unheard, r.missed = r.silent+1, r.unheard+1, r.missed+count(s.asked)
	if s.answered {
		r.silent = 0
	}
	if s.heard {
		r.unheard, r.missed = 0, 0
	}
}

// losesProbes reports whether the gateway runs, and yet its probes are lost.
func (r *record) losesProbes() bool { return r.silent < recent && r.missed >= recent }

func count(condition bool) int {
	if condition {
		return 1
	}
	return 0
}
