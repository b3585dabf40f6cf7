package switchport

import (
	"encoding/json"
	"slices"
)

// Switching is a port's part in the bridge's VLANs. The zero Switching is a trunk of all of them.
type Switching struct {
	// Native is the VLAN of the frames that come without one. They leave without, unless TagsNative is set.
	Native     uint16 `json:"native,omitempty"`
	TagsNative bool   `json:"tags_native,omitempty"`
	// Access says that it takes no tagged frame.
	Access bool `json:"access,omitempty"`
	// Trunks lists its other VLANs. Without a list it has all, unless it is an access port.
	Trunks VLANs `json:"trunks,omitempty"`
	// Stacks says that it adds a second tag, as in the mode dot1q-tunnel.
	Stacks bool `json:"stacks,omitempty"`
	// ForwardsReserved says that its bridge forwards BPDUs and the like.
	ForwardsReserved bool `json:"forwards_reserved,omitempty"`
}

// HasAll reports whether the port is in every VLAN. VLAN 0 is an exception: a port with another native VLAN is never in it.
func (s Switching) HasAll() bool { return !s.Access && s.Trunks == "" }

// Listed returns the VLANs that the port has been given by number, perhaps one of them twice.
func (s Switching) Listed() []uint16 {
	if s.Native != 0 || s.Access {
		return append(slices.DeleteFunc(s.Trunks.all(), func(vlan uint16) bool { return vlan == 0 }), s.Native)
	}
	return s.Trunks.all()
}

// VLANs is a list of their numbers, held as text so that it can be compared.
type VLANs string

// ListVLANs returns a list of some.
func ListVLANs(numbers []uint16) VLANs {
	if len(numbers) == 0 {
		return ""
	}
	text, _ := json.Marshal(numbers) // Numbers always encode.
	return VLANs(text)
}

func (v VLANs) all() (numbers []uint16) {
	_ = json.Unmarshal([]byte(v), &numbers) // The empty list is no JSON, and leaves none.
	return numbers
}
