package ovn

import (
	"fmt"
	"strings"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/offline"
)

// opaqueNames counts the flows that use each word that is not understood.
type opaqueNames struct {
	byName map[string]*opaqueName
	order  []*opaqueName
}

type opaqueName struct {
	name, part  string
	first, last *flow
	flows       int
}

func (o *opaqueNames) add(name, part string, f *flow) {
	n := o.byName[name]
	if n == nil {
		if o.byName == nil {
			o.byName = map[string]*opaqueName{}
		}
		n = &opaqueName{name: name, part: part, first: f}
		o.byName[name], o.order = n, append(o.order, n)
	}
	if n.last != f {
		n.last = f
		n.flows++
	}
}

// findings has one note for each name, on the first flow that uses it.
func (o *opaqueNames) findings() (notes []client.Finding) {
	for _, n := range o.order {
		why := "flowpact does not run it"
		switch {
		case strings.HasPrefix(n.name, "$"), strings.HasPrefix(n.name, "@"):
			why = "a listing does not give its members"
		case n.part == "match":
			why = "flowpact does not know it"
		}
		notes = append(notes, n.first.Finding(client.Finding{
			Severity: client.SeverityNote, Kind: offline.Undecided,
			Message: fmt.Sprintf("%.80s is opaque in %s: %s", n.name, flows(n.flows), why),
		}))
	}
	return notes
}

func flows(n int) string {
	if n == 1 {
		return "1 flow"
	}
	return fmt.Sprint(n, " flows")
}
