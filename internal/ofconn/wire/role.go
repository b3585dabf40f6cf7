package wire

// Role is a controller's standing with a switch. The switch refuses a slave's
// changes and packets, and making one master makes the last a slave.
type Role uint32

// The roles. A connection starts as RoleEqual, and RoleUnchanged only asks.
const (
	RoleUnchanged Role = iota
	RoleEqual
	RoleMaster
	RoleSlave
)

// RoleRequest asks for a role. The switch answers [ErrStale] if it has seen a later generation.
type RoleRequest struct {
	Role       Role
	Generation uint64
}

func (m RoleRequest) encode(b []byte, xid uint32) []byte {
	b = be.AppendUint32(appendHeader(b, typeRoleRequest, xid), uint32(m.Role))
	return be.AppendUint64(appendZeros(b, 4), m.Generation)
}

// RoleReply gives the connection's role, and the latest generation that the switch has seen.
type RoleReply RoleRequest

// RoleStatus tells that another controller has changed this one's role.
type RoleStatus RoleRequest

func (d *decoder) role() RoleRequest {
	role := Role(d.uint32())
	d.skip(4)
	return RoleRequest{role, d.uint64()}
}

func (RoleReply) incoming()  {}
func (RoleStatus) incoming() {}
