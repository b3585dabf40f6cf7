package wire

import "fmt"

// Mod is a message that changes a flow or a group, and so can go in a bundle.
// It describes itself, for when the switch refuses it.
type Mod interface {
	Outgoing
	fmt.Stringer
}

// BundleOp is a step in the life of a bundle.
type BundleOp uint16

// The steps of a bundle.
const (
	BundleOpen    BundleOp = 0
	BundleCommit  BundleOp = 4
	BundleDiscard BundleOp = 6
)

// bundleFlags asks for all or nothing, in the order sent.
const bundleFlags = 1 | 2

// BundleControl opens, commits or discards a bundle.
type BundleControl struct {
	ID uint32
	Op BundleOp
}

func (m BundleControl) encode(b []byte, xid uint32) []byte {
	b = be.AppendUint32(appendExperimenterHeader(b, xid, experimenterONF, onfBundleControl), m.ID)
	return be.AppendUint16(be.AppendUint16(b, uint16(m.Op)), bundleFlags)
}

// BundleReply says that the BundleControl with the same fields succeeded.
type BundleReply BundleControl

func (d *decoder) bundleReply() BundleReply {
	reply := BundleReply{ID: d.uint32(), Op: BundleOp(d.uint16() - 1)}
	d.skip(2)
	return reply
}

// BundleAdd puts a change in an open bundle. The switch answers only to refuse,
// and would then still commit the rest.
type BundleAdd struct {
	ID  uint32
	Mod Mod
}

func (m BundleAdd) encode(b []byte, xid uint32) []byte {
	b = be.AppendUint32(appendExperimenterHeader(b, xid, experimenterONF, onfBundleAdd), m.ID)
	b = be.AppendUint16(appendZeros(b, 2), bundleFlags)
	return Append(b, xid, m.Mod)
}
