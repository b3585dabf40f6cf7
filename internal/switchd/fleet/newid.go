package fleet

import (
	"context"
	"time"

	"github.com/flowpact/flowpact/internal/compile"
	"github.com/flowpact/flowpact/internal/ofconn"
	"github.com/flowpact/flowpact/internal/ofconn/wire"
	"github.com/flowpact/flowpact/internal/policy"
)

// formerID returns the datapath id under which a switch that holds these flows is known.
// A bridge's id follows its MAC address unless it is configured, and its flows outlast the change.
func (f *Fleet) formerID(flows []wire.FlowStats) (id uint64, known bool) {
	for _, held := range flows {
		if id, records := compile.MadeFor(held.Flow); records {
			_, known := f.writer.Policy().Switch(id)
			return id, known && !f.answers(id)
		}
	}
	return 0, false
}

// answers reports whether a switch is still there. If it is, its flows were copied to another.
func (f *Fleet) answers(id uint64) bool {
	const timeout = 5 * time.Second
	d := f.Datapath(id)
	if d == nil {
		return false
	}
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	if d.Conn().Echo(ctx) == nil {
		return true
	}
	d.Conn().Close()
	return false
}

// followID moves all that is known of a switch to its new datapath id.
func (f *Fleet) followID(conn *ofconn.Switch, former uint64) error {
	f.writer.Lock()
	defer f.writer.Unlock()
	f.log.Warn("switch has a new datapath id; documents that name the old one still apply to it",
		"switch", conn.String(), "was", policy.FormatID(former))
	return f.writer.Record(policy.Observation{NewIDs: map[uint64]uint64{former: conn.ID()}})
}
