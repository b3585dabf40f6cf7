package switchd

import (
	"context"
	"slices"
	"strings"

	"github.com/flowpact/flowpact/internal/ofconn/wire"
	"github.com/flowpact/flowpact/internal/policy/report"
)

// Totals count what has crossed a connection.
type Totals struct {
	FlowMods, GroupMods uint64
	// PacketIns includes DroppedPacketIns, which nobody acted on.
	PacketIns, DroppedPacketIns uint64
	// Drifted counts the flows, groups and meters that were put right after others had changed them.
	Drifted uint64
}

// Plus adds two totals.
func (t Totals) Plus(other Totals) Totals {
	return Totals{
		FlowMods: t.FlowMods + other.FlowMods, GroupMods: t.GroupMods + other.GroupMods,
		PacketIns: t.PacketIns + other.PacketIns, DroppedPacketIns: t.DroppedPacketIns + other.DroppedPacketIns,
		Drifted: t.Drifted + other.Drifted,
	}
}

// Totals returns the counts so far.
func (d *Datapath) Totals() Totals {
	conn := d.sw.Counters()
	return Totals{
		FlowMods: conn.FlowMods, GroupMods: conn.GroupMods,
		PacketIns:        d.packetIns.Load() + conn.DroppedPacketIns,
		DroppedPacketIns: d.dropped.Load() + conn.DroppedPacketIns,
		Drifted:          d.drifted.Load(),
	}
}

// Tables returns the flows that the switch holds for its chain, with their counters.
func (d *Datapath) Tables(ctx context.Context) (report.Tables, error) {
	tables := report.Tables{Switch: d.sw.String()}
	err := d.do(ctx, func() error {
		v := d.view.Load()
		tables.Program, tables.Edge = v.chain.Program, slices.Concat(v.edge, v.epoch)
		for id, rule := range d.learnt.rules {
			for _, flow := range rule.flows {
				_, flow.Actions = flow.Actions.CutNote()
				owner := strings.TrimSuffix(id.reactor.txn+"/"+rule.Refines, "/")
				tables.Learnt = append(tables.Learnt, report.LearntFlow{Flow: flow, Rule: owner, Key: id.key})
			}
		}
		return nil
	})
	if err != nil {
		return tables, err
	}
	stats, err := d.sw.FlowStats(ctx)
	tables.Counters = make(map[wire.FlowKey]report.Counters, len(stats))
	for _, held := range stats {
		tables.Counters[held.Flow.Key()] = report.Counters{Packets: held.Packets, Bytes: held.Bytes}
	}
	return tables, err
}
