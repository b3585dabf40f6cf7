package render

import (
	"cmp"
	"strings"

	"github.com/flowpact/flowpact/client"
)

// Events writes a table of events.
func (p Printer) Events(list *client.EventList) {
	if len(list.Events) == 0 {
		p.Line(`No events were found. They come from rules with "log: true", and from documents with "mode: audit".`)
	} else {
		rows := [][]string{{"TIME", "SWITCH", "RULE", "VERDICT", "PORTS", "PACKET"}}
		for _, e := range list.Events {
			rows = append(rows, eventRow(e))
		}
		p.table("", rows)
	}
	p.LeftOut(list.Metered)
}

// Event writes one event of a stream.
func (p Printer) Event(e *client.Event) { p.Line("%s", strings.Join(eventRow(*e), "  ")) }

// LeftOut tells of packets that are not among the events, if there are any.
func (p Printer) LeftOut(packets uint64) {
	if packets > 0 {
		p.in(yellow).Line("%s of all rules left out, to keep within the rate of events", count(int(packets), "packet"))
	}
}

func eventRow(e client.Event) []string {
	return []string{e.Time.Format("2006-01-02T15:04:05.000Z07:00"), cmp.Or(e.Description, e.Switch, "-"), e.Rule, string(e.Verdict), cmp.Or(eventPorts(e), "-"), eventPacket(e)}
}

func eventPorts(e client.Event) string {
	if e.OutPort == "" {
		return e.InPort
	}
	return e.InPort + " > " + e.OutPort
}

func eventPacket(e client.Event) string {
	switch {
	case e.Verdict == client.VerdictNote && e.Source.IsValid():
		return e.Source.String() + ": " + e.Message
	case e.Verdict == client.VerdictNote:
		return e.Message
	}
	return e.Protocol + " " + fromTo(client.Ends{Source: e.Source, SourcePort: e.SourcePort, Destination: e.Destination, DestinationPort: e.DestinationPort})
}

func (p Printer) enforced(enforced *client.Enforced) {
	if enforced == nil {
		return
	}
	shown, left := head(p, enforced.Dropped, maxItems)
	dropped, rows := 0, [][]string{}
	for _, kind := range enforced.Dropped {
		dropped += kind.Count
	}
	for _, kind := range shown {
		kind.SourcePort = 0
		rows = append(rows, []string{count(kind.Count, "event"), kind.Rule, eventPorts(kind.Event), eventPacket(kind.Event)})
	}
	p.Line("audit: of %s, %d would be dropped", count(enforced.Events, "recent event"), dropped)
	p.table("    ", rows)
	if p.more("    ", left, "kind"); enforced.Untraced > 0 {
		p.Line("    and %s could not be looked into", count(enforced.Untraced, "event"))
	}
}
