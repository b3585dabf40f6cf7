package soak

import (
	"os"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/flowpact/flowpact"
)

const (
	defaultFaults = 24
	// An audit follows once a round has had so many faults, or so many requests.
	roundFaults   = 20
	roundRequests = 600
)

func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		flowpact.Main()
	}
	goleak.VerifyTestMain(m)
}

func setting(t *testing.T, name string, otherwise uint64) uint64 {
	text := os.Getenv(name)
	if text == "" {
		return otherwise
	}
	n, err := strconv.ParseUint(text, 10, 63)
	require.NoError(t, err, name)
	return n
}

func TestNothingIsLost(t *testing.T) {
	seed, faults := setting(t, "FLOWPACT_SEED", 1), int(setting(t, "FLOWPACT_FAULTS", defaultFaults))
	t.Logf("FLOWPACT_SEED=%d FLOWPACT_FAULTS=%d", seed, faults)
	t.Run("bbolt", func(t *testing.T) { soak(t, size{controllers: 1}, seed, faults/2) })
	t.Run("etcd", func(t *testing.T) { soak(t, size{controllers: 3, members: 3}, seed, faults-faults/2) })
}

func soak(t *testing.T, s size, seed uint64, faults int) {
	t.Parallel()
	r := startRig(t, s)
	l := newLedger(r)
	clients, gremlin := newCrowd(r, l, seed), newGremlin(r, seed)
	for gremlin.struck < faults {
		clients.during(func() {
			for end := min(gremlin.struck+roundFaults, faults); gremlin.struck < end && l.unaudited() < roundRequests; {
				gremlin.strike(end - gremlin.struck)
				clients.awaitProgress()
			}
		})
		audit(r, l)
		gremlin.wreck(l)
		t.Logf("%d faults; %s", gremlin.struck, l.tally)
	}
	t.Log(gremlin.counts)
}
