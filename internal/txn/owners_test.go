package txn

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/document"
	"github.com/flowpact/flowpact/internal/switchd/fleet"
)

func (r *rig) stored() map[string][]byte {
	state, err := r.disk.Load(r.t.Context())
	require.NoError(r.t, err)
	return state.Owners["cloud"].Records
}

func TestOwnedTransactionsLastAsLongAsTheirRecords(t *testing.T) {
	r := newRig(t, 0)
	_, a, b := r.twoHosts()
	a.AddPort("vm1")
	r.awaitPort("vm1", "a")
	r.set("vm1", "10.0.0.1")
	r.set("vm2", "10.0.0.2")
	require.Equal(t, []string{"vm1"}, delivers(a, "10.0.0.1"))
	require.Empty(t, b.Flows())

	before := r.queries.Transactions()
	require.Equal(t, "cloud", before.Transactions[0].Owner)
	require.Equal(t, []string{"vm1 is on a"}, before.Transactions[0].Status)
	r.restart()
	require.Equal(t, before, r.queries.Transactions())
	require.Zero(t, r.flowMods(0xa)+r.flowMods(0xb))
	explanation, err := r.queries.Explain(t.Context(), "delivery/vm1", "")
	require.NoError(t, err)
	require.Equal(t, "000000000000000a", explanation.Flows[0].Switch)

	r.set("vm1", "")
	r.set("vm2", "")
	require.Empty(t, r.queries.Transactions().Transactions)
	require.Empty(t, r.stored())
	require.Empty(t, a.Flows())
}

func TestOperatorsAndOwnersLeaveEachOthersAlone(t *testing.T) {
	r := newRig(t, 0)
	empty := func(name string, priority int) string {
		return "{name: " + name + ", module: flows, priority: " + strconv.Itoa(priority) + ", rules: []}"
	}
	refused := func(message string, err error) {
		t.Helper()
		require.ErrorContains(t, err, message)
		require.ErrorAs(t, err, new(*document.Error))
	}
	r.accepted(r.put(empty("delivery", 1)))
	_, err := r.try("vm1", "10.0.0.1")
	refused("the name delivery is taken by the document at test.yaml:1", err)
	r.accepted(r.remove("delivery"))

	r.set("vm1", "10.0.0.1")
	_, err = r.put(empty("delivery", 1))
	refused("transaction delivery belongs to cloud", err)
	_, err = r.remove("delivery")
	refused("transaction delivery belongs to cloud", err)
	_, err = r.put(empty("mine", 100))
	refused("transaction delivery (owned by cloud) has it too; give mine another", err)

	_, err = open(t.Context(), r.disk, r.config.Registry)
	require.ErrorContains(t, err, "the state has resources of cloud")
}

func TestAConflictIsRejectedBeforeAnySwitchIsKnown(t *testing.T) {
	r := newRig(t, 0)
	r.accepted(r.put("{name: fw, module: flows, priority: 200, rules: [{id: no, match: ip4.dst == 10.0.0.2, actions: drop;}]}"))
	r.accepted(r.put("{name: late, module: flows, priority: 50, rules: [{id: no, match: ip4.dst == 10.0.0.3, actions: drop;}]}"))
	r.set("vm1", "10.0.0.1")

	verdict, err := r.try("vm3", "10.0.0.3")
	require.NoError(t, err)
	require.False(t, verdict.Accepted)
	require.Equal(t, []string{"delivery/vm3"}, verdict.Findings[0].By)
	require.Same(t, verdict, r.outcomes.ended[len(r.outcomes.ended)-1].verdict)
	require.Equal(t, map[string][]byte{"vm1": []byte("10.0.0.1")}, r.stored())
}

func TestRecordsOfAFailedChangeAreNeverStored(t *testing.T) {
	r := newRig(t, 0)
	lab, a, _ := r.twoHosts()
	a.AddPort("vm1")
	a.AddPort("vm2")
	r.awaitPort("vm2", "a")
	r.set("vm1", "10.0.0.1")
	want := r.stored()

	r.disk.full.Store(true)
	_, err := r.try("vm1", "10.0.0.9")
	require.ErrorContains(t, err, errFull.Error())
	r.disk.full.Store(false)

	limit := []string{"--id=@t", "create", "Flow_Table", "flow_limit=1", "overflow_policy=refuse", "--", "set", "Bridge", a.Name}
	for table := range 254 {
		limit = append(limit, "flow_tables:"+strconv.Itoa(table)+"=@t")
	}
	lab.Vsctl(limit...)
	_, err = r.try("vm2", "10.0.0.2")
	require.Error(t, err)
	require.ErrorAs(t, err, new(*fleet.RefusedError))
	require.Equal(t, want, r.stored())
	require.Equal(t, []string{"vm1"}, delivers(a, "10.0.0.1"))
}
