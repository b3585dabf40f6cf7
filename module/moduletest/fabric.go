package moduletest

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/document"
	"github.com/flowpact/flowpact/internal/document/build"
	"github.com/flowpact/flowpact/internal/policy"
	"github.com/flowpact/flowpact/internal/support/halt"
	"github.com/flowpact/flowpact/module"
)

// BuildOn is [Build] for the host of a fabric that has a name.
func BuildOn(m module.Module, documents, host string, fabric module.Fabric) (*module.Transaction, error) {
	at := slices.IndexFunc(fabric.Hosts, func(h module.Host) bool { return h.Name == host })
	if at < 0 {
		return nil, fmt.Errorf("the fabric has no host named %q", host)
	}
	base, err := parse(m, documents)
	if err != nil {
		return nil, err
	}
	if base.Submitted.On == nil {
		return base.Submitted, nil
	}
	variant, err := build.Again(halt.Signal{}, base.Document, func() (*module.Transaction, error) { return base.Submitted.On(fabric.Hosts[at], fabric) })
	if err != nil {
		return nil, err
	}
	return variant.Submitted, nil
}

// CheckOn is [Check] in a controller that knows the hosts of a fabric. Each
// needs an ID in hex and a name of its own, by which documents may choose it.
func CheckOn(fabric module.Fabric, documents string, extra ...module.Module) (*client.Report, error) {
	var switches []policy.Switch
	var entries []*policy.Entry
	for i, host := range fabric.Hosts {
		id, err := strconv.ParseUint(host.ID, 16, 64)
		if err != nil {
			return nil, fmt.Errorf("host %q: its ID %q is no datapath id", host.Name, host.ID)
		}
		switches = append(switches, policy.Switch{
			ID: id, Description: host.Name, Zone: uint16(2 + 2*i), Ports: host.Ports, Dead: !host.Alive, Since: host.Since,
		})
		entry, err := switchDocument(host)
		if err != nil {
			return nil, err
		}
		entries = append(entries, entry)
	}
	p, err := policy.Restore(0, entries, switches, policy.ZoneRange{}, policy.NoLayouts)
	if err != nil {
		return nil, err
	}
	return check(p, documents, extra)
}

func switchDocument(host module.Host) (*policy.Entry, error) {
	entry, err := policy.NewEntry(nil, &document.Document{Name: host.Name, Module: document.SwitchModule})
	if err != nil {
		return nil, err
	}
	entry.Role.Tunnel, entry.Role.Uplinks, entry.Role.Gateway = host.Tunnel, host.Uplinks, host.Gateway
	return entry, nil
}
