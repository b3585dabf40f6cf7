package l2_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/modules/l2"
	"github.com/flowpact/flowpact/module"
	"github.com/flowpact/flowpact/module/moduletest"
)

func start(t *testing.T) *moduletest.Switch {
	transaction, err := moduletest.Build(l2.Module(), "{name: a, module: l2, priority: 1, spec: {max_addresses: 2}}")
	require.NoError(t, err)
	return moduletest.NewSwitch(t, transaction)
}

func hear(sw *moduletest.Switch, port string, source module.MAC) {
	sw.Reactor.PacketIn(module.Packet{InPort: port, Frame: slices.Concat(make([]byte, 6), source[:]), Time: time.Now()})
}

func TestTableIsBounded(t *testing.T) {
	sw := start(t)
	for i := range byte(5) {
		hear(sw, "p1", module.MAC{2, 5: i})
	}
	assert.Len(t, sw.Learnt, 4)

	hear(sw, "p2", module.MAC{2, 5: 1})
	assert.Equal(t, module.OutputTo("p2"), sw.Learnt["flood 02:00:00:00:00:01"].Actions, "a full table still follows moves")

	sw.Expire("learn 02:00:00:00:00:00")
	assert.Len(t, sw.Learnt, 2)
	hear(sw, "p1", module.MAC{2, 5: 4})
	assert.Contains(t, sw.Learnt, "flood 02:00:00:00:00:04")
}

func TestOnlyHostsAreLearnt(t *testing.T) {
	sw := start(t)
	hear(sw, "p1", module.MAC{})
	hear(sw, "p1", module.MAC{0xff, 0xff, 0xff, 0xff, 0xff, 0xff})
	sw.Reactor.PacketIn(module.Packet{InPort: "p1", Frame: []byte{1, 2, 3}})
	assert.Empty(t, sw.Learnt)
}

func TestLargestTableFitsTheLimitOnLearntRules(t *testing.T) {
	const sized = "{name: a, module: l2, priority: 1, spec: {max_addresses: %d}}"
	_, err := moduletest.Build(l2.Module(), fmt.Sprintf(sized, module.MaxLearnt/2))
	require.NoError(t, err)
	_, err = moduletest.Build(l2.Module(), fmt.Sprintf(sized, module.MaxLearnt/2+1))
	require.ErrorContains(t, err, "from 1 to 131072")
}
