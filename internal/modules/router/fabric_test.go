package router_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/netlab"
)

// checkType sends all traffic through a router, and sees from the counters which of it the gateway carries.
func (f *fabric) checkType(routerType string) {
	f.t.Helper()
	f.t.Log(routerType)
	f.moveApp(f.standby())
	f.carriesAll()
	central, gateway := !strings.HasPrefix(routerType, "distributed"), f.active()
	assert.Equal(f.t, central, f.crosses(gateway, f.web, f.app, appIP), "east-west")
	assert.Equal(f.t, central, f.crosses(gateway, f.web, f.world, farIP), "from a floating IP")
	assert.Equal(f.t, central, f.crosses(gateway, f.world, f.web, floatingIP), "to a floating IP")
	assert.True(f.t, f.crosses(gateway, f.db, f.world, farIP), "SNAT")
}

func TestEachTypeOfDocument(t *testing.T) {
	f := newFabric(t, "geneve")
	for _, routerType := range types {
		f.controller.Apply(example(t, routerType))
		f.checkType(routerType)
		f.misses(f.world, forwardingIP+":9010")
		for _, own := range []string{"10.0.1.1", "fd00:2::1", gatewayIP, forwardingIP} {
			require.NoError(t, f.web.Ping(own, netlab.Patience))
		}
	}
}
