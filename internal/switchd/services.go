package switchd

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"time"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"

	"github.com/flowpact/flowpact/internal/lang"
	"github.com/flowpact/flowpact/internal/ofconn/wire"
	"github.com/flowpact/flowpact/module"
)

var errStopped = errors.New("the transaction has changed, or the switch has gone")

// Learn implements [module.Switch].
func (r *reactor) Learn(rule module.Learnt) error {
	if r.life.Err() != nil {
		return errStopped
	}
	v := r.datapath.view.Load()
	learnt, err := v.chain.Learn(v.binding, r.txn, rule)
	if err != nil {
		return err
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	// Forgotten rules take room too, until the switch has been told.
	if r.keys[rule.Key] == nil && (len(r.keys) >= module.MaxLearnt || len(r.pending) >= 2*module.MaxLearnt) {
		return fmt.Errorf("learn %s: the limit is %d learnt rules", rule.Key, module.MaxLearnt)
	}
	r.keys[rule.Key], r.pending[rule.Key] = r.generation, &learntSpec{learnt, rule.Memo, versionOf(r.generation.entry)}
	delete(r.expired, rule.Key)
	r.datapath.learntChanged.raise()
	return nil
}

// Forget implements [module.Switch].
func (r *reactor) Forget(key string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.expired, key)
	if r.keys[key] != nil {
		delete(r.keys, key)
		r.pending[key] = nil
		r.datapath.learntChanged.raise()
	}
}

// Send implements [module.Switch].
func (r *reactor) Send(port string, frame []byte) error { return r.sendOut(port, "", frame) }

// SendTracked implements [module.Switch].
func (r *reactor) SendTracked(port string, frame []byte) error {
	v := r.datapath.view.Load()
	return r.sendOut(port, v.chain.Program.Admit(v.binding, port), frame)
}

// SendTunnel implements [module.Switch].
func (r *reactor) SendTunnel(port string, tunnelID uint32, to netip.Addr, frame []byte) error {
	edits, err := tunnelTo(tunnelID, to)
	if err != nil {
		return err
	}
	return r.sendOut(port, edits, frame)
}

func tunnelTo(tunnelID uint32, to netip.Addr) (wire.Actions, error) {
	if !to.Is4() {
		return "", fmt.Errorf("the end of a tunnel must be an IPv4 address, not %v", to)
	}
	return wire.Set(wire.TunID, wire.Uint(uint64(tunnelID))) + wire.Set(wire.TunDst, wire.IP(to)), nil
}

// Forward implements [module.Switch].
func (r *reactor) Forward(p module.Packet, port string, tunnelID uint32, to netip.Addr) (err error) {
	if module.PortName(port) == module.Loop {
		return r.Reenter(tunnelID, p.Frame)
	}
	var edits wire.Actions
	if to.IsValid() {
		if edits, err = tunnelTo(tunnelID, to); err != nil {
			return err
		}
	}
	v := r.datapath.view.Load()
	if v.chain.Program.NeedsJoining(p.Connection) {
		r.mu.Lock()
		whole, complete := r.fragments.Add(p.Frame)
		r.mu.Unlock()
		if p.Frame = whole; !complete {
			return nil
		}
	}
	isIP := gopacket.NewPacket(p.Frame, layers.LayerTypeEthernet, gopacket.DecodeOptions{Lazy: true, NoCopy: true}).NetworkLayer() != nil
	output, present := v.chain.Program.Forward(v.binding, p.InPort, port, p.Connection, tunnelID, isIP)
	if !present {
		return fmt.Errorf("the switch has no port %q", port)
	}
	return r.send(edits+output, p.Frame)
}

// Reenter implements [module.Switch].
func (r *reactor) Reenter(tunnelID uint32, frame []byte) error {
	return r.send(r.datapath.view.Load().chain.Program.Reenter(tunnelID), frame)
}

func (r *reactor) sendOut(port string, edits wire.Actions, frame []byte) error {
	output, err := r.datapath.Output(port)
	if err != nil {
		return err
	}
	return r.send(edits+output, frame)
}

func (r *reactor) send(actions wire.Actions, frame []byte) error {
	if r.life.Err() != nil {
		return errStopped
	}
	return r.datapath.packetOut(r.life, wire.PacketOut{Actions: actions, Packet: frame})
}

// Disconnect implements [module.Switch].
func (r *reactor) Disconnect(zone string, address netip.Addr) error {
	first, known := r.datapath.view.Load().chain.Zones[lang.Name(lang.NamedZone(zone).Name)]
	if zone == "" {
		first = r.datapath.zone
	} else if !known {
		return fmt.Errorf("the switch has no zone %q", zone)
	}
	return r.datapath.sw.FlushAddress(r.life, address, first, first+1)
}

// After implements [module.Switch].
func (r *reactor) After(wait time.Duration, call func()) (cancel func()) {
	r.mu.Lock()
	wanted, cancel := context.WithCancel(r.generation.life)
	r.mu.Unlock()
	timer := time.AfterFunc(wait, func() {
		select {
		case r.calls <- func() {
			defer cancel()
			if wanted.Err() == nil {
				call()
			}
		}:
		case <-wanted.Done():
		}
	})
	context.AfterFunc(wanted, func() { timer.Stop() })
	return cancel
}

// Live implements [module.Switch].
func (r *reactor) Live() module.Live { return r.datapath.config.Live(r.life, r.txn) }

// Context implements [module.Switch].
func (r *reactor) Context() context.Context { return r.life }

// Log implements [module.Switch].
func (r *reactor) Log() *slog.Logger { return r.log }
