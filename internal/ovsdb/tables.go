package ovsdb

import (
	"encoding/json"
	"maps"
	"reflect"
)

// A Table is the name of one. ovs-vswitchd.conf.db(5) describes them all.
type Table string

// The tables that are followed.
const (
	TableRoot       Table = "Open_vSwitch"
	TableBridge     Table = "Bridge"
	TablePort       Table = "Port"
	TableInterface  Table = "Interface"
	TableController Table = "Controller"
	TableManager    Table = "Manager"
)

// Tables holds the columns that flowpact reads. A field that is added to a row is followed too.
type Tables struct {
	Root        Rows[Root]      `json:"Open_vSwitch"`
	Bridges     Rows[Bridge]    `json:"Bridge"`
	Ports       Rows[Port]      `json:"Port"`
	Interfaces  Rows[Interface] `json:"Interface"`
	Controllers Rows[Remote]    `json:"Controller"`
	Managers    Rows[Remote]    `json:"Manager"`
}

// Root is the one row that describes the whole switch.
type Root struct {
	Version Set[string] `json:"ovs_version"`
}

// A Bridge is an OpenFlow switch.
type Bridge struct {
	Name         string      `json:"name"`
	DatapathID   Set[string] `json:"datapath_id"`
	DatapathType string      `json:"datapath_type"`
	Ports        Set[UUID]   `json:"ports"`
	Controllers  Set[UUID]   `json:"controller"`
	Protocols    Set[string] `json:"protocols"`
	FailMode     Set[string] `json:"fail_mode"`
	OtherConfig  Map         `json:"other_config"`
	ExternalIDs  Map         `json:"external_ids"`
}

// A Port has one interface, or is a bond of several.
type Port struct {
	Name       string      `json:"name"`
	Interfaces Set[UUID]   `json:"interfaces"`
	BondMode   Set[string] `json:"bond_mode"`
	VLANMode   Set[string] `json:"vlan_mode"`
	Tag        Set[uint16] `json:"tag"`
	Trunks     Set[uint16] `json:"trunks"`
	// ActiveMember is the MAC address of a bond's active member.
	ActiveMember Set[string] `json:"bond_active_slave"`
}

// An Interface is what OpenFlow calls a port.
type Interface struct {
	Name string `json:"name"`
	Type string `json:"type"`
	// Number is empty until the switch has made the interface, and -1 if it could not.
	Number      Set[int]    `json:"ofport"`
	MAC         Set[string] `json:"mac_in_use"`
	LACPCurrent Set[bool]   `json:"lacp_current"`
	Options     Map         `json:"options"`
	ExternalIDs Map         `json:"external_ids"`
}

// A Remote is a controller of a bridge, or a manager of the database.
type Remote struct {
	Target         string      `json:"target"`
	ConnectionMode Set[string] `json:"connection_mode"`
}

// Rows are those of one table.
type Rows[Row any] map[UUID]Row

// UnmarshalJSON applies an update of a monitor. It replaces the map, so that
// copies of the [Tables] stay as they were.
func (r *Rows[Row]) UnmarshalJSON(text []byte) error {
	var updates map[string]struct{ New *Row }
	if err := json.Unmarshal(text, &updates); err != nil {
		return err
	}
	next := Rows[Row]{}
	maps.Copy(next, *r)
	for id, update := range updates {
		if update.New == nil {
			delete(next, UUID(id))
		} else {
			next[UUID(id)] = *update.New
		}
	}
	*r = next
	return nil
}

type monitorRequest struct {
	Columns []string `json:"columns"`
}

// monitorRequests asks for every column that [Tables] has.
func monitorRequests() map[string]monitorRequest {
	requests := map[string]monitorRequest{}
	for table := range reflect.TypeFor[Tables]().Fields() {
		var request monitorRequest
		for column := range table.Type.Elem().Fields() {
			request.Columns = append(request.Columns, column.Tag.Get("json"))
		}
		requests[table.Tag.Get("json")] = request
	}
	return requests
}
