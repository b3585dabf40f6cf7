package compile

import (
	"hash/fnv"

	"github.com/flowpact/flowpact/internal/lang"
	"github.com/flowpact/flowpact/internal/ofconn/wire"
)

// The table map. A stage always goes on to the table after its own, which holds
// the next stage or a connector to it, so no rule's flow names another stage's table.
const (
	tableIngress    = 0
	tableTrack      = 1
	tableSecondZone = 2
	tableChain      = 3 // where the chain starts: a connector, or the first stage
	tableLastStage  = 242

	tableZones       = 244 // a subroutine
	tableChoose      = 245
	tableDeny        = 246
	tableDeliver     = 247
	tableAdmit       = 248              // a subroutine
	tableMark        = 249              // a subroutine, which has the members of dynamic sets too
	tableMACBindings = wire.LearntTable // a subroutine, which has the addresses that switching learns too
	tablePickUp      = 251
	tableRoutines    = 252 // small subroutines, which regArgument chooses among
	tableBonds       = 253 // a subroutine

	// MaxStages is how many stages with flows a chain can have. One table parts those below zero from the others.
	MaxStages = tableLastStage - tableChain
)

var coreTables = map[uint8]string{
	tableIngress: "ingress", tableTrack: "track", tableSecondZone: "second zone",
	tableChoose: "choose", tableDeny: "deny", tableDeliver: "deliver", tableAdmit: "admit", tableMark: "mark",
	tableZones: "zones", tableMACBindings: "bindings", tablePickUp: "pick up", tableRoutines: "routines", tableBonds: "bonds",
}

// The register map. Registers 0 to 9 belong to rules.
const (
	regFlags   = wire.Reg10
	regChoice  = wire.Reg11 // the serial of the rule that is choosing, and above it the option that the controller picked
	regMark    = wire.Reg12 // the serial of the last ct_commit that sets a mark; earlier ones are on the stack
	regZones   = wire.Reg13 // the conntrack zone in use, and above it the second one
	regInPort  = wire.Reg14
	regOutPort = wire.Reg15

	// A logical datapath makes no choice and defers no commit, so it has other uses for two of them.
	regArgument = regChoice // of a subroutine
	regPortZone = regMark
	// regSavedMark is ct_mark as egress sees it.
	regSavedMark = regChoice
	// regMembers has the answers of a stage's look-ups in dynamic sets.
	regMembers = regChoice

	// regNetwork holds a logical datapath's id, or in the chain the tunnel id: the
	// switch does not keep that across a recirculation unless the tunnel has a destination.
	regNetwork   = wire.Metadata
	tunnelIDBits = 24
	networkBits  = 31

	serialBits = 24
	// choiceMade is above the serial in regChoice once the packet has been translated.
	choiceMade = 0xff << serialBits
	// choiceAsked is there while the packet is on its way to the controller.
	choiceAsked = 0xfe << serialBits
)

// The bits of regNetwork above networkBits stay with a packet through the loop and logical datapaths.
const (
	isReassembled = 1 << networkBits   // by the controller, which must split it again
	wasFragment   = isReassembled << 1 // it entered as a fragment, which tracking may have reassembled
	// From passesAt up, one bit is set for each of its first maxNesting recirculations.
	passesAt = networkBits + 2

	isRecheck  = 1 << 43 // the controller has made it, to learn whether its connection is still allowed
	helperAt   = 44      // two bits of the lang.Helper that a rule has asked for
	isBackup   = 1 << 46 // it is a second copy, from a member of a bond that is not the active one
	stateSaved = 1 << 47 // the state that egress is to see is at stateAt already
	stateAt    = 48      // eight bits of connection state, for egress
	inEgress   = 1 << 56
	isFlooded  = 1 << 57 // it stands for the copies to all ports of a class
	isHairpin  = 1 << 58 // its destination has been translated to its source
	wasFlushed = 1 << 59 // the controller has just flushed its connection
	isCopy     = 1 << 60 // a rule's clone made it

	// The rest are the stamp of a [Transition].
	stampAt    = passesAt + maxNesting
	stampBits  = stampCount | (1<<64 - stampSeen)
	stampCount = isRecheck - 1<<stampAt
	stampSeen  = 1 << 61 // the packet has been through the flows that stamp
	stampEven  = 1 << 62 // and above it the bit of odd turns

	// stampSize is the most that a test of the stamp adds to a flow.
	stampSize = 24
	// priorityStamp and the next are in tableIngress.
	priorityStamp = 0xfffc
)

// A group's id is its rule's serial, with these bits.
const (
	groupNarrowed = 1 << (serialBits + iota)
	groupStandIn  // stands in for the new version during a [Transition]
)

// The bits of regFlags, above those that rules have.
const (
	flagCommit     = 1 << (4 + iota) // a rule said ct_commit
	flagTranslated                   // the zone in use has made or undone its one choice
	flagSecondZone                   // the zone in use is the second
	flagPicked                       // the controller or a group has picked an option

	mirrorProtoAt   = 8
	mirrorEthTypeAt = 16
)

// The core's bits of ct_mark: the admitted bit, and below it whose choice the connection holds.
const (
	markAdmitted = 1 << lang.AdmittedBit
	markSelected = markAdmitted >> 1 // the choice is in ct_label, and is no translation
	markTagAt    = lang.MarkBits
	maxTag       = markSelected>>markTagAt - 1
	markChoice   = markSelected | maxTag<<markTagAt
	// markMoved is no stage's choice: the connection has another source port, as its own was taken.
	markMoved = markSelected
)

// The core's bits of ct_label, unless a rule uses one of them, or the connection holds a selection.
const (
	labelShiftAt  = 48 // how far a translation in step has moved the port
	labelServerAt = labelShiftAt + 16
	labelClientAt = labelServerAt + portIDBits
	labelEpochAt  = labelClientAt + portIDBits
	epochBits     = 128 - labelEpochAt
)

// The values of regArgument in tableRoutines. Those below routineRecheck lead to meters.
const (
	routineRecheck = 1<<8 + iota
	routineEpoch
	routineMemo
	routineLogPass
	routineLogDrop
	routineMTU = 1 << 30 // with the serial of a rule
)

// Rules get the priorities from lowestRule to highestRule.
const (
	priorityMiss = 0
	lowestRule   = 1
	highestRule  = 0xfffe
	priorityUndo = 0xffff
)

// Priorities in tableAdmit. The one above each of the first three is for UDP.
const (
	priorityLeave = 2 * iota
	priorityCommit
	priorityAdmit
	priorityOrphan
	priorityCopy
	priorityHairpin // also in tableTrack
	priorityMoved
	priorityHelper
	priorityRecheck // and two above it
)

// These lie above the flows of ports in tableDeliver.
const (
	priorityEgress  = 0x10 + iota // into the second half, or out of it with a tag to change or copies to make
	priorityNowhere               // the ends of switching
	priorityAnyVLAN
	priorityFlood
	prioritySwitch
	priorityException

	prioritySplit = 0x1f
	priorityLoop  = 0x20 // and four above it

	priorityBondFlood   = 0x100
	priorityBackup      = 0x101
	priorityRecheckCopy = 0x102
	priorityClash       = 0x103
)

// cookieOf returns the high half of the cookie of a transaction's flows. The low half is a rule's serial.
func cookieOf(txn string) uint64 {
	h := fnv.New32a()
	h.Write([]byte(txn))
	return uint64(h.Sum32()) << 32
}
