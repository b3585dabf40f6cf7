// Package oracle is the brute-force twin of the conflict engine, for tests.
//
// It follows docs/conflicts.md sentence by sentence and answers every question
// by trying every packet of a small [Universe]. It shares no code with the
// engine, not even the parser, so that the two are unlikely to be wrong in the
// same way. Keep it plain: it is only worth having while it is obviously right.
//
// It knows the part of the language that the generator writes: ports, IPv4
// addresses, TCP and UDP ports, the TTL, three registers and flags.loopback.
// A [Network] knows less of the language, but has IPv6, conntrack, replies and links.
package oracle
