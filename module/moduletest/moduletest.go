// Package moduletest tests a module with no server and no switch. [Run] gives a test a whole
// [Controller]; [Check] and [NewSwitch] try a verdict or a reactor alone.
//
// Documents are given as YAML or JSON text, which errors and findings call
// "test.yaml".
package moduletest

import (
	"fmt"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/document"
	"github.com/flowpact/flowpact/internal/document/build"
	"github.com/flowpact/flowpact/internal/policy"
	"github.com/flowpact/flowpact/internal/policy/dynamic"
	"github.com/flowpact/flowpact/module"
)

const fileName = "test.yaml"

// Build returns what m makes of the first document. It fails where the
// controller would: on a mistake in the spec, or a rule that does not parse.
func Build(m module.Module, documents string) (*module.Transaction, error) {
	parsed, err := parse(m, documents)
	if err != nil {
		return nil, err
	}
	return parsed.Submitted, nil
}

func parse(m module.Module, documents string) (*build.Parsed, error) {
	docs, err := document.Read(fileName, []byte(documents))
	if err != nil {
		return nil, err
	}
	registry, err := build.NewRegistry(m)
	if err != nil {
		return nil, err
	}
	return registry.Parse(docs[0])
}

// Check judges documents as an empty controller does, with the built-in modules
// and the extra ones. A conflict is in the report; an error means bad input.
func Check(documents string, extra ...module.Module) (*client.Report, error) {
	return check(policy.Empty(), documents, extra)
}

// Apply is [Check] for a change that is submitted: before it returns, it tells
// each extra [module.Listener] of a rejection, as a controller would.
func Apply(documents string, extra ...module.Module) (*client.Report, error) {
	verdict, err := Check(documents, extra...)
	if err != nil {
		return nil, err
	}
	tell(extra, verdict)
	return verdict, nil
}

func check(p *policy.Policy, documents string, extra []module.Module) (*client.Report, error) {
	_, verdict, err := judge(p, dynamic.Empty(), extra, []policy.File{{Name: fileName, Content: []byte(documents)}}, nil)
	return verdict, err
}

// Problems lists a report's errors and warnings, each in the form
// "warning shadowing fw/ssh dormant".
func Problems(r *client.Report) []string {
	var problems []string
	for _, f := range r.Findings {
		if f.Severity != client.SeverityNote {
			problems = append(problems, fmt.Sprintf("%s %s %s %s", f.Severity, f.Kind, f.Rule, f.Resolution))
		}
	}
	return problems
}
