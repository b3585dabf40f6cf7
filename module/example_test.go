package module_test

import (
	"fmt"
	"net/netip"

	"github.com/flowpact/flowpact/module"
	"github.com/flowpact/flowpact/module/moduletest"
)

// The spec's type is all the validation that most modules need.
func ExampleNew() {
	type spec struct {
		Ports []module.PortRange `json:"ports" required:"true"`
	}
	closed := module.New("closed", func(s spec) (*module.Transaction, error) {
		match := module.InRanges(module.TCP.DstPort(), s.Ports...)
		return &module.Transaction{Rules: []module.Rule{{Match: match, Actions: module.Drop}}}, nil
	})

	transaction, _ := moduletest.Build(closed, `{name: c, module: closed, priority: 1, spec: {ports: [23, 135-139]}}`)
	fmt.Println(transaction.Rules[0].Match)
	_, err := moduletest.Build(closed, `{name: c, module: closed, priority: 1, spec: {prots: 23}}`)
	fmt.Println(err)
	// Output:
	// tcp.dst == 23 || 135 <= tcp.dst <= 139
	// test.yaml:1:47: unknown key "prots"; did you mean "ports"?
}

func ExampleAnd() {
	office := netip.MustParsePrefix("10.1.0.0/16")
	fmt.Println(module.And(module.In(module.IP4Src, office), module.TCP.DstPort().Is(80, 443)))
	// Output: ip4.src == 10.1.0.0/16 && tcp.dst == {80, 443}
}

func ExampleDo() {
	fmt.Println(module.Do(module.DecrementTTL, module.EthDst.Set(module.MAC{2, 0, 0, 0, 0, 1}), module.OutputTo("uplink")))
	// Output: ip.ttl--; eth.dst = 02:00:00:00:00:01; outport = "uplink"; output;
}

// A mistake that the type cannot catch still gets its line.
func ExamplePath_Errorf() {
	type spec struct {
		From module.PortName `json:"from"`
		To   module.PortName `json:"to"`
	}
	wire := module.New("wire", func(s spec) (*module.Transaction, error) {
		if s.From == s.To {
			return nil, module.Path("to").Errorf("a wire needs two ports")
		}
		return &module.Transaction{Rules: []module.Rule{{Match: module.InPort.Is(s.From), Actions: module.OutputTo(s.To)}}}, nil
	})

	_, err := moduletest.Build(wire, `name: w
module: wire
priority: 1
spec:
  from: p1
  to: p1`)
	fmt.Println(err)
	// Output: test.yaml:6:7: to: a wire needs two ports
}

type complaining struct{ module.Module }

func (complaining) Rejected(r module.Rejection) {
	for _, f := range r.Findings {
		fmt.Println(f.Kind, f.Rule, f.By, f.Witness)
	}
}

func ExampleListener() {
	noTelnet := complaining{module.New("no-telnet", func(struct{}) (*module.Transaction, error) {
		return &module.Transaction{Rules: []module.Rule{{ID: "drop", Match: module.TCP.DstPort().Is(23), Actions: module.Drop}}}, nil
	})}

	_, _ = moduletest.Apply(`
- {name: first, module: flows, priority: 2, rules: {id: tcp, match: tcp, actions: flood;}}
- {name: second, module: no-telnet, priority: 1}`, noTelnet)
	// Output: shadowing second/drop [first/tcp] ip4 && tcp.dst == 23
}
