package switchd

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/ovsdb"
	"github.com/flowpact/flowpact/internal/switchport"
)

// databaseTimeout is how long the switch's database has for a change.
const databaseTimeout = 10 * time.Second

// followDatabase keeps the bridge's settings right, and its ports bound, until the
// datapath stops. It runs beside the goroutine for flows, which a slow database must not hold up.
func (d *Datapath) followDatabase() {
	var failing bool
	for {
		changed, retry := d.config.Databases.Changed(), (<-chan time.Time)(nil)
		d.portsChanged.raise()
		err := d.configure()
		if err != nil && d.life.Err() == nil {
			if retry = time.After(lastRetry); !failing {
				d.log.Error("the bridge's settings could not be changed", "reason", err)
			}
		}
		failing = err != nil
		select {
		case <-changed:
		case <-d.settingsChanged:
		case <-retry:
		case <-d.life.Done():
			return
		}
	}
}

func (d *Datapath) configure() error {
	bridge, unknown := d.config.Databases.Switch(d.sw.ID())
	if unknown != nil {
		return nil // Problems tells of it.
	}
	ctx, cancel := context.WithTimeout(d.life, databaseTimeout)
	defer cancel()
	ended, err := bridge.EndLocalInBand(ctx)
	if err == nil && ended != nil {
		d.log.Info("in-band control turned off, as it would let packets around the chain", "for", strings.Join(ended, " "))
	}
	setting := func(n int) string {
		if n == 0 {
			return ""
		}
		return strconv.Itoa(n)
	}
	table := d.view.Load().chain.MACTable()
	return errors.Join(err, bridge.Override(ctx, ovsdb.Map{
		"mac-aging-time": setting(int(table.Ageing / time.Second)), "mac-table-size": setting(table.Size),
	}))
}

// Problems returns what is wrong with the switch's set-up, or unknown about it.
func (d *Datapath) Problems() (problems []client.SwitchProblem) {
	add := func(severity client.Severity, kind client.SwitchProblemKind, advice, format string, args ...any) {
		problems = append(problems, client.SwitchProblem{Severity: severity, Kind: kind, Message: fmt.Sprintf(format, args...), Advice: advice})
	}
	binding := d.view.Load().binding
	if bridge, err := d.config.Databases.Switch(d.sw.ID()); err != nil {
		unknown := "bonds, iface-ids and long port names are unknown, or as they were last seen"
		if binding.Blind {
			unknown += ", and floods, which must cross egress rules, go out as if no port had a VLAN tag"
		}
		if d.sw.MayBeInBand() {
			unknown += ", and in-band control may let packets around the chain"
		}
		add(client.SeverityWarning, client.NoDatabase,
			`give "serve" the socket with --ovsdb-socket, or point a remote switch at its --ovsdb address with "ovs-vsctl set-manager"`,
			"its database cannot be read (%v), so %s", err, unknown)
	} else {
		for _, remote := range bridge.InBand {
			add(client.SeverityError, client.InBand,
				fmt.Sprintf(`reach it by another network, or let the chain carry its traffic; then run "ovs-vsctl set %s %s connection_mode=out-of-band"`,
					strings.ToLower(string(remote.Table)), remote.Row),
				"in-band control for %s lets any host's TCP to or from that address and port around the chain", remote.Target)
		}
	}
	for _, i := range binding.Unswitched {
		add(client.SeverityError, client.UnswitchedPort, "send its frames with rules of their own, or remove the egress rules",
			"egress rules make the chain do its own switching, and that leaves out %q, whose vlan_mode is dot1q-tunnel", i.Name)
	}
	for _, i := range binding.Closed {
		add(client.SeverityError, client.AmbiguousPort, "write the port's whole name in the documents, and let the controller read the switch's database",
			"port %d (%q) lets nothing in, as rules name a missing port whose first %d bytes are the same", i.Number, i.Name, switchport.MaxOpenFlowName)
	}
	for _, i := range binding.Absorbed {
		add(client.SeverityError, client.AmbiguousPort, "name only the bond",
			"rules name both the bond %q and its member %q; the member's packets count as the bond's", i.Bond.Name, i.Name)
	}
	return problems
}
