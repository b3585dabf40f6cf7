package client_test

import (
	"context"
	"fmt"
	"log"

	"github.com/flowpact/flowpact/client"
)

func Example() {
	ctx := context.Background()
	c, err := client.FromEnvironment()
	if err != nil {
		log.Fatal(err)
	}
	report, err := c.Apply(ctx, client.Change{Files: []client.File{{
		Name:    "fw.yaml",
		Content: `{name: fw, module: firewall, priority: 300, spec: {default: allow, rules: {action: deny, from: 10.0.0.1}}}`,
	}}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("accepted:", report.Accepted)

	trace, err := c.Trace(ctx, "ip4.src == 10.0.0.1", "")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("end:", trace.Ways[0].End)
	// Output:
	// accepted: true
	// end: drop
}

// A conflict is an answer, not an error.
func ExampleClient_Plan() {
	c, err := client.FromEnvironment()
	if err != nil {
		log.Fatal(err)
	}
	report, err := c.Plan(context.Background(), client.Change{Files: []client.File{{Name: "both.yaml", Content: `
- {name: route, module: flows, priority: 2, rules: {match: ip4.dst == 10.0.1.0/24, actions: flood;}}
- {name: ban, module: flows, priority: 1, rules: {match: ip4.src == 10.0.0.2, actions: drop;}}`}}})
	if err != nil {
		log.Fatal(err)
	}
	finding := report.Findings[0]
	fmt.Println(report.Accepted, finding.Kind, finding.Rule, finding.By)
	// Output: false intersection ban/1 [route/1]
}
