package render

import (
	"cmp"
	"strings"

	"github.com/flowpact/flowpact/client"
)

// Adopted says what a switch runs now that it has been adopted.
func (p Printer) Adopted(sw *client.Switch) {
	name := switchName(sw.ID, sw.Description)
	p.Line("switch %s is adopted; its chain is %s", name, cmp.Or(strings.Join(sw.Chain, " > "), "empty, and drops every packet"))
	p.missingPorts(name, sw.MissingPorts)
}
