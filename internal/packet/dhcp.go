package packet

import (
	"bytes"
	"net/netip"
	"slices"
)

// The layout of a DHCP message, RFC 2131.
const (
	bootRequest = 1
	bootReply   = 2

	flagsAt      = 10
	clientAt     = 12 // ciaddr
	offeredAt    = 16 // yiaddr
	nextServerAt = 20 // siaddr
	namesAt      = 44 // sname and file
	cookieAt     = 236
	optionsAt    = 240
	leastMessage = 300 // some clients ignore a shorter one

	flagBroadcast = 0x80
	cookie        = "\x63\x82\x53\x63"
)

// Message types.
const (
	dhcpDiscover = 1
	dhcpOffer    = 2
	dhcpRequest  = 3
	dhcpAck      = 5
	dhcpNak      = 6
	dhcpInform   = 8
)

// The options that have a meaning here.
const (
	codePad         = 0
	codeRequested   = 50
	codeLease       = 51
	codeMessageType = 53
	codeServer      = 54
	codeRenew       = 58
	codeRebind      = 59
	codeClientID    = 61
	codeBootFile    = 67
	codeEtherboot   = 175
	codeNextServer  = 253 // never sent as an option
	codeOtherBoot   = 254 // likewise
	codeEnd         = 255
)

type option struct {
	code  uint8
	value []byte
}

type optionList []option

func readOptions(b []byte) (list optionList, ok bool) {
	for len(b) > 0 && b[0] != codeEnd {
		if b[0] == codePad {
			b = b[1:]
			continue
		}
		if len(b) < 2 || len(b) < 2+int(b[1]) {
			return nil, false
		}
		end := 2 + int(b[1])
		list, b = append(list, option{b[0], b[2:end]}), b[end:]
	}
	return list, true
}

// only returns the options with a code. There are several if a long value is split (RFC 3396).
func (l optionList) only(code uint8) optionList {
	return slices.DeleteFunc(slices.Clone(l), func(o option) bool { return o.code != code })
}

// get returns nil for an option that is not there.
func (l optionList) get(code uint8) []byte {
	if i := slices.IndexFunc(l, func(o option) bool { return o.code == code }); i >= 0 {
		return l[i].value
	}
	return nil
}

// DHCP turns a client's message into the answer of a server that has the
// address offer for it. The options are results of [DHCPOption], joined.
//
// Of the headers only the IP destination changes, to where the client listens.
// It reports false for anything but a discover, an inform, or a request that
// does not choose another server.
func DHCP(frame []byte, offer netip.Addr, options []byte) ([]byte, bool) {
	p, ok := parse(frame)
	if !ok || !p.src.Is4() || !offer.Is4() || p.proto != protoUDP || p.fragment || len(p.payload) < udpSize+optionsAt {
		return nil, false
	}
	in := p.payload[udpSize:]
	asked, askedOK := readOptions(in[optionsAt:])
	given, givenOK := readOptions(options)
	if in[0] != bootRequest || string(in[cookieAt:optionsAt]) != cookie || !askedOK || !givenOK {
		return nil, false
	}
	client := netip.AddrFrom4([4]byte(in[clientAt:]))
	kind, ok := replyType(asked, given, client, offer)
	if !ok {
		return nil, false
	}
	informs := asked.get(codeMessageType)[0] == dhcpInform

	out := make([]byte, optionsAt, leastMessage)
	copy(out, in[:namesAt])
	copy(out[cookieAt:], cookie)
	clear(out[offeredAt : nextServerAt+4])
	out[0] = bootReply
	p.dst = offer
	switch {
	case kind == dhcpNak:
		clear(out[clientAt:offeredAt])
		given = given.only(codeServer)
	case informs:
		given = slices.DeleteFunc(given, func(o option) bool {
			return o.code == codeLease || o.code == codeRenew || o.code == codeRebind
		})
		if !client.IsUnspecified() {
			p.dst = client
		}
	default:
		copy(out[offeredAt:], offer.AsSlice())
	}
	if kind == dhcpNak || in[flagsAt]&flagBroadcast != 0 {
		p.dst = netip.AddrFrom4([4]byte{255, 255, 255, 255})
	}
	copy(out[nextServerAt:nextServerAt+4], given.get(codeNextServer))

	// Every kind of answer returns the client's identifier unaltered (RFC 6842).
	given = append(given, asked.only(codeClientID)...)

	out = append(out, codeMessageType, 1, kind)
	out = append(given.appendTo(out, asked.get(codeEtherboot) != nil), codeEnd)
	out = append(out, make([]byte, max(0, leastMessage-len(out)))...)
	udp := be.AppendUint16(slices.Clone(p.payload[:4]), uint16(udpSize+len(out)))
	return p.carrying(protoUDP, p.ttl, slices.Concat(udp, []byte{0, 0}, out)), true
}

func replyType(asked, given optionList, client, offer netip.Addr) (kind uint8, ok bool) {
	switch string(asked.get(codeMessageType)) {
	case string(rune(dhcpDiscover)):
		return dhcpOffer, true
	case string(rune(dhcpInform)):
		return dhcpAck, true
	case string(rune(dhcpRequest)):
		if chosen, us := asked.get(codeServer), given.get(codeServer); chosen != nil && us != nil && !bytes.Equal(chosen, us) {
			return 0, false
		}
		if requested, named := netip.AddrFromSlice(asked.get(codeRequested)); named {
			client = requested
		}
		if client != offer {
			return dhcpNak, true
		}
		return dhcpAck, true
	}
	return 0, false
}

// appendTo writes the options. A client that is not iPXE yet is given the other
// boot file, if there is one, which is how iPXE gets loaded.
func (l optionList) appendTo(b []byte, isIPXE bool) []byte {
	bootFile := uint8(codeBootFile)
	if !isIPXE && l.get(codeOtherBoot) != nil {
		bootFile = codeOtherBoot
	}
	for _, o := range l {
		switch o.code {
		case bootFile:
			o.code = codeBootFile
		case codeBootFile, codeOtherBoot, codeNextServer:
			continue
		}
		b = append(append(b, o.code, uint8(len(o.value))), o.value...)
	}
	return b
}
