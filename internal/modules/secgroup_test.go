package modules_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/testing/ovstest"
	"github.com/flowpact/flowpact/module/moduletest"
)

// groupsDoc puts rs1 in the group "one" and rs2 in "two". More keys go to rs2.
func groupsDoc(one, two, more string) string {
	return doc("sg", "secgroup", 200, fmt.Sprintf(`groups: {one: {%s}, two: {%s}}, address_groups: {few: [10.0.0.2-10.0.0.3, "fd00::2"]}, ports: [
  {name: rs1, mac: "02:00:00:00:01:01", addresses: [10.0.1.1, "fd01::1"], groups: one},
  {name: rs2, mac: "02:00:00:00:01:02", addresses: [10.0.1.2, "fd01::2"], groups: two, %s}]`, one, two, more))
}

// reaches reports whether a frame from one host comes out at another.
func (r *rig) reaches(from, to host, frame []byte) bool {
	r.t.Helper()
	return slices.Contains(ovstest.Ports(r.Send(from.port, frame)), to.port)
}

func (r *rig) opens(from, to host, port uint16) bool {
	r.t.Helper()
	return r.reaches(from, to, ovstest.TCP(from.Host, to.Host, 1000, port, syn))
}

func TestSecurityGroupExample(t *testing.T) {
	r := newRig(t, exampleFile(t, "secgroup/tiers.yaml"))
	assert.True(t, r.opens(h1, rs1, 443))
	assert.False(t, r.opens(h1, rs1, 22))
	assert.True(t, r.opens(h2, rs2, 22))
	assert.False(t, r.opens(h1, rs2, 5432))
	assert.True(t, r.opens(rs1, rs2, 5432))
	assert.True(t, r.reaches(rs2, rs1, ovstest.TCP(rs2.Host, rs1.Host, 5432, 1000, synAck)))
	assert.False(t, r.opens(rs2, rs1, 80), "the database only answers")
	assert.True(t, r.opens(h1, h2, 7), "ports that are not listed")
}

func TestSecurityRules(t *testing.T) {
	r := newRig(t, l2Doc, groupsDoc(`ingress: [
  {protocol: tcp, ports: 8000-8100}, {protocol: tcp, ports: 22, remote: 10.0.0.0/31}, {protocol: tcp, ports: 23, family: ipv6},
  {protocol: tcp, ports: 24, remote_group: two}, {protocol: tcp, ports: 25, remote_address_group: few},
  {protocol: icmp, family: ipv4, icmp_type: 8, icmp_code: 0}, {protocol: gre}]`,
		"egress: [{protocol: tcp, ports: 24}, {protocol: tcp, ports: 8000, remote_group: one}]", ""))
	for _, tt := range []struct {
		from, to host
		port     uint16
		v4, v6   bool
	}{
		{h1, rs1, 7999, false, false}, {h1, rs1, 8000, true, true}, {h1, rs1, 8100, true, true}, {h1, rs1, 8101, false, false},
		{h1, rs1, 22, true, false}, {h2, rs1, 22, false, false}, {h1, rs1, 23, false, true},
		{rs2, rs1, 24, true, true}, {h1, rs1, 24, false, false}, {h2, rs1, 25, true, true}, {h1, rs1, 25, false, false},
		{rs2, rs1, 8000, true, true}, {rs2, h1, 8000, false, false}, {rs2, rs1, 8001, false, false}, {rs1, h1, 9, true, true},
	} {
		assert.Equal(t, tt.v4, r.opens(tt.from, tt.to, tt.port), "%+v", tt)
		assert.Equal(t, tt.v6, r.opens(tt.from.v6(), tt.to.v6(), tt.port), "IPv6 %+v", tt)
	}
	assert.True(t, r.reaches(h1, rs1, ovstest.ICMP(h1.Host, rs1.Host, 8, 0)))
	assert.False(t, r.reaches(h1, rs1, ovstest.ICMP(h1.Host, rs1.Host, 13, 0)))
	assert.False(t, r.reaches(h1, rs1, ovstest.ICMP(h1.v6().Host, rs1.v6().Host, 128, 0)))
	assert.True(t, r.reaches(h1, rs1, ovstest.IP(h1.Host, rs1.Host, layers.IPProtocolGRE, gopacket.Payload("tunnel"))))

	everyone := ovstest.Host{MAC: layers.EthernetBroadcast, IP: rs1.IP}
	assert.False(t, r.reaches(h1, rs1, ovstest.TCP(h1.Host, everyone, 1000, 9, syn)), "a flooded frame for its address")
	assert.False(t, r.opens(h1, rs1.as(addr("10.0.1.255")), 9), "a frame for its MAC and another address")
}

func TestAntiSpoofing(t *testing.T) {
	r := newRig(t, l2Doc, groupsDoc("egress: []", "", `address_pairs: [10.0.5.0/24, {address: 10.0.1.100, mac: "00:00:5e:00:01:01"}]`))
	virtual := ovstest.NewHost("00:00:5e:00:01:01", "10.0.1.100")
	as := func(h host, address string) ovstest.Host { return h.as(addr(address)).Host }
	data := func(from ovstest.Host) []byte {
		if from.IP.Is6() {
			return ovstest.UDP(from, h1.v6().Host, 1000, 2000, nil)
		}
		return ovstest.UDP(from, h1.Host, 1000, 2000, nil)
	}
	everyone := ovstest.NewHost("ff:ff:ff:ff:ff:ff", "255.255.255.255")
	advertise := func(target string) []byte {
		return discovery(rs1.v6().Host, h1.v6().Host, layers.ICMPv6TypeNeighborAdvertisement,
			&layers.ICMPv6NeighborAdvertisement{TargetAddress: addr(target).AsSlice()})
	}
	other := func(from host, ethType layers.EthernetType) []byte {
		return ovstest.Frame(&layers.Ethernet{SrcMAC: from.MAC, DstMAC: everyone.MAC, EthernetType: ethType}, gopacket.Payload(make([]byte, 46)))
	}
	for name, tt := range map[string]struct {
		from   host
		frame  []byte
		passes bool
	}{
		"its address":                 {rs2, data(rs2.Host), true},
		"a pair's prefix":             {rs2, data(as(rs2, "10.0.5.7")), true},
		"a pair with its MAC":         {rs2, data(virtual), true},
		"a pair with the wrong MAC":   {rs2, data(as(rs2, "10.0.1.100")), false},
		"another's address":           {rs2, data(as(rs2, "10.0.1.1")), false},
		"another's IPv6 address":      {rs2, data(as(rs2, "fd01::1")), false},
		"another's MAC":               {rs2, data(as(rs1, "10.0.1.2")), false},
		"no address":                  {rs2, data(as(rs2, "0.0.0.0")), false},
		"a VLAN tag":                  {rs2, slices.Insert(data(rs2.Host), 12, 0x81, 0, 0, 5), false},
		"not IP":                      {rs2, other(rs2, layers.EthernetTypeLinkLayerDiscovery), false},
		"a DHCP server":               {rs2, ovstest.UDP(rs2.Host, everyone, 67, 68, nil), false},
		"a DHCPv6 server":             {rs2, ovstest.UDP(rs2.v6().Host, h1.v6().Host, 547, 546, nil), false},
		"a router advertisement":      {rs2, discovery(rs2.v6().Host, h1.v6().Host, 134, &layers.ICMPv6RouterAdvertisement{}), false},
		"no rule":                     {rs1, data(rs1.Host), false},
		"RARP":                        {rs1, other(rs1, 0x8035), true},
		"ARP":                         {rs1, ovstest.ARPRequest(rs1.Host, h1.IP), true},
		"ARP as another":              {rs1, ovstest.ARPReply(as(rs1, "10.0.1.2"), h1.Host), false},
		"a DHCP client":               {rs1, ovstest.UDP(as(rs1, "0.0.0.0"), everyone, 68, 67, nil), true},
		"a solicitation":              {rs1, solicitation(rs1.v6(), h1.v6().IP), true},
		"one from its link-local":     {rs1, solicitation(rs1.as(addr("fe80::ff:fe00:101")), h1.v6().IP), true},
		"one from another link-local": {rs1, solicitation(rs1.as(addr("fe80::1")), h1.v6().IP), false},
		"duplicate address detection": {rs1, solicitation(rs1.as(addr("::")), rs1.v6().IP), true},
		"an advertisement of itself":  {rs1, advertise("fd01::1"), true},
		"an advertisement of another": {rs1, advertise("fd01::2"), false},
	} {
		assert.Equal(t, tt.passes, r.reaches(tt.from, h1, tt.frame), name)
	}
	assert.True(t, r.reaches(h1, rs1, ovstest.ARPReply(h1.Host, rs1.Host)))
	assert.True(t, r.reaches(h1, rs1, ovstest.UDP(h1.Host, rs1.Host, 67, 68, nil)))
	assert.True(t, r.reaches(h1, rs1, discovery(h1.v6().Host, rs1.v6().Host, 134, &layers.ICMPv6RouterAdvertisement{})))
}

func TestStatelessGroupNeedsARuleForReplies(t *testing.T) {
	const web = "stateful: false, ingress: {protocol: tcp, ports: 80}, "
	r := newRig(t, l2Doc, groupsDoc(web+"egress: []", web+"egress: {protocol: tcp, ports: 1000}", ""))
	for server, answers := range map[*host]bool{&rs1: false, &rs2: true} {
		assert.True(t, r.opens(h1, *server, 80))
		assert.Equal(t, answers, r.reaches(*server, h1, ovstest.TCP(server.Host, h1.Host, 80, 1000, synAck)))
	}
	assert.Zero(t, r.count("ct("))
}

func TestFragmentsDoNotPassASecurityRule(t *testing.T) {
	for stateful, want := range fragmentsOut {
		t.Run("stateful="+stateful, func(t *testing.T) {
			mode := "stateful: " + stateful
			r := newRig(t, routerDoc(fixedNeighbors()), groupsDoc(mode+", ingress: {protocol: udp, ports: 54-65535}", mode+", ingress: {}", ""))
			for _, hosts := range [][3]host{{h1, rs1, rs2}, {h1.v6(), rs1.v6(), rs2.v6()}} {
				from, closed, open := hosts[0], hosts[1], hosts[2]
				var outputs []ovstest.Output
				for _, to := range []host{closed, open} {
					for _, frame := range fragments(from.Host, from.toward(to.IP), 53) {
						outputs = append(outputs, r.SendMore(from.port, frame)...)
					}
				}
				// Conntrack lets fragments go in order, as other packets pass through it.
				ovstest.WaitFor(t, "the allowed fragments", func() bool {
					outputs = append(outputs, r.SendMore(from.port, ovstest.UDP(from.Host, from.toward(closed.IP), 1, 53, nil))...)
					return len(outputs) >= len(want)
				})
				assert.Equal(t, want, ovstest.Ports(outputs), from.IP)
			}
		})
	}
}

func TestSecurityGroupsBehindAForwarding(t *testing.T) {
	documents := []string{
		forwardDoc("{ports: 2222-2223, to: 10.0.1.1, to_ports: 22-23}"),
		groupsDoc("ingress: {protocol: tcp, ports: 22}", "", ""), routerDoc(fixedNeighbors()), l2Doc,
	}
	assert.Empty(t, problems(t, append(documents, firewallDoc("default: allow, rules: {action: deny, from: 10.0.0.2}"))...))
	r := newRig(t, documents...)
	assert.Equal(t, "rs1: 10.0.0.1:1000 > 10.0.1.1:22", r.tcp(h1, 1000, vip, 2222, syn))
	assert.Equal(t, "h1: 10.0.9.9:2222 > 10.0.0.1:1000", r.tcp(rs1, 22, h1.IP, 1000, synAck))
	assert.Empty(t, r.tcp(h1, 1000, vip, 2223, syn))
}

func TestTwoSecurityDocumentsKeepApart(t *testing.T) {
	documents := []string{l2Doc, groupsDoc("ingress: {}", "", ""),
		doc("clients", "secgroup", 210, `groups: {out: {}}, ports: {name: h1, mac: "02:00:00:00:00:01", addresses: 10.0.0.1, groups: out}`)}
	assert.Empty(t, problems(t, documents...))
	r := newRig(t, documents...)
	assert.True(t, r.opens(h1, rs1, 80))
	assert.False(t, r.opens(h1, rs2, 80))
	assert.False(t, r.opens(rs1, h1, 81))
}

func TestMistakesInSecurityGroups(t *testing.T) {
	rule := func(keys string) string { return groupsDoc("ingress: {"+keys+"}", "", "") }
	ports := func(list string) string {
		return doc("sg", "secgroup", 1, "groups: {a: {}, b: {stateful: false}}, ports: ["+list+"]")
	}
	const mac = `mac: "02:00:00:00:00:01"`
	for document, want := range map[string]string{
		rule("ports: 22"):                                  "groups.one.ingress[0].ports: a rule with ports needs the protocol",
		rule("protocol: tcp, ports: []"):                   "the list is empty",
		rule("remote_group: three"):                        `there is no group "three" under "groups"`,
		rule("remote_address_group: one"):                  `there is no group "one" under "address_groups"`,
		rule("remote: 10.0.0.0/8, remote_group: one"):      "give only one of",
		rule("remote: 10.0.0.0/8, family: ipv6"):           "partly for IPv4 and partly for IPv6",
		rule("protocol: icmp, icmp_type: 8"):               "give a family",
		rule("protocol: icmp, icmp_code: 0"):               "a code needs an icmp_type",
		rule("protocol: icmp6, icmp_type: 256"):            "255",
		rule("protocol: tcp, icmp_type: 8"):                "needs the protocol icmp",
		groupsDoc("ingress: [{}, {family: ipv4}]", "", ""): "groups.one.ingress[1]: this repeats groups.one.ingress[0]",

		ports("{name: p, groups: c, " + mac + "}"):              `ports[0].groups[0]: there is no group "c"`,
		ports("{name: p, groups: [a, b], " + mac + "}"):         `"a" is stateful and "b" is not`,
		ports("{name: p, " + mac + "}, {name: q, " + mac + "}"): "ports[1].mac: ports[0].mac has the MAC 02:00:00:00:00:01 already",
		ports(`{name: p, mac: "ff:ff:ff:ff:ff:ff"}`):            "is not the address of a host",
		ports("{name: p, addresses: 10.0.0.1/24, " + mac + "}"): "is not an IP address",
	} {
		_, err := moduletest.Check(document)
		require.ErrorContains(t, err, want)
		assert.Regexp(t, `^test.yaml:1:\d+: [^\n]+$`, err.Error())
	}
}
