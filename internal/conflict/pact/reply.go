package pact

import (
	"cmp"
	"slices"

	"github.com/flowpact/flowpact/internal/conflict/ruleset"
	"github.com/flowpact/flowpact/internal/conflict/trace"
	"github.com/flowpact/flowpact/internal/conflict/walk"
	"github.com/flowpact/flowpact/internal/conflict/wording"
	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
)

// replies looks for a delivered request whose reply does not get back. A reply is
// written as edits to its request, so that one path holds both and is solved at once.
func (s *search) replies(f walk.Flight, passes []pass, server home, failed failure) bool {
	last := passes[len(passes)-1]
	view := append(s.reply(last, server.port), fs.CopyOf(fs.EthDst.Whole(), fs.EthSrc.Whole()), fs.SetTo(fs.EthSrc, cmp.Or(server.mac, serverMAC)))
	send := func(p walk.Path, more ...fs.Edit) bool {
		p.InPort = server.port
		return s.returning(walk.Flight{Path: p, View: view.Then(more), Request: &last.Connection}, last.site, passes, failed)
	}
	if server.segment == nil {
		return send(f.Path)
	}
	// A server sends straight to a client in its own subnet, and to its router for any other.
	view = append(view, fs.SetTo(fs.VlanTCI, tagOf(server.segment.VLAN)))
	onLink := view.Preimage(where(s.dst, s.covering(server.segment.Addresses)))
	return send(f.Demanding(walk.Demand{Avoid: onLink}), fs.SetTo(fs.EthDst, server.segment.MAC)) ||
		s.w.Narrow(f.Path, nil, onLink, func(p walk.Path) bool {
			sent, found := s.sample(p, view)
			return found && send(p, fs.SetTo(fs.EthDst, last.site.resolve(s.read(sent[s.dst]), server.port, server.segment))) || s.w.Exhausted()
		})
}

// sample returns what some edits make of one packet of a path.
func (s *search) sample(p walk.Path, view fs.Edits) (packet fs.Packet, found bool) {
	if found = s.w.Feasible(p); found {
		packet = s.w.Packet
		view.Apply(&packet)
	}
	return packet, found
}

// reply returns the edits that make of a request its reply, as that enters the chain of one of its passes by a port.
// Of two translations, the second is undone by then.
func (s *search) reply(of pass, port fs.Value) fs.Edits {
	request := of.left
	if of.Translations > 1 {
		request = of.Translated
	}
	kept := fs.Edits{
		fs.CopyOf(fs.CtSrc.Whole(), s.src.Whole()), fs.CopyOf(fs.CtDst.Whole(), s.dst.Whole()),
		fs.CopyOf(fs.CtSrcPort.Whole(), fs.SrcPort.Whole()), fs.CopyOf(fs.CtDstPort.Whole(), fs.DstPort.Whole()),
	}
	return slices.Concat(of.entered, kept, request[len(of.entered):],
		fs.Swap(s.src.Whole(), s.dst.Whole()), fs.Swap(fs.SrcPort.Whole(), fs.DstPort.Whole()), fs.Clear(ruleset.PipelineFields|tunnelFields),
		fs.Edits{
			fs.SetTo(fs.InPort, port), fs.SetTo(fs.CtState, fs.V(lang.AnswerState)), fs.SetTo(fs.CtMark, fs.V(1<<lang.AdmittedBit)),
			fs.SetTo(fs.IPTTL, fs.IPTTL.Usual()), fs.SetTo(fs.TCPFlags, fs.V(trace.SYNACK)), fs.SetTo(fs.ICMPType, fs.V(trace.Echo[s.ipv6].Reply)),
		})
}

const (
	tunnelFields fs.Fields = 1<<fs.TunID | 1<<fs.TunSrc | 1<<fs.TunDst
	// frameFields are those of a reply that do not follow from its connection. All packets of a path have the same.
	frameFields = tunnelFields | 1<<fs.EthSrc | 1<<fs.EthDst | 1<<fs.VlanTCI | 1<<fs.IPTTL
)

// returning looks for a reply that does not leave by its client's port, from what the client called.
// passes are those of the request that it has yet to get through, and the last is the one that it is in or on its way to.
func (s *search) returning(f walk.Flight, at *Site, passes []pass, failed failure) bool {
	client, _ := f.Box.Get(fs.InPort).Single()
	s.why = wording.Broken{How: wording.Undelivered, IsReply: true}
	return s.cross(f, at, failed, func(f walk.Flight, e walk.Exit, failed failure) bool {
		lost := s.because(wording.Undelivered, ruleset.Ref{}, true, failed)
		if !e.Forwarded {
			return lost(f.Path)
		}
		by, left := at.sw.Ref(e.Rule), passes
		if f.Request != nil {
			left = passes[:len(passes)-1]
		}
		elsewhere, untranslated := s.because(wording.Misdelivered, by, true, failed), s.because(wording.Untranslated, by, true, failed)
		sent := func(f walk.Flight) bool {
			if c, goesOn := at.beyond(f.View); goesOn && len(left) > 0 {
				return s.recall(f, c, at.of[c.To], left, failed, untranslated)
			} else if len(left) > 0 {
				return elsewhere(f.Path)
			}
			return untranslated(f.Demanding(walk.Demand{Avoid: s.mirrored(f.View, nil)}))
		}
		if _, goesOn := at.beyond(e.AllEdits); goesOn && e.End == lang.Output && len(left) > 0 {
			return s.egress(f, e, at, nil, lost, sent)
		}
		port := cmp.Or(passes[len(passes)-1].inPort, client)
		there := at.leavingBy(f, e, port)
		return elsewhere(f.Demanding(walk.Demand{Avoid: there})) || s.w.Narrow(f.Path, nil, there, func(p walk.Path) bool {
			f := f
			f.Path = p
			return s.egress(f, e, at, at.backTo(e, port, client, passes[0].site), lost, sent)
		})
	})
}

// backTo returns the edits that address a reply to the port that its request came in by, if its exit has not.
// Through a tunnel they are those for the client's port on its own site.
func (n *Site) backTo(e walk.Exit, port, client fs.Value, home *Site) fs.Edits {
	if e.End == lang.Output {
		return nil
	}
	out := toPort(port)
	for _, segment := range n.segments {
		for _, remote := range segment.Remote {
			if c, goesOn := n.beyond(remote); goesOn && port == n.sw.Tunnel.Port && c.To == home.sw && home.outputs(slices.Concat(remote, c.Entry), client) {
				out = remote
			}
		}
	}
	if resolves(e) {
		return out.Then(fs.Edits{fs.SetTo(fs.EthDst, clientMAC)})
	}
	return out
}

// outputs reports whether a usual packet that enters with some edits leaves by a port.
func (n *Site) outputs(entry fs.Edits, port fs.Value) bool {
	p := request(nil)
	entry.Apply(&p)
	return slices.ContainsFunc(new(trial).follow(n.arrival(p)), func(path trace.Path) bool { return path.End == string(lang.Output) && path.Last[fs.OutPort] == port })
}

// recall takes a reply into the next chain, where conntrack knows it if its request has been there and it mirrors that.
func (s *search) recall(f walk.Flight, c trace.Crossing, at *Site, passes []pass, failed, untranslated failure) bool {
	next := entering(f, c, unknown)
	for i, known := range slices.Backward(passes) {
		if known.site != at {
			continue
		}
		mirrored := s.mirrored(f.View, known.left)
		return untranslated(f.Demanding(walk.Demand{Avoid: mirrored})) || s.w.Narrow(next.Path, nil, mirrored, func(p walk.Path) bool {
			frame, found := s.sample(p, next.View)
			view := s.reply(known, c.InPort)
			for field := range frameFields.All() {
				view = append(view, fs.SetTo(field, frame[field]))
			}
			return found && s.returning(walk.Flight{Path: p, View: view, Request: &known.Connection}, at, passes[:i+1], failed) || s.w.Exhausted()
		})
	}
	return !s.w.Spend(strangeHop) || s.returning(next, at, passes, failed)
}

// strangeHop is the work that a reply is charged for a chain which its request has not crossed, so that a loop of those ends.
const strangeHop = 1000

// mirrored returns the entering packets of which the edits of a reply make the addresses and ports that those of a request do, exchanged.
func (s *search) mirrored(reply, request fs.Edits) fs.Match {
	pairs := [][2]fs.Field{{s.src, s.dst}, {s.dst, s.src}, {fs.SrcPort, fs.DstPort}, {fs.DstPort, fs.SrcPort}}
	// Edits copy or assign, so two packets with no value in common show which.
	var sent, got [2]fs.Packet
	for i := range sent {
		for n, pair := range pairs {
			sent[i][pair[0]] = fs.V(uint64(1000*(i+1) + 100*n))
		}
		got[i] = sent[i]
		request.Apply(&sent[i])
		reply.Apply(&got[i])
	}
	packets := fs.Everything()
	for _, pair := range pairs {
		switch there, back := pair[0], pair[1]; {
		case got[0][back] == sent[0][there] && got[1][back] == sent[1][there]:
		case got[0][back] == got[1][back]:
			packets = packets.Intersect(request.Preimage(where(there, fs.Only(got[0][back]))))
		case sent[0][there] == sent[1][there]:
			packets = packets.Intersect(reply.Preimage(where(back, fs.Only(sent[0][there]))))
		default:
			return nil
		}
	}
	return packets
}
