// Package rights knows who makes a request, and what they may do and see.
package rights

import (
	"context"

	"github.com/flowpact/flowpact/client"
)

// ControllerName is the author of what no request asked for.
const ControllerName = "flowpact"

type callerKey struct{}

// With returns the context of a request that was made with a token.
func With(ctx context.Context, caller client.Token) context.Context {
	return context.WithValue(ctx, callerKey{}, caller)
}

// Caller returns the token of a request. What comes by no request is the controller's own doing.
func Caller(ctx context.Context) client.Token {
	if caller, ok := ctx.Value(callerKey{}).(client.Token); ok {
		return caller
	}
	return client.Token{Name: ControllerName, Role: client.TokenAdmin}
}

// Author returns the name that history gives to the maker of a request.
func Author(ctx context.Context) string { return Caller(ctx).Name }
