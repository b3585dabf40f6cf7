// Package soak has only a test. Clients make changes while controllers, switches,
// members of etcd and their connections fail and the state is damaged, and audits show that
// nothing was lost.
//
// FLOWPACT_FAULTS is the number of faults, for both stores together. FLOWPACT_SEED
// repeats the faults and the choices of an earlier run, though not their timing.
package soak
