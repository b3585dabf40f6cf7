package neutron_test

import (
	"encoding/json"
	"fmt"
	"iter"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/testing/neutrontest"
)

func (a api) compact(devices ...string) *client.CompactSync {
	a.t.Helper()
	reply, err := a.Client.CompactSync(a.t.Context(), devices...)
	require.NoError(a.t, err)
	return reply
}

func (a api) expanded(devices ...string) map[string]client.ExpandedDevice {
	a.t.Helper()
	found := map[string]client.ExpandedDevice{}
	for device, err := range a.Client.ExpandedSync(a.t.Context(), devices...) {
		require.NoError(a.t, err)
		found[device.ID] = device
	}
	return found
}

// watch returns a function that waits for the next line.
func (a api) watch(revision uint64, groups ...string) func() client.GroupChange {
	next, stop := iter.Pull2(a.Client.WatchGroups(a.t.Context(), revision, groups...))
	a.t.Cleanup(stop)
	return func() client.GroupChange {
		a.t.Helper()
		change, err, open := next()
		require.NoError(a.t, err)
		require.True(a.t, open)
		return change
	}
}

func asJSON(t *testing.T, value any) string {
	text, err := json.Marshal(value)
	require.NoError(t, err)
	return string(text)
}

func TestSyncReplies(t *testing.T) {
	a := start(t)
	network := a.Create("networks", "")
	a.Subnet(network, "10.0.0.0/24")
	group := a.Create(groups, "")
	for _, rule := range group.List("security_group_rules") {
		a.Remove(rules, rule)
	}
	a.Create(rules, `"security_group_id": %[1]q, "direction": "ingress", "protocol": "icmp", "port_range_min": 0, "remote_group_id": %[1]q`, group)
	a.Create(rules, `"security_group_id": %q, "direction": "egress", "remote_ip_prefix": "10.9.0.0/16"`, group)
	port := a.Create("ports", `"network_id": %q, "security_groups": [%q], "mac_address": "02:00:00:00:00:01"`, network, group)
	a.Create("ports", `"network_id": %q, "security_groups": [%q], "allowed_address_pairs": [{"ip_address": "fd00::/64"}]`, network, group)
	devices := []string{port.Tap(), unknownID, a.Create("ports", `"network_id": %q, "device_owner": "network:dhcp"`, network).String()}

	fill := strings.NewReplacer("GROUP", group.String(), "PORT", port.String(), "REVISION", fmt.Sprint(a.revision())).Replace
	assert.JSONEq(t, fill(`{"revision": REVISION,
		"devices": {"PORT": {"mac_address": "02:00:00:00:00:01", "fixed_ips": ["10.0.0.2"], "port_security_enabled": true, "security_groups": ["GROUP"]}},
		"security_groups": {"GROUP": {"rules": [
			{"direction": "ingress", "ethertype": "IPv4", "protocol": "icmp", "port_range_min": 0, "remote_group_id": "GROUP", "stateful": true},
			{"direction": "egress", "ethertype": "IPv4", "dest_ip_prefix": "10.9.0.0/16", "stateful": true}]}},
		"security_group_member_ips": {"GROUP": {"ipv4": ["10.0.0.2", "10.0.0.3"], "ipv6": ["fd00::/64"]}}}`), asJSON(t, a.compact(devices...)))
	const dhcp = `"direction": "ingress", "ethertype": "IPv4", "protocol": "udp", "source_port_range_min": 67, "source_port_range_max": 67, "port_range_min": 68, "port_range_max": 68`
	assert.JSONEq(t, fill(`{"PORT": {"device": "PORT", "mac_address": "02:00:00:00:00:01", "fixed_ips": ["10.0.0.2"], "port_security_enabled": true,
		"security_groups": ["GROUP"], "security_group_source_groups": ["GROUP"], "security_group_remote_address_groups": [], "security_group_rules": [
			{"direction": "ingress", "ethertype": "IPv4", "protocol": "icmp", "port_range_min": 0, "remote_group_id": "GROUP", "source_ip_prefix": "10.0.0.3/32", "security_group_id": "GROUP"},
			{"direction": "egress", "ethertype": "IPv4", "dest_ip_prefix": "10.9.0.0/16", "security_group_id": "GROUP"},
			{`+dhcp+`, "dest_ip_prefix": "10.0.0.2/32"}, {`+dhcp+`, "dest_ip_prefix": "255.255.255.255/32"}]}}`), asJSON(t, a.expanded(devices...)))
}

// A churn makes random changes to groups and their members. Some are refused.
type churn struct {
	api
	*rand.Rand
	networks, groups, addressGroups, ports []object
}

func pick[T any](c *churn, items ...T) T { return items[c.IntN(len(items))] }

func (c *churn) address() string {
	return fmt.Sprintf(pick(c, "10.0.0.%d", "10.0.0.%d/32", "10.0.%d.0/24", "fd00::%d", "fd0%d::/64"), 2+c.IntN(4))
}

func (c *churn) security() string {
	oneOrTwo := slices.Compact([]string{pick(c, c.groups...).String(), pick(c, c.groups...).String()})
	return fmt.Sprintf(`"security_groups": ["%s"], "allowed_address_pairs": [%s]`, strings.Join(oneOrTwo, `", "`), pick(c, "", `{"ip_address": "`+c.address()+`"}`))
}

func (c *churn) step() {
	switch c.IntN(7) {
	case 0:
		c.ports = append(c.ports, c.Create("ports", `"network_id": %q, %s`, pick(c, c.networks...), c.security()))
	case 1:
		c.Do("PUT", "ports/"+pick(c, c.ports...).String(), neutrontest.Wrap("ports", "%s"), c.security())
	case 2:
		c.Do("DELETE", "ports/"+pick(c, c.ports...).String(), "")
	case 3:
		c.Do("PUT", "address-groups/"+pick(c, c.addressGroups...).String()+pick(c, "/add_addresses", "/remove_addresses"), `{"addresses": [%q]}`, c.address())
	case 4:
		if existing := c.List(rules, "sort_key=protocol&sort_dir=asc"); len(existing) > 0 {
			c.Remove(rules, pick(c, existing...))
		}
	default:
		remote := pick(c, fmt.Sprintf(`"remote_group_id": %q`, pick(c, c.groups...)), fmt.Sprintf(`"remote_group_id": %q`, pick(c, c.groups...)),
			fmt.Sprintf(`"remote_address_group_id": %q`, pick(c, c.addressGroups...)), fmt.Sprintf(`"remote_ip_prefix": %q`, c.address()))
		c.Do("POST", rules, neutrontest.Wrap(rules, `"security_group_id": %q, "direction": %q, "ethertype": %q, %s, %s`), pick(c, c.groups...),
			pick(c, "ingress", "egress"), pick(c, "IPv4", "IPv6"), remote,
			pick(c, `"protocol": null`, `"protocol": "icmp", "port_range_min": 0`, `"protocol": 6, "port_range_min": 22, "port_range_max": 23`))
	}
}

// After any changes, the expansion of the compact reply equals the expanded
// reply, and a copy that a watch has kept equals a new one.
func TestSyncAgreesWithItself(t *testing.T) {
	for seed := range uint64(3) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			c := &churn{api: start(t), Rand: rand.New(rand.NewPCG(seed, 0))}
			for range 2 {
				// The networks share their addresses, so one may be a member twice.
				network := c.Create("networks", "")
				c.Subnet(network, "10.0.0.0/24")
				c.networks, c.addressGroups = append(c.networks, network), append(c.addressGroups, c.Create("address-groups", ""))
				c.groups = append(c.groups, c.Create(groups, ""))
				c.ports = append(c.ports, c.Create("ports", `"network_id": %q, %s`, network, c.security()))
			}
			c.Subnet(c.networks[0], "fd00::/64")
			c.groups = append(c.groups, c.Create(groups, ""))

			copies := 0
			for range 15 {
				devices := column(c.ports, "id")
				kept := c.compact(devices...)
				for range 5 {
					c.step()
				}
				fresh := c.compact(devices...)
				expanded := c.expanded(devices...)
				require.ElementsMatch(t, slices.Collect(maps.Keys(fresh.Devices)), slices.Collect(maps.Keys(expanded)))
				for id, want := range expanded {
					got, _ := fresh.Expand(id)
					require.Equal(t, want, got)
					copies += len(slices.DeleteFunc(got.Rules, func(r client.SecurityRule) bool { return r.RemoteGroup == "" }))
				}
				c.catchUp(kept, fresh)
			}
			assert.Greater(t, copies, 20, "the changes hardly made remote groups matter")
		})
	}
}

func (c *churn) catchUp(kept, fresh *client.CompactSync) {
	next := c.watch(kept.Revision, append(kept.Groups(), unknownID)...)
	for kept.Revision < fresh.Revision {
		kept.Apply(next())
	}
	for id, group := range kept.SecurityGroups {
		if want, asked := fresh.SecurityGroups[id]; asked {
			require.Equal(c.t, want, group)
		}
	}
	for id, members := range kept.MemberIPs {
		if want, asked := fresh.MemberIPs[id]; asked {
			require.ElementsMatch(c.t, slices.Concat(want.IPv4, want.IPv6), slices.Concat(members.IPv4, members.IPv6))
		}
	}
}

func TestWatch(t *testing.T) {
	a := start(t)
	network := a.Create("networks", "")
	a.Subnet(network, "10.0.0.0/24")
	watched, other := a.Create(groups, ""), a.Create(groups, "")
	member := func(group object) object {
		return a.Create("ports", `"network_id": %q, "security_groups": [%q]`, network, group)
	}
	first := member(watched)
	held := a.compact(first.String())
	from := held.Revision
	next := a.watch(from, held.Groups()...)
	assert.Equal(t, client.GroupChange{Revision: from}, next())

	only := func(address string) map[string]client.MemberIPs {
		return map[string]client.MemberIPs{watched.String(): {IPv4: []string{address}, IPv6: []string{}}}
	}
	member(other)
	a.Update("ports", first, `"name": "no change to the group"`)
	second := member(watched)
	assert.Equal(t, client.GroupChange{Revision: from + 3, Added: only("10.0.0.4")}, next())
	a.Remove("ports", second)
	assert.Equal(t, client.GroupChange{Revision: from + 4, Removed: only("10.0.0.4")}, next())
	a.Create(rules, `"security_group_id": %q, "direction": "ingress", "remote_group_id": %q`, watched, other)
	assert.False(t, held.Apply(next()), "it lacks the members of the other group")
	assert.Len(t, held.SecurityGroups[watched.String()].Rules, 3)
	a.Remove("ports", first)
	next()
	a.Remove(groups, watched)
	assert.Equal(t, client.GroupChange{Revision: from + 7, Deleted: []string{watched.String()}}, next())

	a.Restart()
	assert.NotContains(t, a.Log(), "cut short", "an open watch must not hold up the shutdown")
	for revision, resync := range map[uint64]bool{from + 6: true, from + 7: false, from + 8: true} {
		assert.Equal(t, client.GroupChange{Revision: from + 7, Resync: resync}, a.watch(revision, other.String())())
	}

	stranger, err := client.New(a.URL, "wrong")
	require.NoError(t, err)
	stranger.HTTP = a.Client.HTTP
	for _, err := range stranger.WatchGroups(t.Context(), from, other.String()) {
		require.ErrorContains(t, err, "the token is wrong")
	}
}
