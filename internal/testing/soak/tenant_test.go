package soak

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

// A machine is on a Neutron port of tenantSwitch.
type machine struct {
	ovstest.Host
	port string
}

const tenantSwitch = 0

var (
	sender   = machine{ovstest.NewHost("fa:16:3e:00:00:11", "192.168.0.11"), "sender"}
	receiver = machine{ovstest.NewHost("fa:16:3e:00:00:12", "192.168.0.12"), "receiver"}
)

// A tenant opens UDP ports in the receiver's security group, two in a call, and closes them one by one.
type tenant struct {
	ledger *ledger
	group  string

	mu   sync.Mutex
	last uint16
	// open has the rule's id for each port that is known to be open.
	open map[uint16]string
	// doubts are ports that may be open or closed, but all of one doubt alike.
	doubts []doubt
	// touched are the ports of every call since the last audit.
	touched []uint16
}

type doubt struct {
	ports   []uint16
	opening bool
}

type groupRules struct {
	Rules []struct {
		ID   string `json:"id"`
		Port uint16 `json:"port_range_min"`
	} `json:"security_group_rules"`
}

func (g groupRules) byPort() map[uint16]string {
	ids := map[uint16]string{}
	for _, rule := range g.Rules {
		ids[rule.Port] = rule.ID
	}
	return ids
}

// neutron makes a call. A refusal is a [client.Error] with only a status and a detail.
func neutron[Reply any](ctx context.Context, to *controller, method, path, body string) (reply Reply, err error) {
	request, err := http.NewRequestWithContext(ctx, method, "http://"+to.api.address+"/v2.0/"+path, strings.NewReader(body))
	if err != nil {
		return reply, err
	}
	request.Header.Set("X-Auth-Token", token)
	response, err := to.HTTP.Do(request)
	if err != nil {
		return reply, err
	}
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	switch {
	case response.StatusCode >= http.StatusBadRequest:
		return reply, &client.Error{Status: response.StatusCode, Detail: string(text)}
	case err != nil || response.StatusCode == http.StatusNoContent:
		return reply, err
	}
	return reply, json.Unmarshal(text, &reply)
}

func newTenant(r *rig, l *ledger) *tenant {
	type resource struct{ ID string }
	// It looks first, as a try that seemed to fail may have made the resource.
	create := func(kind, name, attributes string) (id string) {
		ctx, to, path := r.t.Context(), r.controllers[0], strings.ReplaceAll(kind, "_", "-")+"s"
		r.eventually("the "+kind, func() error {
			found, err := neutron[map[string][]resource](ctx, to, http.MethodGet, path+"?name="+name, "")
			if err != nil {
				return err
			}
			if list := found[kind+"s"]; len(list) > 0 {
				id = list[0].ID
				return nil
			}
			made, err := neutron[map[string]resource](ctx, to, http.MethodPost, path, fmt.Sprintf(`{%q: {"name": %q%s}}`, kind, name, attributes))
			id = made[kind].ID
			return err
		})
		return id
	}
	t := &tenant{ledger: l, group: create("security_group", "guarded", ""), open: map[uint16]string{}}
	inNetwork := fmt.Sprintf(`, "network_id": %q`, create("network", "private", ""))
	create("subnet", "private", inNetwork+`, "cidr": "192.168.0.0/24", "ip_version": 4`)
	plug := func(m machine, security string) {
		create("port", m.port, fmt.Sprintf(`%s, "mac_address": %q, "fixed_ips": [{"ip_address": %q}], "binding:profile": {"interface": %q}, %s`,
			inNetwork, m.MAC, m.IP, m.port, security))
	}
	plug(sender, `"port_security_enabled": false`)
	plug(receiver, fmt.Sprintf(`"security_groups": [%q]`, t.group))
	return t
}

func (t *tenant) request(ctx context.Context, to *controller, random *rand.Rand) outcome {
	const enough = 10
	t.mu.Lock()
	choice, flawed := random.Uint32(), random.IntN(6) == 0
	if len(t.open) > enough {
		port := slices.Sorted(maps.Keys(t.open))[choice%enough]
		id := t.open[port]
		delete(t.open, port)
		t.mu.Unlock()
		return t.closePort(ctx, to, port, id)
	}
	t.last = t.last%60000 + 2
	ports := []uint16{t.last - 1, t.last}
	t.mu.Unlock()
	return t.openPorts(ctx, to, ports, flawed)
}

func (t *tenant) openPorts(ctx context.Context, to *controller, ports []uint16, flawed bool) outcome {
	rule := func(low, high uint16) string {
		return fmt.Sprintf(`{"security_group_id": %q, "direction": "ingress", "protocol": "udp", "port_range_min": %d, "port_range_max": %d}`, t.group, low, high)
	}
	rules := []string{rule(ports[0], ports[0]), rule(ports[1], ports[1])}
	if flawed {
		rules = append(rules, rule(2, 1))
	}
	made, err := neutron[groupRules](ctx, to, http.MethodPost, "security-group-rules", `{"security_group_rules": [`+strings.Join(rules, ",")+`]}`)
	o := t.ledger.classify(ctx, err)
	t.ledger.count(o)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.touched = append(t.touched, ports...)
	switch {
	case flawed:
	case o == acknowledged:
		maps.Copy(t.open, made.byPort())
	case o == uncertain:
		t.doubts = append(t.doubts, doubt{ports, true})
	}
	return o
}

func (t *tenant) closePort(ctx context.Context, to *controller, port uint16, id string) outcome {
	_, err := neutron[struct{}](ctx, to, http.MethodDelete, "security-group-rules/"+id, "")
	o := t.ledger.classify(ctx, err)
	t.ledger.count(o)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.touched = append(t.touched, port)
	switch o {
	case acknowledged:
	case refused:
		t.open[port] = id
	case uncertain:
		t.doubts = append(t.doubts, doubt{[]uint16{port}, false})
	}
	return o
}

// compare settles the doubts, and requires the rules to be as the clients were told. Its error is one of reading.
func (t *tenant) compare(from *controller) error {
	rules, err := neutron[groupRules](t.ledger.t.Context(), from, http.MethodGet, "security-group-rules?protocol=udp", "")
	if err != nil {
		return err
	}
	live := rules.byPort()
	for _, d := range t.doubts {
		_, isOpen := live[d.ports[0]]
		if isOpen == d.opening {
			t.ledger.tally.made++
		}
		for _, port := range d.ports {
			if isOpen {
				t.open[port] = live[port]
			}
		}
	}
	t.doubts = nil
	require.Equal(t.ledger.t, t.open, live, "the rules of the security group, by port")
	return nil
}
