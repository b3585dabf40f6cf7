package wire

import (
	"fmt"
	"strings"
)

const (
	nxBundle     = 12
	nxBundleLoad = 13
)

// The algorithms of Nicira's "bundle" action, which has nothing to do with a bundle of messages.
const (
	pickFirstLive = 0
	pickByHash    = 1

	hashEthSrc      = 0
	hashSymmetricL4 = 1
)

// OutputFirstLive sends the packet out of the first of some ports that has a link.
func OutputFirstLive(ports []uint32) Actions {
	return pickPort(nxBundle, pickFirstLive, hashEthSrc, 0, ports)
}

// OutputHashed sends the packet out of one of those that have a link, by a hash of its connection.
func OutputHashed(ports []uint32) Actions {
	return pickPort(nxBundle, pickByHash, hashSymmetricL4, 0, ports)
}

// LoadFirstLive writes the 16-bit number of the port that [OutputFirstLive] would use into a field.
func LoadFirstLive(field Field, ports []uint32) Actions {
	return pickPort(nxBundleLoad, pickFirstLive, hashEthSrc, field, ports)
}

func pickPort(subtype, algorithm, hash uint16, into Field, ports []uint32) Actions {
	b := be.AppendUint16(new(actionRoom).nicira(subtype), algorithm)
	b = appendZeros(be.AppendUint16(b, hash), 2) // the basis of the hash
	b = be.AppendUint16(be.AppendUint32(b, InPort16.nxHeader()), uint16(len(ports)))
	if subtype == nxBundleLoad {
		b = be.AppendUint32(be.AppendUint16(b, bitRange(0, 16)), into.nxHeader())
	} else {
		b = appendZeros(b, 6)
	}
	b = appendZeros(b, 4)
	for _, port := range ports {
		b = be.AppendUint16(b, uint16(port))
	}
	return finishAction(b)
}

func pickPortText(subtype uint16, d *decoder) string {
	algorithm, hash, basis := d.uint16(), d.uint16(), d.uint16()
	d.skip(4)
	count, name, into := d.uint16(), "bundle", ""
	if algorithm > pickByHash || hash > hashSymmetricL4 {
		return ""
	}
	if subtype == nxBundleLoad {
		offset, bits := splitBitRange(d.uint16())
		name, into = "bundle_load", sliceText(d.field(), offset, bits)+","
	} else {
		d.skip(6)
	}
	d.skip(4)
	var members []string
	for len(members) < int(count) && d.more() {
		members = append(members, portText(widenPort(d.uint16())))
	}
	return fmt.Sprintf("%s(%s,%d,%s,ofport,%smembers:%s)", name, [...]string{"eth_src", "symmetric_l4"}[hash], basis,
		[...]string{"active_backup", "hrw"}[algorithm], into, strings.Join(members, ","))
}
