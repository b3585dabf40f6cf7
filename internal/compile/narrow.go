package compile

import (
	"github.com/flowpact/flowpact/internal/lang"
	"github.com/flowpact/flowpact/internal/ofconn/wire"
)

// Admit returns the actions that commit a packet's connection as the chain does
// when it forwards one.
func Admit(zone uint16) wire.Actions {
	admitted := wire.Ones(lang.AdmittedBit, 1)
	return wire.CT(wire.CTSpec{Commit: true, Zone: zone, Actions: wire.Load(wire.CTMark, admitted, admitted)})
}
