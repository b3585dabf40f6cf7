package module

import (
	"fmt"
	"strconv"
)

// A Path leads to a value inside a spec, such as rules[2].ports. The empty path
// is the spec itself.
type Path string

// Key returns the path of a key of the mapping at p.
func (p Path) Key(name string) Path {
	if p == "" {
		return Path(name)
	}
	return p + "." + Path(name)
}

// Index returns the path of an item, from 0, of the list at p.
func (p Path) Index(i int) Path { return p + "[" + Path(strconv.Itoa(i)) + "]" }

// Errorf blames the value at p. The operator sees its file and line. Return
// several at once with [errors.Join].
func (p Path) Errorf(format string, args ...any) error {
	return &SpecError{Path: p, Err: fmt.Errorf(format, args...)}
}

// A SpecError is a mistake at one place in a spec.
type SpecError struct {
	Path Path
	Err  error
}

func (e *SpecError) Error() string {
	if e.Path == "" {
		return e.Err.Error()
	}
	return string(e.Path) + ": " + e.Err.Error()
}

func (e *SpecError) Unwrap() error { return e.Err }

// A RuleList is what a document of raw rules holds in place of a spec.
type RuleList struct {
	Rules      []Rule
	Sets       map[string][]string
	PortGroups map[string][]string
}
