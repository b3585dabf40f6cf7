package txn

import (
	"context"
	"time"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/ofconn"
	"github.com/flowpact/flowpact/internal/policy"
	"github.com/flowpact/flowpact/internal/policy/report"
)

// Summary tells the state of the controller in a few numbers.
func (m *Manager) Summary() *client.Summary {
	list := m.Transactions()
	summary := &client.Summary{Revision: list.Revision, LastRejection: m.rejections.Last(), Switches: len(m.Policy().Switches())}
	summary.Connected, summary.Behind, _ = m.census()
	summary.Unadopted = len(m.strangers.all())
	for _, txn := range list.Transactions {
		summary.Errors, summary.Warnings = summary.Errors+txn.Errors, summary.Warnings+txn.Warnings
	}
	return summary
}

// Rejections returns a page of the log of rejections. The limit must be positive.
func (m *Manager) Rejections(filter client.RejectionFilter) *client.RejectionList {
	return m.rejections.List(filter, selectorsFor(m.Policy(), filter.Switch), time.Now())
}

// selectorsFor lists the ways in which the scope of a finding can name a switch.
// An unknown one is no mistake: only a rejected document may have named it.
func selectorsFor(p *policy.Policy, name string) []string {
	selectors := []string{name, policy.ParseSelector(name).String()}
	switches, _ := p.FindSwitches(name)
	for _, sw := range switches {
		both := policy.Scope{ID: policy.FormatID(sw.ID), Description: sw.Description}
		selectors = append(selectors, both.ID, both.Description, both.String())
		if document := p.SwitchDocument(sw.ID); document != nil {
			selectors = append(selectors, document.Name())
		}
		if p.ChainOf(sw) == p.Chains()[0] {
			selectors = append(selectors, client.OtherSwitches)
		}
	}
	return selectors
}

// IsConnected reports whether the switch with a datapath id is.
func (m *Manager) IsConnected(id uint64) bool { return m.link(id) != nil }

// Tables reads the counters of a switch. For one that is away it returns [ofconn.ErrDisconnected].
func (m *Manager) Tables(ctx context.Context, id uint64) (report.Tables, error) {
	l := m.link(id)
	if l == nil {
		return report.Tables{}, ofconn.ErrDisconnected
	}
	return l.Tables(ctx)
}
