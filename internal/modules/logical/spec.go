package logical

import "github.com/flowpact/flowpact/module"

type spec struct {
	Datapaths   []datapath          `json:"datapaths" required:"true"`
	AddressSets map[string][]string `json:"address_sets"`
	PortGroups  map[string][]string `json:"port_groups"`
}

type datapath struct {
	Name   string  `json:"name" required:"true"`
	Kind   string  `json:"kind" enum:"switch,router"`
	Ports  []port  `json:"ports"`
	Groups []group `json:"multicast_groups"`
	Flows  []flow  `json:"flows"`
}

type port struct {
	Name string          `json:"name" required:"true"`
	Bind module.PortName `json:"bind"`
	Peer string          `json:"peer"`
}

type group struct {
	Name  string   `json:"name" required:"true"`
	Ports []string `json:"ports" required:"true"`
}

type flow struct {
	ID       string          `json:"id"`
	Pipeline module.Pipeline `json:"pipeline" enum:"ingress,egress"`
	Table    int             `json:"table" minimum:"0" maximum:"32"`
	Stage    string          `json:"stage"`
	Priority int             `json:"priority" minimum:"0" maximum:"65535"`
	Match    module.Match    `json:"match" required:"true"`
	Actions  module.Actions  `json:"actions" required:"true"`
}
