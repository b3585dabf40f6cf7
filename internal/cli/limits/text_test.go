package limits_test

import (
	"fmt"
	"strings"
)

const (
	apply = "POST /v1/transactions"
	plan  = apply + "?dry_run=true"

	header = "name: a\nmodule: flows\npriority: 5\n"
)

// join writes so many items.
func join(n int, between string, item func(i int) string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = item(i)
	}
	return strings.Join(items, between)
}

// numbered writes a format with each number below n.
func numbered(n int, between, format string) string {
	return join(n, between, func(i int) string { return fmt.Sprintf(format, i) })
}

// fill writes as many items as fit in a size.
func fill(size int, head string, item func(i int) string, tail string) string {
	var text strings.Builder
	text.WriteString(head)
	for i := 0; text.Len()+len(item(i))+len(tail) <= size; i++ {
		text.WriteString(item(i))
	}
	return text.String() + tail
}

func same(text string) func(int) string { return func(int) string { return text } }

// address gives addresses of which no two merge into a prefix.
func address(i int) string {
	n := i*2654435761&(1<<23-1)*2 + 1
	return fmt.Sprintf("10.%d.%d.%d", n>>16, n>>8&255, n&255)
}

func rule(match, actions string) string {
	return fmt.Sprintf("- match: %s\n  actions: %s\n", match, actions)
}

func rules(n int, nth func(i int) string) string { return header + "rules:\n" + join(n, "", nth) }

func oneRule(match, actions string) string { return rules(1, same(rule(match, actions))) }

func withSet(members int) string { return "sets:\n  s: [" + join(members, ",", address) + "]\n" }

func spec(module, text string) string {
	return fmt.Sprintf("name: a\nmodule: %s\npriority: 5\nspec: %s\n", module, text)
}
