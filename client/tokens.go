package client

import "time"

// A TokenRole says what a token may change. Every token may read and plan.
type TokenRole string

// A limited token changes only the transactions that are within its limits.
const (
	TokenAdmin    TokenRole = "admin"
	TokenReadOnly TokenRole = "read-only"
	TokenLimited  TokenRole = "limited"
)

// A Token is a right of access, without its secret.
type Token struct {
	// Name is the author of the token's changes.
	Name string    `json:"name"`
	Role TokenRole `json:"role" enum:"admin,read-only,limited"`

	// Transactions, Modules and Priorities are the limits, of which those that are set must all hold.
	Transactions []string       `json:"transactions,omitempty" maxItems:"1000" doc:"Names of transactions; a * at the end stands for any rest."`
	Modules      []string       `json:"modules,omitempty" maxItems:"1000" doc:"Names of modules. Only naming them allows switch and neutron."`
	Priorities   *PriorityRange `json:"priorities,omitempty"`

	Created time.Time `json:"created,omitzero" required:"false" readOnly:"true"`
}

// A PriorityRange includes both of its ends.
type PriorityRange struct {
	Min int `json:"min"`
	Max int `json:"max"`
}
