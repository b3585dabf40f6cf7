package lang

import (
	"maps"
	"net"
	"reflect"
	"slices"
	"strconv"

	"github.com/flowpact/flowpact/internal/packet"

	fs "github.com/flowpact/flowpact/internal/flowspace"
)

// An End is the last action of a rule.
type End string

// The ends.
const (
	Next       End = "next"
	Drop       End = "drop"
	Output     End = "output"
	Flood      End = "flood"
	Controller End = "controller"
	// Normal leaves the packet to the bridge's own switching, which uses some of the ports that a flood would.
	Normal End = "normal"
	// Branch is any other way on: see [Actions.Script].
	Branch End = "branch"
)

// Spreads reports whether a packet may leave by any port but its own.
func (e End) Spreads() bool { return e == Flood || e == Normal }

// Loop is the port by which a packet enters the chain again.
const Loop = "@loop"

// Actions is what a rule does, in this order: edits, a note to the controller,
// a commit, a choice, and its end. It is immutable.
type Actions struct {
	Edits fs.Edits
	// Expired holds the packets that a TTL decrement drops, and Survives the others.
	Expired, Survives fs.Match
	Notify            bool
	// Commit is set by ct_commit.
	Commit *Commit
	// Choice is set by an action that the connection remembers. The end is then Next.
	Choice *Choice
	End    End
	// Tracks says that the actions use connection tracking.
	Tracks bool
	// Untracks says that a drop leaves the packet's connection as it is.
	Untracks bool
	Meter    Meter
	// Copies holds further edits, of which a packet that goes on has had any one.
	Copies []fs.Edits

	// Script is set if the actions do more than the fields above can say. Those
	// then tell what becomes of the packet itself.
	Script Script
	// Forks says that the packet also goes elsewhere, and Strays that it, or one
	// made from it, goes on in the chain by a way that the fields above leave out.
	Forks, Strays bool

	// Outcomes holds all the edits that a packet can leave with: one list for
	// each option of the choice, or else just Edits.
	Outcomes []fs.Edits
	// Written holds the fields that any outcome may change.
	Written fs.Fields

	digest       uint64
	requires     fs.Match
	requiresText string
	dhcpOptions  [][]string // of each DHCP step, as text
}

// A Meter drops what exceeds a rate, in packets or kilobits a second. The zero Meter is none.
type Meter struct {
	Rate, Burst uint32
	Kbps        bool
}

// IsPlain reports whether the actions have no effect but their edits, commit, choice and end.
func (a *Actions) IsPlain() bool { return a.Script == nil && a.Meter == Meter{} }

// Unmetered returns the actions without their meter.
func (a *Actions) Unmetered() *Actions {
	if a.Meter == (Meter{}) {
		return a
	}
	free := *a
	free.Meter = Meter{}
	return free.normalise()
}

// Rejects reports whether the actions tell the sender that its packet is refused.
func (a *Actions) Rejects() bool {
	return slices.ContainsFunc(a.Script, func(s Step) bool { return s.Op == OpMake && (s.Kind == packet.Reject || s.Kind == packet.Reset) })
}

// A Commit stores a connection, and sets the masked bits of its mark and label.
type Commit struct {
	Mark, Label fs.Pattern
	Helper      Helper
}

// A Helper reads a connection's payload, so that the second connection which it announces counts as related.
type Helper uint8

// The helpers. The zero Helper is none.
const (
	FTP Helper = 1 + iota
	TFTP
)

// Marks reports whether the commit writes anything.
func (c *Commit) Marks() bool { return c != nil && (c.Mark != fs.Pattern{} || c.Label != fs.Pattern{}) }

// A Translation is what a [Choice] changes.
type Translation uint8

const (
	// DNAT changes the destination, and replies are changed back.
	DNAT Translation = iota
	// SNAT changes the source, and replies are changed back.
	SNAT
	// Select assigns a field, and leaves replies alone.
	Select
)

// A Choice picks one option for a connection, which keeps it for as long as the choice has it.
type Choice struct {
	Kind       Translation
	Options    []Option
	RoundRobin bool
	IPv6       bool // of DNAT and SNAT
	// Target is the field of a Select, in pieces from its lowest bit up.
	Target []fs.Slice
	// First and Last, if set, are the ports that a DNAT moves in step: First becomes the option's port.
	First, Last uint16
}

// An Option is an address with an optional port, or a value to select.
type Option struct {
	Value  fs.Value
	Port   uint16 // 0: unchanged
	Weight uint16
}

// IsOffered reports whether new connections may take the option. One of weight 0 only keeps those that it has.
func (o Option) IsOffered() bool { return o.Weight > 0 }

// Describe writes one of the choice's options: an address with its port, if it has one, or the value that it selects.
func (c *Choice) Describe(o Option) string {
	kind, bits := ip4Address, 0
	for _, s := range c.Target {
		bits += s.Bits
	}
	switch {
	case c.IPv6 || bits == ip6Address.bits():
		kind = ip6Address
	case bits == macAddress.bits():
		kind = macAddress
	case c.Kind == Select && (bits != ip4Address.bits() || o.Value.Lo < 1<<24):
		kind = decimal
	}
	if o.Port == 0 {
		return format(o.Value, kind)
	}
	return net.JoinHostPort(format(o.Value, kind), strconv.Itoa(int(o.Port)))
}

// Hashes reports whether the switch needs a hash of the packet to make the choice.
func (c *Choice) Hashes() bool { return len(c.Options) > 1 && !c.RoundRobin }

// Fields returns the address and port that a DNAT or SNAT rewrites.
func (c *Choice) Fields() (address, port fs.Field) {
	switch {
	case c.Kind == SNAT && c.IPv6:
		return fs.IP6Src, fs.SrcPort
	case c.Kind == SNAT:
		return fs.IP4Src, fs.SrcPort
	case c.IPv6:
		return fs.IP6Dst, fs.DstPort
	}
	return fs.IP4Dst, fs.DstPort
}

// Undo returns the edits that give a reply the address and port that its connection's first packet had before a DNAT or SNAT.
func (c *Choice) Undo() fs.Edits {
	mirror, address, port := Choice{Kind: SNAT, IPv6: c.IPv6}, fs.CtDst, fs.CtDstPort
	if c.Kind == SNAT {
		mirror.Kind, address, port = DNAT, fs.CtSrc, fs.CtSrcPort
	}
	replyAddress, replyPort := mirror.Fields()
	return fs.Edits{fs.CopyOf(replyAddress.Whole(), address.Whole()), fs.CopyOf(replyPort.Whole(), port.Whole())}
}

// Edits returns what taking an option does to a packet.
func (c *Choice) Edits(o Option) (edits fs.Edits) {
	if c.Kind == Select {
		for _, s := range c.Target {
			edits = append(edits, fs.SetBits(s.Field, fs.Pattern{Value: o.Value.And(fs.Ones(s.Bits)).Shl(s.Offset), Mask: s.Mask()}))
			o.Value = o.Value.Shr(s.Bits)
		}
		return edits
	}
	address, port := c.Fields()
	edits = append(edits, fs.SetTo(address, o.Value))
	if c.First != 0 {
		edits = append(edits, fs.Edit{Op: fs.Shift, Dst: port.Whole(), To: fs.Pattern{Value: fs.V(uint64(o.Port - c.First))}})
	} else if o.Port != 0 {
		edits = append(edits, fs.SetTo(port, fs.V(uint64(o.Port))))
	}
	state := fs.V(fs.CtDNAT)
	if c.Kind == SNAT {
		state = fs.V(fs.CtSNAT)
	}
	return append(edits, fs.SetBits(fs.CtState, fs.Pattern{Value: state, Mask: state}))
}

// Same reports whether a and b do the same to every packet, as far as
// normalising their spelling shows.
func (a *Actions) Same(b *Actions) bool {
	if a == b || a.digest != b.digest {
		return a == b
	}
	return a.End == b.End && a.Untracks == b.Untracks && a.Notify == b.Notify && slices.Equal(a.Edits, b.Edits) &&
		a.Meter == b.Meter && reflect.DeepEqual(a.Script, b.Script) && reflect.DeepEqual(a.Commit, b.Commit) && reflect.DeepEqual(a.Choice, b.Choice)
}

// Digest returns a hash that is equal for the same actions, in every run.
func (a *Actions) Digest() uint64 { return a.digest }

// IsPass reports whether the actions go on to the next table with no edit.
func (a *Actions) IsPass() bool { return a.End == Next && a.Written == 0 }

// Forwards reports whether the actions end the chain with some kind of output.
func (a *Actions) Forwards() bool { return a.End != Next && a.End != Drop }

// Jumps reports whether the packet itself, or a copy, goes on by another way than to the next table.
func (a *Actions) Jumps() bool { return a.End == Branch && a.Strays }

// Outputs reports whether the actions may address a packet to a port that is wanted.
func (a *Actions) Outputs(wanted func(port fs.Value) bool) bool {
	names := func(edits fs.Edits) bool {
		return slices.ContainsFunc(edits, func(e fs.Edit) bool { return e.Op == fs.Assign && e.Dst.Field == fs.OutPort && wanted(e.To.Value) })
	}
	return slices.ContainsFunc(a.Outcomes, names) || !a.Script.walk(func(step *Step) bool { return !names(step.Edits) })
}

// Editing returns the actions that make edits and go on.
func Editing(edits fs.Edits) *Actions {
	return (&Actions{Edits: edits, End: Next}).normalise()
}

// After returns the actions that make first's edits and then do all of a.
func (a *Actions) After(first fs.Edits) *Actions {
	joined := *a
	joined.Edits = first.Then(a.Edits)
	return joined.normalise()
}

func (a *Actions) normalise() *Actions {
	if a.End == Drop && !a.Notify && a.Commit == nil {
		a.Edits = nil
	}
	a.Edits, a.Script = NormaliseEdits(a.Edits), a.Script.normalise()

	a.Expired, a.Survives = nil, everything
	for i, e := range a.Edits {
		if e.Op == fs.Decrement {
			ttl := func(lo, hi uint64) fs.Match {
				return a.Edits[:i].Preimage(fs.Match{{{Field: fs.IPTTL, Set: fs.Range(fs.V(lo), fs.V(hi))}}})
			}
			a.Expired = merge(append(a.Expired, a.Survives.Intersect(ttl(0, 1))...))
			a.Survives = a.Survives.Intersect(ttl(2, 255))
		}
	}

	a.Outcomes, a.Written = []fs.Edits{a.Edits}, a.Edits.Written()
	alternatives := a.Copies
	if a.Choice != nil && a.End == Next {
		for _, o := range a.Choice.Options {
			alternatives = append(alternatives, a.Choice.Edits(o))
		}
	}
	if alternatives != nil {
		a.Outcomes = nil
		for _, more := range alternatives {
			a.Outcomes, a.Written = append(a.Outcomes, a.Edits.Then(more)), a.Written|more.Written()
		}
	}
	a.digest = a.hash()
	return a
}

var everything = fs.Everything()

// NormaliseEdits joins the assignments to each field and sorts them by field,
// with decrements last, as far as no other edit sees the difference.
func NormaliseEdits(edits fs.Edits) (out fs.Edits) {
	assigned := map[fs.Field]fs.Pattern{}
	var decrements fs.Edits
	flush := func() {
		for _, f := range slices.Sorted(maps.Keys(assigned)) {
			out = append(out, fs.SetBits(f, assigned[f]))
		}
		out, decrements = append(out, decrements...), nil
		clear(assigned)
	}
	for _, e := range edits {
		switch e.Op {
		case fs.Assign:
			if e.Dst.Field == fs.IPTTL && len(decrements) > 0 {
				flush()
			}
			before := assigned[e.Dst.Field]
			if !e.To.Mask.IsZero() {
				assigned[e.Dst.Field] = before.Overwrite(e.To)
			}
		case fs.Decrement:
			decrements = append(decrements, e)
		case fs.Copy:
			flush()
			out = append(out, e)
		}
	}
	flush()
	return out
}
