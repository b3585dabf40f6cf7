package moduletest_test

import (
	"fmt"

	"github.com/flowpact/flowpact/module"
	"github.com/flowpact/flowpact/module/moduletest"
)

// A module that sends chosen destinations to a tap runs ahead of a firewall,
// and would carry off what that drops.
func ExampleCheck() {
	type spec struct {
		To   module.Prefix   `json:"to" required:"true"`
		Port module.PortName `json:"port" required:"true"`
	}
	divert := module.New("divert", func(s spec) (*module.Transaction, error) {
		return &module.Transaction{Rules: []module.Rule{{
			ID:      "divert",
			Match:   module.In(module.FamilyOf(s.To.Addr()).Dst(), s.To.Prefix),
			Actions: module.OutputTo(s.Port),
		}}}, nil
	})

	report, err := moduletest.Check(`
- {name: tap, module: divert, priority: 2, spec: {to: 10.1.0.0/16, port: tap0}}
- name: fw
  module: firewall
  priority: 1
  spec: {default: allow, rules: [{id: ban, action: deny, from: 10.0.0.1}]}
`, divert)
	fmt.Println(report.Accepted, moduletest.Problems(report), err)
	// Output: false [error intersection fw/ban rejected] <nil>
}
