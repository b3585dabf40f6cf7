package tenant

import "github.com/flowpact/flowpact/internal/modules/metadata"

// Settings are the operator's choices. The zero Settings are the defaults.
type Settings struct {
	// Egress to Delivery name the transactions and place them in the chain.
	Egress, NAT, Routing, Ingress, Delivery Place
	Metadata                                Metadata
}

// A Place is a transaction's name and priority. A zero field takes its default.
type Place struct {
	Name     string
	Priority int
}

// Metadata sets up the metadata proxy, which is off unless it has an address and an upstream.
type Metadata = metadata.Settings
