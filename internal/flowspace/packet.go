package flowspace

// A Packet has one value for each field.
type Packet [NumFields]Value

// usual is the packet that a search tries first, so that witnesses look ordinary.
// It comes in by a port that, most likely, no rule names.
var usual = Packet{InPort: PortValue("other"), EthType: V(EthIP4), IPTTL: V(64), CtState: V(CtTrk | CtNew)}

// Usual returns the value that the field has in a packet that says nothing of it.
func (f Field) Usual() Value { return usual[f] }

// otherPort stands for a port that no rule names, where the usual one will not do.
var otherPort = PortValue("another")

// pick chooses the value of s that a reader would find least surprising.
func (f Field) pick(s Set) Value {
	switch {
	case s.lo == s.hi:
		return s.lo
	case s.Has(usual[f]):
		return usual[f]
	case f <= OutPort && s.Has(otherPort):
		return otherPort
	}
	return s.lo
}

// A Witness is a packet, packed to a few bytes for keeping. The empty Witness
// is no packet.
type Witness string

// Pack returns p as a Witness.
func (p *Packet) Pack() Witness {
	packed := append(make([]byte, 0, 64), 0)
	for f := range Field(NumFields) {
		if !p[f].Xor(usual[f]).IsZero() {
			b := p[f].Bytes()
			packed = append(append(packed, byte(f)), b[16-f.bytes():]...)
		}
	}
	return Witness(packed)
}

// Packet unpacks w.
func (w Witness) Packet() Packet {
	p := usual
	for rest := w[1:]; rest != ""; {
		f := Field(rest[0])
		p[f] = FromBytes([]byte(rest[1 : 1+f.bytes()]))
		rest = rest[1+f.bytes():]
	}
	return p
}

func (f Field) bytes() int { return (widths[f] + 7) / 8 }

// Box returns the box that holds just p.
func (p *Packet) Box() Box {
	b := make(Box, NumFields)
	for f := range Field(NumFields) {
		b[f] = Term{f, Only(p[f])}
	}
	return b
}

// impossible holds the combinations of values that no packet has: a later
// fragment has no transport header, and in IPv6 no protocol but "fragment".
var impossible = func() (m Match) {
	later := Box{{IPFrag, Of(FragAny | FragLater)}}
	for _, f := range []Field{SrcPort, DstPort, TCPFlags, ICMPType, ICMPCode} {
		m = append(m, later.Set(f, Range(V(1), Ones(f.Width()))))
	}
	notFragment := IPProto.Domain().Minus(Of(ProtoFragment))[0]
	return append(m, later.Set(EthType, Of(EthIP6)).Set(IPProto, notFragment))
}()

// Possible returns the part of b that a packet can be in, as far as b itself
// asks for later fragments: their transport fields read as zero in a switch.
func (b Box) Possible() (Box, bool) {
	if frag, _ := b.Get(IPFrag).Single(); frag != V(FragAny|FragLater) {
		return b, true
	}
	for _, f := range []Field{SrcPort, DstPort, TCPFlags, ICMPType, ICMPCode} {
		if !b.Get(f).Has(Value{}) {
			return nil, false
		}
		b = b.Free(FieldsOf(f))
	}
	return b, true
}
