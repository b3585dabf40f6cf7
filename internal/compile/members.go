package compile

import (
	"hash/fnv"
	"math"
	mathbits "math/bits"
	"net/netip"
	"slices"
	"time"

	"github.com/flowpact/flowpact/internal/conflict"
	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
	"github.com/flowpact/flowpact/internal/ofconn/wire"
)

// A stage that names dynamic sets has the table before its own look the packet's addresses up, and note each answer in a bit of regMembers.
// So a member is one flow in tableMark however many rules name its set, and no change to those rules moves it.

const (
	// isLookup is in the regMark of a look-up and the cookie of a member that expires, where no serial has it. A member's flow answers with isMember.
	isLookup = 1 << 30
	isMember = 1 << 31

	// Egress needs the rest of regMembers for the saved mark.
	maxEgressLookups = 7
	maxLookups       = 31
)

// A Lookup asks whether one end of a packet is in a dynamic set.
type Lookup struct {
	Txn, Set    string
	Destination bool
}

func (l Lookup) key() uint64 {
	h := fnv.New32a()
	h.Write([]byte(l.Txn + "/" + l.Set))
	key := isLookup | uint64(h.Sum32())&(isLookup-2)
	if l.Destination {
		key++
	}
	return key
}

// Flow returns the flow of a member. The controller removes it when it expires; the timeout is for when no controller is there.
// That depends on when the flow is sent, so it is the cookie that shows a renewal.
func (l Lookup) Flow(member netip.Prefix, expires, now time.Time) wire.Flow {
	ip, size := versionOf(member.Addr().Is6()), member.Addr().BitLen()
	address := wire.Term{Field: ip.src, Value: wire.IP(member.Addr()), Mask: wire.Value(fs.Ones(member.Bits()).Shl(size - member.Bits()))}
	if l.Destination {
		address.Field = ip.dst
	}
	f := wire.Flow{
		Table: tableMark, Priority: 1, Cookie: cookieOf(l.Txn),
		Match: wire.NewMatch(ip.family, address, wire.Exact(regMark, wire.Uint(l.key()))), Actions: foundMember,
	}
	if expires.IsZero() {
		return f
	}
	f.Cookie |= isLookup | uint64(expires.Unix())&(isLookup-1)
	if seconds := max(expires.Sub(now), 0)/time.Second + 2; seconds <= math.MaxUint16 {
		f.HardTimeout = uint16(seconds)
	}
	return f
}

// SameMember reports whether two flows are those of one member, sent at different times.
func SameMember(a, b wire.Flow) bool {
	a.HardTimeout = b.HardTimeout
	return a == b && a.Cookie&isLookup != 0 && MayBeMember(a.Key())
}

var foundMember = load(regMark, isMember, isMember)

// MayBeMember reports whether a flow with some key could be that of a member.
func MayBeMember(key wire.FlowKey) bool {
	return key.Table == tableMark && wire.Lookup(key.Match.Terms(), regMark).Lo&isLookup != 0
}

// Lookups returns all that the program makes. Callers must not change them.
func (p *Program) Lookups() []Lookup { return p.lookups }

// firstTable returns the table at which a packet enters the stage.
func (s *stage) firstTable() uint8 {
	if s.lookups != 0 {
		return s.number - 1
	}
	return s.number
}

// memberBit returns where in regMembers the stage keeps the answer for one bit of [fs.Lookups].
func (s *stage) memberBit(lookup int) int {
	return (lang.MarkBits + mathbits.OnesCount64(s.lookups&(1<<lookup-1))) % maxLookups
}

// memberPattern moves a pattern on [fs.Lookups] to regMembers.
func (s *stage) memberPattern(p fs.Pattern) (moved fs.Pattern) {
	for rest := p.Mask.Lo; rest != 0; rest &= rest - 1 {
		from := mathbits.TrailingZeros64(rest)
		moved = moved.Overwrite(p.Moved(from, s.memberBit(from), 1))
	}
	return moved
}

// lookupsOf yields the look-ups of a stage, each with its bit of [fs.Lookups].
func (p *Program) lookupsOf(s *stage) func(yield func(int, Lookup) bool) {
	return func(yield func(int, Lookup) bool) {
		headers := p.chain.Transactions()
		txn := headers[slices.IndexFunc(headers, func(h *conflict.Header) bool { return h.Name == s.Txn })]
		for _, set := range txn.Declared.DynamicSets() {
			for _, destination := range []bool{false, true} {
				if bit := set.BitOf(destination, s.Egress); s.lookups>>bit&1 != 0 && !yield(bit, Lookup{s.Txn, set.Name, destination}) {
					return
				}
			}
		}
	}
}

// lookUpMembers adds the flow that leads into a stage which names dynamic sets.
func (l *flowList) lookUpMembers(p *Program, s *stage) {
	if s.lookups == 0 {
		return
	}
	actions := wire.Push(regMark, 0, 32)
	for bit, lookup := range p.lookupsOf(s) {
		actions += wire.Set(regMark, wire.Uint(lookup.key())) + wire.Resubmit(tableMark) + wire.Move(regMark, 31, regMembers, s.memberBit(bit), 1)
	}
	l.add(s.firstTable(), priorityMiss, actions+wire.Pop(regMark, 0, 32), s.number)
}

// gatherLookups brings up to date which look-ups each stage makes.
func (b *build) gatherLookups() error {
	looksUp := func(sl *slot) bool { return sl.Match.Fields().Has(fs.Lookups) }
	for _, s := range b.stages {
		if slices.ContainsFunc(s.added, looksUp) || slices.ContainsFunc(s.removed, looksUp) {
			s.lookups = 0
			s.slots.Ascend(func(sl *slot) bool {
				s.lookups |= lang.Lookups(sl.Match)
				return true
			})
		}
		if s.lookups == 0 {
			continue
		}
		if count := mathbits.OnesCount64(s.lookups); count > maxLookups || s.Egress && count > maxEgressLookups {
			return limitError(b.next.chain, s.firstEntry(),
				"a stage can test %d sources or destinations against dynamic sets, and in egress %d", maxLookups, maxEgressLookups)
		}
		for _, lookup := range b.next.lookupsOf(s.stage) {
			if at := slices.IndexFunc(b.next.lookups, func(l Lookup) bool { return l.key() == lookup.key() }); at < 0 {
				b.next.lookups = append(b.next.lookups, lookup)
			} else if other := b.next.lookups[at]; other != lookup {
				return limitError(b.next.chain, s.firstEntry(), "the switch cannot tell the set %s from %s/%s; rename one", lookup.Set, other.Txn, other.Set)
			}
		}
	}
	return nil
}
