package client

import (
	"context"
	"encoding/json"
	"net/http"
	"time"
)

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

// A TokenList is sorted by name.
type TokenList struct {
	Tokens []Token `json:"tokens" nullable:"false"`
}

// A NewToken has the secret, which is told only this once.
type NewToken struct {
	Token
	Secret string `json:"secret"`
}

// Tokens lists the stored tokens.
func (c *Client) Tokens(ctx context.Context) (*TokenList, error) {
	return get[TokenList](ctx, c, "tokens", nil)
}

// CreateToken makes a token with a name that no other has.
func (c *Client) CreateToken(ctx context.Context, token Token) (*NewToken, error) {
	body, err := json.Marshal(token)
	if err != nil {
		return nil, err
	}
	response, err := c.send(ctx, http.MethodPost, "tokens", nil, body)
	if err != nil {
		return nil, err
	}
	return decode[NewToken](c, response.Body)
}

// DeleteToken revokes a token, and returns what it was.
func (c *Client) DeleteToken(ctx context.Context, name string) (*Token, error) {
	path, err := pathOf("token", name)
	if err != nil {
		return nil, err
	}
	return call[Token](ctx, c, http.MethodDelete, path, nil, nil)
}
