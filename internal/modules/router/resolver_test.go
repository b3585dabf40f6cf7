package router_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/modules/router"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
	"github.com/flowpact/flowpact/module"
	"github.com/flowpact/flowpact/module/moduletest"
)

var (
	gateway = ovstest.NewHost("02:00:00:00:00:fe", "10.0.0.254")
	server  = ovstest.NewHost("02:00:00:00:00:01", "10.0.0.1")
)

const (
	subnetRule = "lan:10.0.0.0/16"
	serverKey  = subnetRule + " 10.0.0.1"
)

// A bench drives a resolver with a clock of its own.
type bench struct {
	*moduletest.Switch
	now  time.Time
	port string
}

func start(t *testing.T) *bench {
	transaction, err := moduletest.Build(router.Module(), `{name: a, module: router, priority: 1, spec: {
  neighbor_lifetime: 60, interfaces: {name: lan, address: 10.0.0.254/16, mac: "02:00:00:00:00:fe", ports: p1}}}`)
	require.NoError(t, err)
	return &bench{moduletest.NewSwitch(t, transaction), time.Now(), "p1"}
}

func (b *bench) packetIn(rule string, frame []byte) (pending, delivered int) {
	b.Reactor.PacketIn(module.Packet{Rule: rule, InPort: b.port, Frame: frame, Time: b.now})
	for _, frame := range b.Sent() {
		if isARP := frame.Data[13] == 0x06; isARP {
			pending++
		} else {
			delivered++
		}
	}
	return pending, delivered
}

func (b *bench) route(to string) [2]int {
	pending, delivered := b.packetIn(subnetRule, ovstest.UDP(gateway, ovstest.NewHost("02:00:00:00:00:fe", to), 1, 1, nil))
	return [2]int{pending, delivered}
}

func (b *bench) answer() int {
	_, delivered := b.packetIn("lan:arp-reply", ovstest.ARPReply(server, gateway))
	return delivered
}

var nothing, asks, delivers, asksAndDelivers = [2]int{0, 0}, [2]int{1, 0}, [2]int{0, 1}, [2]int{1, 1}

func TestHeldPacketsAreBounded(t *testing.T) {
	b := start(t)
	assert.Equal(t, asks, b.route("10.0.0.1"))
	for range 100 {
		assert.Equal(t, nothing, b.route("10.0.0.1"))
	}
	b.now = b.now.Add(time.Second)
	assert.Equal(t, asks, b.route("10.0.0.1"))
	assert.Equal(t, 64, b.answer())
	assert.Equal(t, time.Minute, b.Learnt[serverKey].Idle)
	assert.Zero(t, b.Learnt[serverKey].Life, "the rule would not outlast an outage of the controller")
}

func TestOldPacketsAreNotSent(t *testing.T) {
	b := start(t)
	b.route("10.0.0.1")
	b.now = b.now.Add(2 * time.Second)
	b.route("10.0.0.1")
	b.now = b.now.Add(2 * time.Second)
	assert.Equal(t, 1, b.answer())
}

func TestAScanIsRateLimitedAndForgotten(t *testing.T) {
	b := start(t)
	pending := 0
	for i := range 5000 {
		pending += b.route(fmt.Sprintf("10.0.%d.%d", 1+i/250, i%250))[0]
	}
	assert.Equal(t, 200, pending)
	b.now = b.now.Add(4 * time.Second)
	assert.Equal(t, asks, b.route("10.0.0.1"))
}

func TestAScanLeavesTheOtherPortsTheirShare(t *testing.T) {
	b := start(t)
	large := ovstest.UDP(gateway, ovstest.NewHost("02:00:00:00:00:fe", "10.0.0.9"), 1, 1, make([]byte, 9000))
	const lastOfAddress = 33
	for second := range 6 {
		// Its solicitations, their rate and its held bytes are all at their limits.
		b.port = "scanner"
		for i := range 5000 {
			large[lastOfAddress-1], large[lastOfAddress] = byte(1+i/250), byte(i%250)
			b.packetIn(subnetRule, large)
		}
		b.port = "p1"
		for i := range 20 {
			require.Equal(t, asks, b.route(fmt.Sprintf("10.0.0.%d", 1+20*second+i)))
		}
		if second == 0 {
			require.Equal(t, 1, b.answer(), "its packet was held")
		}
		b.now = b.now.Add(time.Second)
	}
}

func TestOnlyNeededHostsAreLearnt(t *testing.T) {
	b := start(t)
	b.answer()
	assert.Empty(t, b.Learnt)
	assert.Equal(t, nothing, b.route("10.0.255.255"))
	b.packetIn(subnetRule, []byte{1, 2, 3})
	b.packetIn("lan:arp-reply", ovstest.ARPReply(server, gateway)[:20])
	assert.Equal(t, asks, b.route("10.0.0.1"))
}

func TestANeighbourIsUsedWhileItIsAskedForAgain(t *testing.T) {
	b := start(t)
	b.route("10.0.0.1")
	b.answer()
	expire := func(after time.Duration) {
		b.now = b.now.Add(after)
		b.Advance(after - time.Millisecond)
		require.Contains(t, b.Learnt, serverKey)
		b.Advance(time.Millisecond)
		require.Empty(t, b.Learnt)
	}

	expire(time.Minute)
	assert.Equal(t, asksAndDelivers, b.route("10.0.0.1"))
	assert.Equal(t, delivers, b.route("10.0.0.1"))
	b.answer()

	expire(time.Minute)
	assert.Equal(t, asksAndDelivers, b.route("10.0.0.1"))
	expire(3 * time.Second)
	assert.Equal(t, asks, b.route("10.0.0.1"), "it did not answer")
	assert.Empty(t, b.Learnt)
}
