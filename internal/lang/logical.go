package lang

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"regexp"
	"slices"

	fs "github.com/flowpact/flowpact/internal/flowspace"
)

// MaxTable is the last table of a logical pipeline.
const MaxTable = 32

// Stages below zero are not on the chain's way. Packets come to them only when called.
const (
	// ZoneStage picks the conntrack zone of a packet that enters the chain.
	ZoneStage    = -500
	ingressStage = -400
	// OutputStage is what "output" runs in ingress, and DeliveryStage what it runs in egress.
	OutputStage   = -300
	egressStage   = -200
	DeliveryStage = -100
)

// LogicalStage returns the stage of a logical table.
func LogicalStage(egress bool, table int) int {
	if egress {
		return egressStage + table
	}
	return ingressStage + table
}

// DescribeStage names a stage below zero. Only a pipeline's stages have a table; for others it is -1.
func DescribeStage(stage int) (name string, table int) {
	switch {
	case stage == ZoneStage:
		return "zones", -1
	case stage == OutputStage:
		return "output", -1
	case stage == DeliveryStage:
		return "delivery", -1
	case stage >= egressStage:
		return "egress", stage - egressStage
	}
	return "ingress", stage - ingressStage
}

// A Datapath is a logical switch or router, as far as its flows depend on it.
type Datapath struct {
	Txn, Name string
	Router    bool
	// Ports holds the names that its flows may use for ports and multicast groups. Nil allows any.
	Ports map[string]bool
}

// A Table is where a logical flow stands.
type Table struct {
	*Datapath
	Egress bool
	Number int
}

// The first byte of a name's value keeps the kinds of name apart. A switch port has 0 or [fs.LongPort].
const (
	shortName = 1 + iota
	longName
	zoneName
)

func tagged(kind byte, text []byte) fs.Value {
	v := fs.FromBytes(text)
	v.Hi |= uint64(kind) << 56
	return v
}

func hashed(kind byte, text string) fs.Value {
	sum := sha256.Sum256([]byte(text))
	return tagged(kind, sum[:fs.MaxPacked])
}

func kindOf(name fs.Value) byte { return byte(name.Hi >> 56) }

// LogicalName returns the value of a logical port's or a datapath's name. It is
// never that of a switch port.
func LogicalName(name string) fs.Value {
	switch {
	case name == "":
		return fs.Value{}
	case len(name) > fs.MaxPacked:
		return hashed(longName, name)
	}
	return tagged(shortName, []byte(name))
}

// NamedZone returns the first of the pair of zones with a name.
func NamedZone(name string) Zone { return Zone{Name: hashed(zoneName, name)} }

// IsSwitchPort reports whether a name's value is that of a port of the switch.
func IsSwitchPort(name fs.Value) bool { return kindOf(name)&^fs.LongPort == 0 }

// IsZone reports whether a name's value is that of a pair of zones.
func IsZone(name fs.Value) bool { return kindOf(name) == zoneName }

// Name returns the name with a value. One that is too long for its value gives a
// stand-in, which [Names.Spell] replaces.
func Name(v fs.Value) string {
	kind := kindOf(v)
	if IsSwitchPort(v) {
		return fs.PortName(v)
	}
	if v.Hi &^= 0xff << 56; kind > shortName {
		return fmt.Sprintf("#%014x%016x", v.Hi, v.Lo)
	}
	return fs.PortName(v)
}

// Names holds long logical names by their stand-ins.
type Names map[string]string

// Value is [LogicalName], and remembers the name.
func (n Names) Value(name string) fs.Value {
	v := LogicalName(name)
	if kindOf(v) == longName {
		n[Name(v)] = name
	}
	return v
}

// Of returns the name with a value.
func (n Names) Of(v fs.Value) string {
	if name, long := n[Name(v)]; long {
		return name
	}
	return Name(v)
}

var standIn = regexp.MustCompile(`"#[0-9a-f]{30}"`)

// Spell puts the long names into printed text.
func (n Names) Spell(text string) string {
	if len(n) == 0 {
		return text
	}
	return standIn.ReplaceAllStringFunc(text, func(quoted string) string {
		if name, known := n[quoted[1:len(quoted)-1]]; known {
			return Quote(name)
		}
		return quoted
	})
}

// zone returns the datapath's own zone for a kind of translation.
func (d *Datapath) zone(kind Translation) Zone {
	z := NamedZone(d.Txn + "/datapath/" + d.Name)
	z.Second = kind == SNAT
	return z
}

// PortZone returns the zone of one of the datapath's ports.
func (d *Datapath) PortZone(port string) Zone { return NamedZone(d.Txn + "/port/" + port) }

// trackingZone returns the zone of ct_next, ct_commit and ct_lb.
func (d *Datapath) trackingZone() Zone {
	if d.Router {
		return d.zone(DNAT)
	}
	return Zone{}
}

// UsesPortZone reports whether logical actions need their port to have a zone.
func (a *Actions) UsesPortZone() bool {
	for step := range a.Script.All() {
		if (step.Op == OpTrack || step.Op == OpTranslate || step.Op == OpCommit) && step.Zone == (Zone{}) {
			return true
		}
	}
	return false
}

// Scripted returns the actions of a stage below zero, or of a rule that hands
// its packets over to one.
func Scripted(s Script) *Actions {
	if len(s) > 0 && s[len(s)-1].Op == OpDrop {
		s = s[:len(s)-1]
	}
	// A flow that only edits is no drop: the one that called it sees the edits.
	if len(s) == 0 {
		return (&Actions{End: Drop}).normalise()
	}
	return (&Actions{Script: s, End: Branch, Forks: true}).normalise()
}

// Opaque returns actions that are not understood. They are the same only as those with their text.
func Opaque(text string) *Actions { return Scripted(Script{{Op: OpOpaque, Options: text}}) }

// logicalSymbols are the symbols of logical flows. There a packet is not tracked
// until an action asks for that, and ct_mark is theirs alone.
var (
	logicalSymbols = map[string]*symbol{}
	logicalNames   []string
	// untracked holds the packets whose ct_state reads as 0.
	untracked fs.Match
)

func defineLogicalSymbols() {
	tracked := MustMatch("flags.tracked")
	untracked = MustMatch("!flags.tracked")
	for name, s := range symbols {
		own := *s
		switch {
		case s.access == packetOnly, name == "ct.admitted", name == "flags.nexthop", name == "flags.switched", tunnelFields.Has(s.slice.Field):
			continue
		case s.slice.Field == fs.CtState:
			own.needs, own.requires = "flags.tracked", tracked
		case ConnectionFields.Has(s.slice.Field):
			own.slice, own.needs, own.requires = s.slice.Field.Whole(), "1", everything
		}
		logicalSymbols[name] = &own
	}
	trk := *symbols["flags.tracked"]
	trk.name, trk.access = "ct.trk", readOnly
	logicalSymbols[trk.name] = &trk
	logicalNames = slices.Concat(slices.Sorted(maps.Keys(logicalSymbols)), slices.Sorted(maps.Keys(predicateTexts)))
}
