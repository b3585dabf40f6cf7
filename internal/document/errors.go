package document

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/flowpact/flowpact/internal/support/halt"
	"github.com/flowpact/flowpact/internal/support/memory"
	"github.com/flowpact/flowpact/internal/support/spell"
)

// An Error is one mistake in a file. Line and Column count from 1, and are
// zero where they are unknown.
type Error struct {
	File    string
	Line    int
	Column  int
	Message string
}

func (e *Error) Error() string {
	switch {
	case e.File == "" && e.Line == 0:
		return e.Message
	case e.Line == 0:
		return fmt.Sprintf("%s: %s", e.File, e.Message)
	case e.Column == 0:
		return fmt.Sprintf("%s:%d: %s", e.File, e.Line, e.Message)
	}
	return fmt.Sprintf("%s:%d:%d: %s", e.File, e.Line, e.Column, e.Message)
}

// Errors is the type of every error that this package returns.
type Errors []*Error

// Error prints one mistake a line.
func (list Errors) Error() string {
	lines := make([]string, len(list))
	for i, e := range list {
		lines[i] = e.Error()
	}
	return strings.Join(lines, "\n")
}

// Unwrap lets [errors.As] find each [Error].
func (list Errors) Unwrap() []error {
	errs := make([]error, len(list))
	for i, e := range list {
		errs[i] = e
	}
	return errs
}

// A Collector gathers the first [MaxErrors] mistakes of a file and counts the rest.
type Collector struct {
	kept  Errors
	count int
}

// Add records a mistake. It calls describe only for one that will be shown.
func (c *Collector) Add(describe func() *Error) {
	if c.count++; c.count <= MaxErrors {
		c.kept = append(c.kept, describe())
	}
}

// Err returns the mistakes as [Errors] in the order of the file, or nil.
func (c *Collector) Err() error {
	if c.count == 0 {
		return nil
	}
	list := slices.SortedStableFunc(slices.Values(c.kept), func(a, b *Error) int {
		return cmp.Or(a.Line-b.Line, a.Column-b.Column)
	})
	if more := c.count - len(list); more > 0 {
		list = append(list, &Error{File: list[0].File, Message: fmt.Sprintf("and %d more", more)})
	}
	return Errors(list)
}

// A report collects the mistakes found while reading one file.
type report struct {
	Collector
	file string
	// secrets, if not nil, gathers the secret values that are decoded.
	secrets *Secrets
	// halt is charged for what is read.
	halt halt.Signal
	// values counts those in the trees.
	values int
	// verbatim asks for the tree of [parseVerbatim].
	verbatim bool
}

// addValues charges for values that are about to be made.
func (r *report) addValues(n int) {
	r.values += n
	r.halt.Take(n * memory.Value)
}

func (r *report) errorf(at position, format string, args ...any) {
	r.Add(func() *Error {
		return &Error{r.file, int(at.line), int(at.column), fmt.Sprintf(format, args...)}
	})
}

// Suggest ends a message about an unknown word: with the choice that it
// resembles, or else with all of them.
func Suggest(word string, choices []string) string {
	if best := spell.Nearest(word, choices); best != "" {
		return fmt.Sprintf("did you mean %q?", best)
	}
	if len(choices) == 0 {
		return "none is expected here"
	}
	last := len(choices) - 1
	if last == 0 {
		return "expected " + choices[0]
	}
	return "expected " + strings.Join(choices[:last], ", ") + " or " + choices[last]
}
