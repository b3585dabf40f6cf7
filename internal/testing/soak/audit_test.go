package soak

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

// audit compares the controllers and the switches with the ledger, while the clients rest. Then
// it kills them all, and requires that the store alone fills empty switches with the very same flows.
func audit(r *rig, l *ledger) {
	r.awaitSync()
	r.eventually("the history", func() error { return l.replay(r.controllers[0].Client) })
	compareDocuments(r, l)
	r.awaitSync()
	sendPackets(r, l)
	survivors := dumpSwitches(r)

	for _, c := range r.controllers {
		c.kill()
		require.NotContains(r.t, c.log(), "ran into a bug")
	}
	for _, sw := range r.switches {
		sw.lab.RestartSwitch()
		require.Empty(r.t, sw.Flows())
	}
	r.startControllers()
	r.awaitSync()
	compareDocuments(r, l)
	require.Equal(r.t, dumpSwitches(r), survivors, "fresh switches, and those that went through the faults")
	if r.t.Failed() {
		r.t.FailNow()
	}
	l.round, l.tenant.touched = newRound(), nil
}

var routeID = regexp.MustCompile(`\bid"?: ?"?(c\d+)`)

func compareDocuments(r *rig, l *ledger) {
	from := r.controllers[len(r.controllers)-1]
	r.eventually("Neutron's rules", func() error { return l.tenant.compare(from) })
	r.eventually("the documents", func() error {
		list, err := from.Transactions(r.t.Context())
		if err != nil {
			return err
		}
		require.Equal(r.t, l.revision(), list.Revision)
		wanted, live := []string{"anchor"}, []string{}
		for _, transaction := range list.Transactions {
			if transaction.Owner == "" {
				live = append(live, transaction.Name)
			}
		}
		for slot, d := range l.state() {
			wanted = append(wanted, slotName(slot))
			require.Contains(r.t, live, slotName(slot))
			stored, err := from.Transaction(r.t.Context(), slotName(slot))
			if err != nil {
				return err
			}
			var wantedIDs, storedIDs []string
			for _, route := range d.routes {
				wantedIDs = append(wantedIDs, route.id())
			}
			for _, match := range routeID.FindAllStringSubmatch(stored.Document, -1) {
				storedIDs = append(storedIDs, match[1])
			}
			require.Equal(r.t, wantedIDs, storedIDs, "the routes of %s", stored.Name)
			require.True(r.t, strings.HasPrefix(stored.Document, d.text()), "the text of %s: %.1000s", stored.Name, stored.Document)
		}
		require.ElementsMatch(r.t, wanted, live)
		return nil
	})
}

// sendPackets tries all that must pass, and all that any request of the round would have let pass.
func sendPackets(r *rig, l *ledger) {
	var addresses []string
	for slot := range slotCount {
		addresses = append(addresses, commonAddress(slot))
	}
	routes := slices.Clone(l.round.routes)
	for _, d := range l.state() {
		routes = append(routes, d.routes...)
	}
	for _, route := range routes {
		addresses = append(addresses, route.address())
	}
	from := ovstest.NewHost("02:00:00:00:00:01", source)
	for _, sw := range r.switches {
		for n, address := range addresses {
			left := sw.Send(entrance, ovstest.UDP(from, ovstest.NewHost("02:00:00:00:00:02", address), uint16(1000+n), 53, nil))
			require.Equal(r.t, l.state().exit(sw.Name, address), ovstest.Ports(left), "where %s sends %s", sw.Name, address)
		}
	}

	for _, port := range slices.AppendSeq(l.tenant.touched, maps.Keys(l.tenant.open)) {
		left := r.switches[tenantSwitch].Send(sender.port, ovstest.UDP(sender.Host, receiver.Host, 1000, port, nil))
		require.Equal(r.t, l.tenant.open[port] != "", slices.Equal(ovstest.Ports(left), []string{receiver.port}), "whether UDP port %d is open", port)
	}
}

func dumpSwitches(r *rig) map[string][]string {
	dumps := map[string][]string{}
	for _, sw := range r.switches {
		dumps[sw.Name] = slices.Concat(sw.Flows(), sw.Groups(), sw.Meters())
	}
	return dumps
}
