package rights

import (
	"fmt"
	"slices"
	"strings"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/document"
)

// A ForbiddenError is a request that its token may not make.
type ForbiddenError struct{ Message string }

func (e *ForbiddenError) Error() string { return e.Message }

func forbidden(format string, args ...any) error {
	return &ForbiddenError{fmt.Sprintf(format, args...)}
}

// MustBeAdmin fails unless the token is an admin's.
func MustBeAdmin(token client.Token, what string) error {
	if token.Role == client.TokenAdmin {
		return nil
	}
	return forbidden("token %s is %s, and only an admin may %s", token.Name, token.Role, what)
}

// MayWrite fails if the token can change nothing at all.
func MayWrite(token client.Token) error {
	if token.Role == client.TokenAdmin || token.Role == client.TokenLimited {
		return nil
	}
	return forbidden("token %s is read-only", token.Name)
}

// MayUse fails unless the token is an admin's or names the module. It is for the
// modules whose reach no name or priority bounds.
func MayUse(token client.Token, module string) error {
	if err := MayWrite(token); err != nil || token.Role == client.TokenAdmin || slices.Contains(token.Modules, module) {
		return err
	}
	return forbidden("token %s is limited, and its modules do not include %s", token.Name, module)
}

// MayChange fails unless the token may create, replace and delete a document.
func MayChange(token client.Token, doc *document.Document) error {
	if err := MayWrite(token); err != nil || token.Role == client.TokenAdmin {
		return err
	}
	refuse := func(format string, args ...any) error {
		return forbidden("token %s may not change %s: %s", token.Name, doc.Name, fmt.Sprintf(format, args...))
	}
	names := func(pattern string) bool {
		prefix, open := strings.CutSuffix(pattern, "*")
		return pattern == doc.Name || open && strings.HasPrefix(doc.Name, prefix)
	}
	switch limit := token.Priorities; {
	case len(token.Transactions) > 0 && !slices.ContainsFunc(token.Transactions, names):
		return refuse("it is limited to the transactions %s", strings.Join(token.Transactions, ", "))
	case doc.Module == document.SwitchModule:
		return MayUse(token, doc.Module)
	case len(token.Modules) > 0 && !slices.Contains(token.Modules, doc.Module):
		return refuse("it is limited to the modules %s, and that one's is %s", strings.Join(token.Modules, ", "), doc.Module)
	case limit != nil && (doc.Priority < limit.Min || doc.Priority > limit.Max):
		return refuse("it is limited to the priorities %d to %d, and that one's is %d", limit.Min, limit.Max, doc.Priority)
	}
	return nil
}
