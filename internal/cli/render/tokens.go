package render

import (
	"fmt"
	"strings"
	"time"

	"github.com/flowpact/flowpact/client"
)

// Tokens writes one line for each token.
func (p Printer) Tokens(list *client.TokenList) {
	if len(list.Tokens) == 0 {
		p.Line("No tokens but admin.token in the state directory.")
		return
	}
	rows := [][]string{{"NAME", "ROLE", "CREATED", "LIMITS"}}
	for _, token := range list.Tokens {
		var limits []string
		if len(token.Transactions) > 0 {
			limits = append(limits, "transactions "+strings.Join(token.Transactions, ", "))
		}
		if len(token.Modules) > 0 {
			limits = append(limits, "modules "+strings.Join(token.Modules, ", "))
		}
		if token.Priorities != nil {
			limits = append(limits, fmt.Sprintf("priorities %d-%d", token.Priorities.Min, token.Priorities.Max))
		}
		created := choose(token.Created.IsZero(), "-", token.Created.Format(time.RFC3339))
		rows = append(rows, []string{token.Name, string(token.Role), created, strings.Join(limits, "; ")})
	}
	p.table("", rows)
}

// TokenDeleted confirms that a token is revoked.
func (p Printer) TokenDeleted(token *client.Token) { p.Line("Token %s is revoked.", token.Name) }
