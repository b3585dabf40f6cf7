// Package wire is an OpenFlow 1.3 codec for the messages, fields and actions
// that flowpact uses, with the Open vSwitch extensions among them.
//
// Invariant: a flow or group that passes Check comes back from the switch's
// dump equal to what was sent. Matches and actions are kept as encoded bytes
// in the one form that makes this so, which lets callers compare flows with
// == and use them as map keys.
package wire
