package attach

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/flowpact/flowpact/client"
)

// l2Heading marks the documents that attach has made.
const l2Heading = `# Made by "flowpact attach". "flowpact detach" deletes it for as long as this line is here.` + "\n"

// passive are the modules that leave forwarding to those after them.
var passive = []string{"firewall", "secgroup", "portforward", "lb"}

// A chain is the transactions that a switch runs, highest priority first.
type chain []client.Transaction

// chainOf does not need the switch to have connected.
func chainOf(list *client.TransactionList, id, description string) chain {
	names := []string{id, description}
	for _, doc := range list.SwitchDocuments {
		if doc.Switch == id || doc.Switch == description {
			names = append(names, doc.Name)
		}
	}
	return slices.DeleteFunc(slices.Clone(list.Transactions), func(txn client.Transaction) bool {
		return len(txn.Switches) > 0 && !slices.ContainsFunc(txn.Switches, func(s string) bool { return slices.Contains(names, s) })
	})
}

func (c chain) hasL2() bool {
	return slices.ContainsFunc(c, func(txn client.Transaction) bool { return txn.Module == "l2" })
}

func (c chain) forwardsNothing() bool {
	return !slices.ContainsFunc(c, func(txn client.Transaction) bool { return !slices.Contains(passive, txn.Module) })
}

func (c chain) names() []string {
	names := []string{}
	for _, txn := range c {
		names = append(names, txn.Name)
	}
	return names
}

// newL2 returns a transaction for one bridge alone, below all that it runs.
func newL2(list *client.TransactionList, c chain, bridge, id string) client.File {
	name, priority := "l2-"+bridge, 0
	// Other hosts have bridges of the same name.
	if slices.Contains(chain(list.Transactions).names(), name) ||
		slices.ContainsFunc(list.SwitchDocuments, func(doc client.SwitchDocument) bool { return doc.Name == name }) {
		name += "-" + id
	}
	if len(c) > 0 {
		priority = min(priority, c[len(c)-1].Priority-1)
	}
	return client.File{Name: name, Content: fmt.Sprintf("%sname: %q\nmodule: l2\npriority: %d\nswitches: [%q]\n", l2Heading, name, priority, id)}
}

// submitL2 takes a client's Plan or Apply.
func submitL2(ctx context.Context, send func(context.Context, client.Change) (*client.Report, error), l2 client.File) error {
	report, err := send(ctx, client.Change{Files: []client.File{l2}})
	if err != nil || report.Accepted {
		return err
	}
	return problem(http.StatusUnprocessableEntity, "the chain takes no l2 at its end: "+report.Findings[0].Message)
}

// ownL2 returns the names of those that attach has made for a switch.
func ownL2(ctx context.Context, c *client.Client, id string) (names []string, err error) {
	list, err := c.Transactions(ctx)
	if err != nil {
		return nil, err
	}
	for _, txn := range list.Transactions {
		if txn.Module != "l2" || !slices.Equal(txn.Switches, client.Scope{id}) {
			continue
		}
		detail, err := c.Transaction(ctx, txn.Name)
		if err != nil {
			return nil, err
		}
		if strings.Contains(detail.Document, l2Heading) {
			names = append(names, txn.Name)
		}
	}
	return names, nil
}
