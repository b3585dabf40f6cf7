package memory

// What the things that a request makes are charged, in bytes. Each is about the most that
// one takes at a time, with its share of a plan. TestPlanStaysWithinItsMemory holds them
// against the process.
const (
	// BodyByte is for the buffers that a body goes through, and the texts that are cut from it.
	BodyByte = 4
	// JSONToken is for a body that is decoded into general values, any of which may be a mistake.
	JSONToken = 400
	// YAMLNode is for the tree of the YAML library, and Value for a document's own.
	YAMLNode = 220
	Value    = 64
	// Document is for a transaction or a switch document with no rules.
	Document = 16 << 10
	// Selector is for a switch that a document names.
	Selector = 4 << 10
	// Item is for one of a list, as its module decodes it.
	Item = 200
	// Rule is for a parsed rule without its match, and Entry for its place in one chain.
	Rule  = 150
	Entry = 600
	// Term and Span are for the boxes of a match, and Box for one of them.
	Term = 48
	Span = 44
	Box  = 32
	// Alternative is for merging a box with the others of its match.
	Alternative = 400
	// Constant is for a member of a set that is being read from a match.
	Constant = 300
	// Indexed is for a box in the index of a chain.
	Indexed = 120
	// Member is for one of a set, or a port of a group.
	Member = 100
	// Flow is for a flow, and Clause for each conjunction that a flow serves.
	Flow   = 400
	Clause = 150
	// ActionByte is for the text of a flow's actions.
	ActionByte = 2
	// Finding is for a finding, and Reference for each rule that it or a plan names.
	Finding   = 500
	Reference = 250
)
