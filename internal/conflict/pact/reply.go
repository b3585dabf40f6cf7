package pact

import (
	"slices"

	"github.com/flowpact/flowpact/internal/conflict/walk"
	"github.com/flowpact/flowpact/internal/conflict/wording"
	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
)

// replies looks for a delivered request whose reply does not get back. A reply is
// written as edits to its request, so that one path holds both and is solved at once.
func (s *search) replies(p walk.Path, request walk.Exit, server home) bool {
	reply := s.reply(p, request, server)
	if server.segment == nil {
		return s.returning(p, reply)
	}
	// A server sends straight to a client in its own subnet, and to its router for any other.
	onLink := reply.Preimage(where(s.dst, s.covering(server.segment.Addresses)))
	routed := reply.Then(fs.Edits{fs.SetTo(fs.EthDst, server.segment.MAC)})
	return s.returning(p.Demanding(walk.Demand{Avoid: onLink}), routed) ||
		s.w.Narrow(p, nil, onLink, func(p walk.Path) bool {
			if !s.w.Solve(p) {
				return s.w.Exhausted()
			}
			sent := s.w.Packet
			reply.Apply(&sent)
			return s.returning(p, reply.Then(fs.Edits{fs.SetTo(fs.EthDst, s.resolve(s.read(sent[s.dst]), server.port, server.segment))}))
		})
}

// reply returns the edits that make of a request, as it entered, its reply as that enters.
func (s *search) reply(p walk.Path, request walk.Exit, server home) fs.Edits {
	mac := server.mac
	if mac.IsZero() {
		mac = serverMAC
	}
	edits := slices.Concat(s.kept(), asConnectionHasIt(p, request),
		fs.Swap(s.src.Whole(), s.dst.Whole()), fs.Swap(fs.SrcPort.Whole(), fs.DstPort.Whole()), entering(server.port, lang.AnswerState),
		fs.Edits{
			fs.CopyOf(fs.EthDst.Whole(), fs.EthSrc.Whole()), fs.SetTo(fs.EthSrc, mac), fs.SetTo(fs.CtMark, fs.V(1<<lang.AdmittedBit)),
			fs.SetTo(fs.IPTTL, fs.V(usualTTL)), fs.SetTo(fs.TCPFlags, fs.V(tcpSYN|tcpACK)), fs.SetTo(fs.ICMPType, fs.V(echo[s.ipv6].reply)),
		})
	if server.segment != nil {
		edits = append(edits, fs.SetTo(fs.VlanTCI, tagOf(server.segment.VLAN)))
	}
	return edits
}

const usualTTL = 64

// kept returns the edits by which conntrack remembers a request.
func (s *search) kept() fs.Edits {
	return fs.Edits{
		fs.CopyOf(fs.CtSrc.Whole(), s.src.Whole()), fs.CopyOf(fs.CtDst.Whole(), s.dst.Whole()),
		fs.CopyOf(fs.CtSrcPort.Whole(), fs.SrcPort.Whole()), fs.CopyOf(fs.CtDstPort.Whole(), fs.DstPort.Whole()),
	}
}

// asConnectionHasIt returns a request's edits, up to its first translation if it has two: the second is undone as the reply enters.
func asConnectionHasIt(p walk.Path, request walk.Exit) fs.Edits {
	var first fs.Edits
	translations := 0
	for step := p.Steps; step != nil; step = step.Prev {
		does := step.Rule.Actions
		if c := does.Choice; c != nil && c.Kind != lang.Select {
			first = nil
			translations++
		}
		first = step.Made.Then(first)
	}
	if translations < 2 {
		return request.AllEdits
	}
	return first
}

// returning looks for a reply that does not leave by its client's port, from what the client called.
func (s *search) returning(p walk.Path, reply fs.Edits) bool {
	client, _ := p.Box.Get(fs.InPort).Single()
	return s.crossing(p, reply, 0, func(p walk.Path, e walk.Exit) bool {
		if !e.Forwarded {
			return s.breaks(p, wording.Undelivered, nil, reply)
		}
		return s.breaks(p.Demanding(walk.Demand{Avoid: s.leavingBy(e, client)}), wording.Misdelivered, e.Rule, reply) ||
			s.egress(p, e, client, func(p walk.Path, all fs.Edits, leaves bool) bool {
				if !leaves {
					return s.breaks(p, wording.Undelivered, nil, reply)
				}
				return s.breaks(p.Demanding(walk.Demand{Avoid: s.mirrored(all)}), wording.Untranslated, e.Rule, reply)
			})
	})
}

// mirrored returns the requests of which some edits make a packet with the addresses and ports exchanged.
func (s *search) mirrored(edits fs.Edits) fs.Match {
	pairs := [][2]fs.Field{{s.src, s.dst}, {s.dst, s.src}, {fs.SrcPort, fs.DstPort}, {fs.DstPort, fs.SrcPort}}
	// Edits copy or assign, so two packets with no value in common show which.
	var in, out [2]fs.Packet
	for i := range in {
		for n, pair := range pairs {
			in[i][pair[0]] = fs.V(uint64(1000*(i+1) + 100*n))
		}
		out[i] = in[i]
		edits.Apply(&out[i])
	}
	requests := fs.Everything()
	for _, pair := range pairs {
		switch sent, got := pair[0], pair[1]; {
		case out[0][got] == in[0][sent] && out[1][got] == in[1][sent]:
		case out[0][got] == out[1][got]:
			requests = requests.Intersect(where(sent, fs.Only(out[0][got])))
		default:
			return nil
		}
	}
	return requests
}
