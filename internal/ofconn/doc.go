// Package ofconn accepts OpenFlow connections and keeps each switch's tables
// as its caller wants them. It knows flows and groups, and nothing of rules.
//
// Invariant: a change reaches a switch whole or not at all, and the caller
// learns which. Where that cannot be known, the connection is closed, so that
// the switch comes back as a new [Switch] and is read afresh.
package ofconn
