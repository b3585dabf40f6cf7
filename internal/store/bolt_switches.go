package store

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"go.etcd.io/bbolt"

	"github.com/flowpact/flowpact/module"
)

type switchJSON struct {
	Switch
	Ports []portJSON `json:"ports,omitempty"`
}

// A portJSON has its name as bytes: OpenFlow may have cut it inside a character.
type portJSON struct {
	Name  []byte `json:"name"`
	Up    bool   `json:"up"`
	Since uint64 `json:"since"`
}

func switchKey(id uint64) []byte { return binary.BigEndian.AppendUint64(nil, id) }

func (s *State) loadSwitches(switches *bbolt.Bucket) error {
	return switches.ForEach(func(id, value []byte) error {
		if len(id) != 8 {
			return fmt.Errorf("switch %x: not a datapath id", id)
		}
		var stored switchJSON
		if err := json.Unmarshal(value, &stored); err != nil {
			return fmt.Errorf("switch %x: %w", id, err)
		}
		sw := stored.Switch
		sw.ID, sw.Ports = binary.BigEndian.Uint64(id), make(map[module.PortName]module.HostPort, len(stored.Ports))
		for _, port := range stored.Ports {
			sw.Ports[module.PortName(port.Name)] = module.HostPort{Up: port.Up, Since: port.Since}
		}
		s.Switches = append(s.Switches, sw)
		return nil
	})
}

func (u Update) writeSwitches(switches *bbolt.Bucket) error {
	for _, id := range u.Forget {
		if err := switches.Delete(switchKey(id)); err != nil {
			return err
		}
	}
	for _, sw := range u.Switches {
		stored := switchJSON{Switch: sw}
		for _, name := range slices.Sorted(maps.Keys(sw.Ports)) {
			stored.Ports = append(stored.Ports, portJSON{[]byte(name), sw.Ports[name].Up, sw.Ports[name].Since})
		}
		value, err := json.Marshal(stored)
		if err != nil {
			return err
		}
		if err := switches.Put(switchKey(sw.ID), value); err != nil {
			return err
		}
	}
	return nil
}
