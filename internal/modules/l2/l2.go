// Package l2 switches frames as the bridge would with no controller.
//
// It leaves that to the switch itself, so VLANs, bonds, spanning tree and whatever
// else the bridge is set up for keep working, even while the controller is away.
package l2

import (
	"fmt"
	"time"

	"github.com/flowpact/flowpact/module"
)

// Module returns the module "l2".
func Module() module.Module { return module.New("l2", build) }

// Spec may be empty.
type Spec struct {
	Ageing       module.Timeout `json:"ageing" doc:"How long a silent address is remembered. The default is the bridge's own."`
	MaxAddresses int            `json:"max_addresses" minimum:"1" maximum:"131072" doc:"The size of the MAC table. The default is the bridge's own."`
}

// Open vSwitch forces its settings into these bounds.
const (
	minAgeing, maxAgeing = 15 * time.Second, time.Hour
	minAddresses         = 10
)

func build(spec Spec) (*module.Transaction, error) {
	t := &module.Transaction{
		After:    []string{module.Any},
		Rules:    []module.Rule{{ID: "switch", Fallback: true, Quiet: true, Match: module.Always, Actions: module.Normal}},
		MACTable: module.MACTable{Ageing: time.Duration(spec.Ageing), Size: spec.MaxAddresses},
	}
	if asked := t.MACTable.Ageing; asked != 0 && (asked < minAgeing || asked > maxAgeing) {
		t.MACTable.Ageing = min(max(asked, minAgeing), maxAgeing)
		t.Status = append(t.Status, fmt.Sprintf("ageing is %v, the nearest to %v that Open vSwitch allows", t.MACTable.Ageing, asked))
	}
	if asked := t.MACTable.Size; asked != 0 && asked < minAddresses {
		t.MACTable.Size = minAddresses
		t.Status = append(t.Status, fmt.Sprintf("max_addresses is %d, the nearest to %d that Open vSwitch allows", minAddresses, asked))
	}
	return t, nil
}
