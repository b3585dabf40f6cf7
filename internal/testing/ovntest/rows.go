package ovntest

import (
	"fmt"

	"github.com/flowpact/flowpact/module"
)

// A row holds columns in the notation of RFC 7047.
type row map[string]any

func set[T any](members []T) []any { return []any{"set", append([]T{}, members...)} }

func pair(key, value string) []any { return []any{"map", [][]string{{key, value}}} }

// inserts returns the operations that store a transaction.
func inserts(txn *module.Transaction) (operations []any) {
	insert := func(table string, columns row) (reference []string) {
		name := fmt.Sprint("row", len(operations))
		operations = append(operations, row{"op": "insert", "table": table, "row": columns, "uuid-name": name})
		return []string{"named-uuid", name}
	}
	insert("SB_Global", row{})
	for name, addresses := range txn.Sets {
		insert("Address_Set", row{"name": name, "addresses": set(addresses)})
	}
	for name, ports := range txn.PortGroups {
		insert("Port_Group", row{"name": name, "ports": set(ports)})
	}

	peers := map[string]string{}
	for _, d := range txn.Datapaths {
		for _, p := range d.Ports {
			if p.Peer != "" {
				peers[p.Name], peers[p.Peer] = p.Peer, p.Name
			}
		}
	}
	for i, d := range txn.Datapaths {
		datapath := insert("Datapath_Binding", row{"tunnel_key": i + 1, "external_ids": pair("name", d.Name)})
		ports := map[string][]string{}
		for j, p := range d.Ports {
			columns := row{"logical_port": p.Name, "datapath": datapath, "tunnel_key": j + 1}
			if peer := peers[p.Name]; peer != "" {
				columns["type"], columns["options"] = "patch", pair("peer", peer)
			}
			ports[p.Name] = insert("Port_Binding", columns)
		}
		for j, g := range d.Groups {
			const firstGroupKey = 1 << 15
			var members [][]string
			for _, name := range g.Ports {
				members = append(members, ports[name])
			}
			insert("Multicast_Group", row{"name": g.Name, "datapath": datapath, "tunnel_key": firstGroupKey + j, "ports": set(members)})
		}
		for _, f := range d.Flows {
			insert("Logical_Flow", row{
				"logical_datapath": datapath, "pipeline": f.Pipeline, "table_id": f.Table, "priority": f.Priority,
				"match": f.Match, "actions": f.Actions, "external_ids": pair("stage-name", f.Stage),
			})
		}
	}
	return operations
}
