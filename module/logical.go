package module

// A Datapath is a logical switch or router, in the manner of OVN. It takes all
// packets that come in by the switch ports that it binds, once they have passed
// the transaction's own rules.
type Datapath struct {
	Name string
	// Router makes all of the datapath's connections share one conntrack zone.
	// Otherwise each port has its own.
	Router bool
	Ports  []LogicalPort
	Groups []MulticastGroup
	Flows  []LogicalFlow
	Origin Path
}

// A LogicalPort is what a [LogicalFlow] calls inport and outport. Its name is
// unique in the transaction. With neither Bind nor Peer it leads nowhere.
type LogicalPort struct {
	Name string
	// Bind is the switch port that it stands for.
	Bind PortName
	// Peer is the port of another datapath that it is joined to. One end may say it for both.
	Peer   string
	Origin Path
}

// A MulticastGroup is an outport that stands for several ports of its datapath.
type MulticastGroup struct {
	Name   string
	Ports  []string
	Origin Path
}

// MaxLogicalTable is the last table of a [Pipeline]. The first is 0.
const MaxLogicalTable = 32

// A LogicalFlow is a rule of a [Datapath]. A packet that hits none is dropped.
type LogicalFlow struct {
	// ID is unique in the transaction. The default is the datapath's name and the
	// flow's position in it, from 1.
	ID       string
	Pipeline Pipeline
	Table    int
	// Stage names the table, in traces.
	Stage    string
	Priority int
	Match    Match
	Actions  Actions
	Origin   Path
}
