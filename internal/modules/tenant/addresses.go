package tenant

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/flowpact/flowpact/internal/modules/network"
	"github.com/flowpact/flowpact/module"
	"github.com/flowpact/flowpact/module/topology"
)

// A block is the addresses of one network that share a memo on the switch.
type block struct {
	network string
	ipv6    bool
	number  uint32
}

const blockFormat = "addresses %t %d %s"

func (b block) key() string { return fmt.Sprintf(blockFormat, b.ipv6, b.number, b.network) }

// blockOf keeps a memo small: it has 1,024 IPv4 addresses, or a sixteenth of those of IPv6, which are sparse.
func blockOf(network string, address netip.Addr) block {
	bytes := address.As16()
	if address.Is6() {
		return block{network, true, uint32(bytes[15] & 0xf)}
	}
	return block{network, false, binary.BigEndian.Uint32(bytes[12:]) >> 10}
}

// ownerSize is that of the checksum of a port's id, which follows each address in a memo.
const ownerSize = 4

// entries returns those of a memo.
func (b block) entries(memo string) [][]byte {
	size := 4 + ownerSize
	if b.ipv6 {
		size = 16 + ownerSize
	}
	return slices.Collect(slices.Chunk([]byte(memo)[:len(memo)/size*size], size))
}

// An addressReactor ends the connections of an address that a port has given up, so that the next port to get it inherits none.
// The switch keeps in memos who had each address. So this also works for one that was away, and after a restart.
type addressReactor struct {
	module.Ignore
	sw    module.Switch
	layer *network.Layer
	// held are the memos that the switch has.
	held map[block]string
}

// watchAddresses makes an [addressReactor] t's reactor.
func watchAddresses(t *module.Transaction, ports []topology.Port, layer *network.Layer) *module.Transaction {
	memos, zones := map[block][]byte{}, map[string][]string{}
	for i := range ports {
		port := &ports[i]
		if _, known := zones[port.Network]; !known {
			zones[port.Network] = layer.ZonesOf(port.Network)
		}
		for _, address := range port.Addresses {
			if b := blockOf(port.Network, address); zones[port.Network] != nil {
				memos[b] = binary.BigEndian.AppendUint32(append(memos[b], address.AsSlice()...), crc32.ChecksumIEEE([]byte(port.ID)))
			}
		}
	}
	fingerprint := sha256.New()
	for _, b := range slices.SortedFunc(maps.Keys(memos), func(a, b block) int { return strings.Compare(a.key(), b.key()) }) {
		_, _ = fmt.Fprintln(fingerprint, b.key(), zones[b.network], string(memos[b])) // Writing to a hash cannot fail.
	}
	t.ReactKey = string(fingerprint.Sum(nil))
	t.React = func(sw module.Switch) module.Reactor {
		r := &addressReactor{sw: sw, layer: layer, held: map[block]string{}}
		sw.After(0, func() { r.follow(memos) }) // By then it has inherited or recovered what the switch holds.
		return r
	}
	return t
}

// Inherit implements [module.Heir].
func (r *addressReactor) Inherit(previous module.Reactor) {
	if before, ours := previous.(*addressReactor); ours {
		r.held = before.held
	}
}

// Recover implements [module.Recoverer].
func (r *addressReactor) Recover(memos []module.Learnt) {
	for _, memo := range memos {
		var b block
		if _, err := fmt.Sscanf(memo.Key, blockFormat, &b.ipv6, &b.number, &b.network); err == nil {
			r.held[b] = memo.Memo
		}
	}
}

// follow brings the switch's memos up to date. Each changes only once the connections that it outdates have ended.
func (r *addressReactor) follow(wanted map[block][]byte) {
	for b, memo := range wanted {
		if r.held[b] == string(memo) || !r.release(b, string(memo)) {
			continue
		}
		if err := r.sw.Learn(module.Learnt{Key: b.key(), Memo: string(memo)}); err != nil {
			r.sw.Log().Warn("cannot note the addresses of ports", "error", err)
		}
		r.held[b] = string(memo)
	}
	for b := range r.held {
		if wanted[b] == nil && r.release(b, "") {
			r.sw.Forget(b.key())
			delete(r.held, b)
		}
	}
}

// release ends the connections of the addresses of a block that a new memo gives to another port or to none, and reports whether it could.
func (r *addressReactor) release(b block, memo string) bool {
	kept := map[string]bool{}
	for _, entry := range b.entries(memo) {
		kept[string(entry)] = true
	}
	for _, entry := range b.entries(r.held[b]) {
		if kept[string(entry)] {
			continue
		}
		address, _ := netip.AddrFromSlice(entry[:len(entry)-ownerSize])
		for _, zone := range r.layer.ZonesOf(b.network) {
			if err := r.sw.Disconnect(zone, address); err != nil {
				r.sw.Log().Warn("cannot end old connections", "address", address, "error", err)
				return false
			}
		}
	}
	return true
}
