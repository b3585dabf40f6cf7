// Package flows is the module of raw rules.
package flows

import "github.com/flowpact/flowpact/module"

// Module submits a document's rules as they are written.
func Module() module.Module {
	return module.New("flows", func(list module.RuleList) (*module.Transaction, error) {
		return &module.Transaction{Rules: list.Rules, Sets: list.Sets, PortGroups: list.PortGroups}, nil
	})
}
