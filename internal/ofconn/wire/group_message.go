package wire

import "fmt"

const (
	groupAdd    = 0
	groupModify = 1
	groupDelete = 2

	groupTypeAll    = 0
	groupTypeSelect = 1
)

// AddGroup adds a group, which must not exist yet.
type AddGroup Group

// ModifyGroup replaces the buckets of a group, which must exist.
type ModifyGroup Group

// DeleteGroup deletes a group, if it exists, and every flow that uses it.
type DeleteGroup uint32

func (m AddGroup) String() string    { return "add group " + Group(m).String() }
func (m ModifyGroup) String() string { return "modify group " + Group(m).String() }
func (m DeleteGroup) String() string { return fmt.Sprint("delete group ", uint32(m)) }

func (m AddGroup) encode(b []byte, xid uint32) []byte {
	return Group(m).appendMod(b, xid, groupAdd)
}

func (m ModifyGroup) encode(b []byte, xid uint32) []byte {
	return Group(m).appendMod(b, xid, groupModify)
}

func (m DeleteGroup) encode(b []byte, xid uint32) []byte {
	return Group{ID: uint32(m)}.appendMod(b, xid, groupDelete)
}

func (g Group) appendMod(b []byte, xid uint32, command uint16) []byte {
	b = be.AppendUint16(appendHeader(b, typeGroupMod, xid), command)
	kind := byte(groupTypeSelect)
	if g.All {
		kind = groupTypeAll
	}
	b = be.AppendUint32(append(b, kind, 0), g.ID)
	for _, bucket := range g.Buckets {
		b = be.AppendUint16(b, uint16(bucketSize+len(bucket.Actions)))
		b = be.AppendUint16(b, bucket.Weight)
		watched := PortAny
		if bucket.WatchesController {
			watched = PortController
		}
		b = be.AppendUint32(b, watched)
		b = be.AppendUint32(b, anyGroup)
		b = append(appendZeros(b, 4), bucket.Actions...)
	}
	return b
}

// GroupsRequest asks for every group.
type GroupsRequest struct{}

func (GroupsRequest) encode(b []byte, xid uint32) []byte {
	return appendMultipartHeader(b, xid, multipartGroups)
}

// GroupsReply answers a GroupsRequest.
type GroupsReply struct {
	Part
	Groups []GroupDescription
}

// GroupDescription is a group as the switch holds it.
type GroupDescription struct {
	Group Group
	// Foreign says that the group is of another type than a [Group], or watches other ports or groups.
	Foreign bool
}

func (d *decoder) groupDescription() (desc GroupDescription) {
	r := d.record()
	kind := r.uint8()
	desc.Foreign, desc.Group.All = kind != groupTypeSelect && kind != groupTypeAll, kind == groupTypeAll
	r.skip(1)
	desc.Group.ID = r.uint32()
	for r.more() {
		bucket := r.record()
		weight, watchPort, watchGroup := bucket.uint16(), bucket.uint32(), bucket.uint32()
		bucket.skip(4)
		desc.Foreign = desc.Foreign || watchPort != PortAny && watchPort != PortController || watchGroup != anyGroup
		desc.Group.Buckets = append(desc.Group.Buckets, Bucket{weight, Actions(bucket.takeAll()), watchPort == PortController})
	}
	return desc
}
