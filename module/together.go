package module

import (
	"fmt"
	"sync"
)

// Together returns transactions that one function makes for each switch. It is
// called with the zero Host and Fabric for the transactions of any other switch,
// and then once for each host of a fabric. It must always return as many.
func Together(build func(here Host, fabric Fabric) ([]*Transaction, error)) ([]*Transaction, error) {
	anywhere, err := build(Host{}, Fabric{})
	if err != nil {
		return nil, err
	}
	shared := &together{build: build, count: len(anywhere)}
	transactions := make([]*Transaction, len(anywhere))
	for i, base := range anywhere {
		transaction := *base
		transaction.On = func(here Host, fabric Fabric) (*Transaction, error) {
			all, err := shared.on(here, fabric)
			if err != nil {
				return nil, err
			}
			return all[i], nil
		}
		transactions[i] = &transaction
	}
	return transactions, nil
}

// together remembers its last answer, as a host's transactions are asked for in a row.
type together struct {
	build func(Host, Fabric) ([]*Transaction, error)
	count int

	mu     sync.Mutex
	fabric Fabric
	id     string
	built  []*Transaction
}

func (t *together) on(here Host, fabric Fabric) ([]*Transaction, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(fabric.Hosts) > 0 && t.fabric.Same(fabric) && t.id == here.ID {
		return t.built, nil
	}
	built, err := t.build(here, fabric)
	if err != nil {
		return nil, err
	}
	if len(built) != t.count {
		return nil, fmt.Errorf("there are %d transactions for switch %s, and %d for any other", len(built), here.Name, t.count)
	}
	if len(fabric.Hosts) > 0 {
		t.fabric, t.id, t.built = fabric, here.ID, built
	}
	return built, nil
}
