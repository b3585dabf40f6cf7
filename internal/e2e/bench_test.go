package e2e_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/flowpact/flowpact/internal/e2e"
	"github.com/flowpact/flowpact/internal/ovstest"
)

// BenchmarkLargeChain times whole requests, until the switch has committed.
func BenchmarkLargeChain(b *testing.B) {
	const size = 100_000
	rules := make([]string, size)
	for i := range rules {
		rules[i] = fmt.Sprintf(`{"match": "ip4.src == 10.%d.%d.%d", "actions": "drop;"}`, i>>16, i>>8&255, i&255)
	}
	large := `{"name": "large", "module": "flows", "priority": 500, "rules": [` + strings.Join(rules, ",\n") + "]}"
	start := func(b *testing.B) *e2e.Controller {
		c := e2e.Start(b)
		c.Attach(ovstest.Start(b).Bridge("br0", ovstest.BridgeOptions{}))
		return c
	}

	b.Run("apply", func(b *testing.B) {
		c := start(b)
		for b.Loop() {
			c.Apply(large)
			b.StopTimer()
			c.Delete("large")
			b.StartTimer()
		}
	})
	b.Run("small change beside it", func(b *testing.B) {
		c := start(b)
		c.Apply(large)
		for i := 0; b.Loop(); i++ {
			c.Apply(block("small", "priority: 100", fmt.Sprint("192.168.0.", i%2)))
		}
	})
	b.Run("restart", func(b *testing.B) {
		c := start(b)
		c.Apply(large)
		for b.Loop() {
			c.Restart()
		}
	})
}
