package flowpact_test

import (
	"github.com/flowpact/flowpact"
	"github.com/flowpact/flowpact/module"
)

// This is a whole controller: it has every command of flowpact, and takes
// documents that say "module: blackhole".
func ExampleMain() {
	type spec struct {
		To module.Prefix `json:"to" required:"true"`
	}
	flowpact.Main(module.New("blackhole", func(s spec) (*module.Transaction, error) {
		match := module.In(module.FamilyOf(s.To.Addr()).Dst(), s.To.Prefix)
		return &module.Transaction{Rules: []module.Rule{{Match: match, Actions: module.Drop}}}, nil
	}))
}
