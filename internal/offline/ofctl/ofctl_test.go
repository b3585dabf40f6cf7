package ofctl

import (
	"errors"
	"flag"
	"log"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

// TestMain fixes the seed. Pass -rapid.seed=0 to try a fresh one.
func TestMain(m *testing.M) {
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "200")); err != nil {
		log.Fatal(err)
	}
	m.Run()
}

// reprint returns a flow as ovs-ofctl prints it after encoding it for a switch.
func reprint(version, flow string) (string, bool) {
	out, err := exec.Command("ovs-ofctl", "-O", version, "parse-flow", flow).Output()
	_, printed, found := strings.Cut(string(out), "ADD ")
	return strings.TrimSpace(printed), err == nil && found && !strings.Contains(printed, "***")
}

func has(f *Flow, fault Fault) bool {
	return slices.ContainsFunc(f.Problems, func(p Problem) bool { return p.Fault == fault })
}

// Any mix of terms, however wrong, means what it means to ovs-ofctl.
func TestMatchesAgreeWithOfctl(t *testing.T) {
	ovstest.Need(t, "ovs-ofctl")
	protocols := strings.Fields(`eth ip ipv6 arp rarp tcp udp6 sctp icmp icmp6 icmp6,icmp_type=135 icmp6,icmpv6_type=136 mpls dl_type=0x894f,nsh_mdtype=1
		tcp,tcp_flags=+syn-ack tcp6,tcp_flags=syn|fin udp,tcp_flags=2 ipv6,ipv6_label=5 arp,ipv6_label=5`)
	terms := strings.Fields(`in_port=3 in_port=65534 in_port_oxm=LOCAL dl_src=0:1:2:3:4:5 eth_dst=01:00:00:00:00:01/01:00:00:00:00:00
		dl_vlan=9 dl_vlan=0xffff dl_vlan_pcp=3 vlan_tci=0x1000/0x1000 vlan_vid=0x1005 nw_src=10.1.2.3/8 ip_dst=10.0.0.1/255.0.255.0 nw_dst=*
		ipv6_src=2001:db8::1/32 ipv6_dst=::1/::ff nw_proto=6 nw_proto=17 nw_tos=16 ip_dscp=9 nw_ecn=1 nw_ttl=010 ip_frag=first nw_frag=no
		arp_op=2 arp_spa=10.0.0.9 arp_tpa=10.0.0.0/24 arp_sha=00:00:00:00:00:01 tp_src=8 tp_dst=0x50 udp_dst=53
		icmp_code=3 nd_target=fe80::1 nd_sll=00:00:00:00:00:02 nd_tll=00:00:00:00:00:03 mpls_label=7 mpls_bos=1 nsh_spi=0x10 nshc1=4
		ct_state=+trk-new ct_state=est|trk ct_state=0x21/0x21 ct_zone=9 ct_mark=1/1 ct_label=0x10000000000000000/0xff0000000000000000
		metadata=5 tun_id=0x10/0xf0 tun_dst=192.0.2.1 pkt_mark=2 reg0=1 reg1=2/3 reg2[4..7]=5 NXM_NX_REG2[0]=1 xreg4=0x100000002 xxreg3=0x5/0xff
		nw_dst=10.0.0 tp_dst=70000 nw_ttl=1/1 dl_src=1 reg0[30..40]=1 ct_state=+old`)
	rapid.Check(t, func(t *rapid.T) {
		chosen := rapid.SliceOfNDistinct(rapid.SampledFrom(terms), 0, 4, func(term string) string {
			if key, _, _ := strings.Cut(term, "="); !strings.Contains(key, "vlan") {
				return key
			}
			return "vlan"
		}).Draw(t, "terms")
		text := rapid.SampledFrom(protocols).Draw(t, "protocol") + "," + strings.Join(chosen, ",") + ",actions=drop"
		p := NewParser()
		flow := p.Parse(text)
		printed, accepted := reprint("OpenFlow15", text)
		require.Equal(t, accepted, !has(flow, Malformed), "%s: %+v", text, flow.Problems)
		if accepted {
			again := p.Parse(printed)
			require.False(t, has(again, Unknown) || has(again, Dropped), "%s: %+v", printed, again.Problems)
			require.Equal(t, again.Match.bits, flow.Match.bits, "%s\n%s", text, printed)
		}
	})
}

// Each version of OpenFlow has its own spelling for the same actions.
func TestActionsSurviveReprinting(t *testing.T) {
	ovstest.Need(t, "ovs-ofctl")
	for actions := range strings.FieldsSeq(`drop normal 1,output:LOCAL,in_port controller controller:128 controller(max_len=5,reason=no_match)
		mod_dl_src:0:0:0:0:0:1,mod_nw_dst:10.0.0.1,mod_tp_src:80,mod_nw_tos:16,mod_nw_ttl:9,mod_nw_ecn:1,1 mod_vlan_vid:5,mod_vlan_pcp:2,1
		set_tunnel:5,1 set_tunnel64:0x100000000,1 set_field:10.0.0.1->tun_dst,1 load:5->reg0[4..11],set_field:1/1->xxreg1,1
		move:reg0[0..15]->NXM_OF_TCP_DST[],1 move:eth_src->eth_dst,output:reg1[0..15] push:reg0,pop:NXM_NX_REG1[] dec_ttl,goto_table:4
		set_field:5/0xff->metadata resubmit(2,3) resubmit:2 clone(mod_nw_src:10.0.0.1,1),2 group:4 exit ct_clear set_queue:3,1,pop_queue
		ct(table=3,zone=reg0[0..15],commit,nat(dst=10.0.0.1:80),exec(load:1->NXM_NX_CT_MARK[0])) ct(zone=0x10,nat) conjunction(0x10,1/2)
		multipath(eth_src,50,modulo_n,4,0,reg0[0..3]) check_pkt_larger(1500)->reg0[0] learn(table=3,eth_dst=eth_src,load:in_port->reg0[0..15])`) {
		text := "tcp,vlan_tci=0/0x1fff,actions=" + actions
		p := NewParser()
		flow := p.Parse(text)
		assert.Empty(t, flow.Problems, actions)
		for _, version := range []string{"OpenFlow10", "OpenFlow13", "OpenFlow15"} {
			printed, ok := reprint(version, text)
			require.True(t, ok, "%s in %s", actions, version)
			assert.Equal(t, flow.Actions.Key, p.Parse(printed).Actions.Key, "%s\n%s", actions, printed)
		}
	}
}

func TestDifferentActionsStayDifferent(t *testing.T) {
	seen := map[string]string{}
	for actions := range strings.FieldsSeq(`drop 1 2 1,1 1,2 NORMAL controller controller:5 group:1 group:2 resubmit(,1) resubmit(1,1) resubmit:1
		mod_nw_dst:10.0.0.1,1 mod_nw_src:10.0.0.1,1 1,mod_nw_dst:10.0.0.1 clone(mod_nw_dst:10.0.0.1),1 write_actions(1) pop_vlan,1 pop_vlan,pop_vlan,1
		mod_vlan_vid:1,1 push_vlan:0x8100,mod_vlan_vid:1,1 load:1->reg0[0],1 load:1->reg0,1 ct(commit) ct(commit,zone=1) ct(table=1) ct(table=2) ct(nat)
		ct(commit,exec(set_field:1->ct_mark)) resubmit(,1),resubmit(,2) resubmit(,2),resubmit(,1)`) {
		flow := NewParser().Parse("ip,actions=" + actions)
		assert.Empty(t, flow.Problems, actions)
		assert.Empty(t, seen[flow.Actions.Key], actions)
		seen[flow.Actions.Key] = actions
	}
}

func TestBlankedOutValueIsUnknownOnlyInADump(t *testing.T) {
	const flow = "ip,nw_dst=10.x.x.1 actions=drop"
	assert.True(t, has(NewParser().Parse(flow), Malformed))
	assert.True(t, has(NewParser().Parse("n_packets=0, "+flow), Unknown))
}
