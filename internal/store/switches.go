package store

import (
	"encoding/json"
	"maps"
	"slices"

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
	ID    string `json:"id,omitempty"`
}

func encodeSwitch(sw Switch) switchJSON {
	stored := switchJSON{Switch: sw}
	for _, name := range slices.Sorted(maps.Keys(sw.Ports)) {
		stored.Ports = append(stored.Ports, portJSON{[]byte(name), sw.Ports[name].Up, sw.Ports[name].Since, sw.Ports[name].ID})
	}
	return stored
}

func decodeSwitch(key string, value []byte) (sw Switch, err error) {
	var stored switchJSON
	if err := json.Unmarshal(value, &stored); err != nil {
		return sw, err
	}
	sw = stored.Switch
	sw.Ports = make(map[module.PortName]module.HostPort, len(stored.Ports))
	for _, port := range stored.Ports {
		sw.Ports[module.PortName(port.Name)] = module.HostPort{Up: port.Up, ID: port.ID, Since: port.Since}
	}
	sw.ID, err = numberOf(key, "")
	return sw, err
}
