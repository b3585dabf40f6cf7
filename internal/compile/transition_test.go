package compile_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

// pauseIn begins an update that must be a transition, and leaves it in its first step.
func (r *rig) pauseIn(documents ...string) {
	r.t.Helper()
	r.Config.UpdateGrace = time.Hour
	r.Restart()
	done := make(chan struct{})
	go func() {
		defer close(done)
		_, _ = r.Try(documents...) // The test ends first.
	}()
	r.t.Cleanup(func() {
		r.Disconnect()
		<-done
	})
	ovstest.WaitFor(r.t, "the stamp", func() bool { return r.count("priority=65532") == 1 })
}

// unstamped runs a frame as if it had entered before the transition.
func (r *rig) unstamped(frame []byte) []string {
	r.t.Helper()
	r.Outputs()
	r.Ofctl("packet-out", fmt.Sprintf("in_port=1,packet=%x,actions=load:1->metadata[61],resubmit(,0)", frame))
	return ovstest.Ports(r.Wait(1))
}

func TestBothVersionsRunDuringATransition(t *testing.T) {
	from, to := ovstest.NewHost("02:00:00:00:00:01", "10.0.0.1"), ovstest.NewHost("02:00:00:00:00:02", "10.0.9.9")
	frame := ovstest.UDP(from, to, 1000, 2000, nil)
	for name, version := range map[string]func(mark int, port string) string{
		"sets": func(mark int, port string) string {
			return flows("t", 100, fmt.Sprintf("ip4 => reg0 = %d; ct_dnat(10.0.0.2);", mark), nextStage,
				fmt.Sprintf("reg0 == %d && 1 <= udp.src <= 60000 && 1 <= udp.dst <= 50000 => %s", mark, out(port)))
		},
		"loop": func(mark int, port string) string {
			return flows("t", 100, fmt.Sprintf(`inport == "p1" && ip4 && ct.new => ip.dscp = %d; tun.id = 7; %s`, mark, out("@loop")), nextStage,
				fmt.Sprintf(`inport == "@loop" && tun.id == 7 && ip4 && ip.dscp == %d => %s`, mark, out(port)))
		},
		"logical": func(mark int, port string) string {
			return fmt.Sprintf(`{name: t, module: logical, priority: 100, spec: {datapaths: [{name: ls, ports: [{name: a, bind: p1}, {name: b, bind: p2}, {name: c, bind: p3}],
  flows: [{table: 0, match: ip4, actions: "reg0 = %[1]d; ct_next;"}, {table: 1, match: reg0 == %[1]d, actions: 'outport = %[2]q; output;'},
  {pipeline: egress, match: "1", actions: output;}]}]}}`, mark, map[string]string{"p2": "b", "p3": "c"}[port])
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.Apply(version(1, "p2"))
			r.pauseIn(version(2, "p3"))
			require.Equal(t, []string{"p2"}, r.unstamped(frame))
			require.Equal(t, []string{"p3"}, ovstest.Ports(r.Send("p1", frame)))
		})
	}
}
