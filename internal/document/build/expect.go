package build

import (
	"cmp"
	"errors"
	"strings"

	"github.com/flowpact/flowpact/internal/conflict"
	"github.com/flowpact/flowpact/internal/conflict/ruleset"
	"github.com/flowpact/flowpact/internal/document"
	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
	"github.com/flowpact/flowpact/module"
)

func (b *builder) expectations(parser *lang.Parser) []*conflict.Expectation {
	var expectations []*conflict.Expectation
	for i, from := range b.doc.Expect {
		blame := func(key string, column int, message string) {
			b.mistakes.Add(func() *document.Error {
				return b.spec.BlameHeader(module.Path("expect").Index(i).Key(key), column, key+": "+message)
			})
		}
		// What was written is parsed first, so that a mistake has its column.
		written := cmp.Or(from.Match, module.Always)
		text := string(module.And(written, from.Conditions))
		match, err := parser.Match(string(written))
		if err == nil && from.Conditions != module.Always {
			match, err = parser.Match(text)
		}
		if syntax, ok := errors.AsType[*lang.Error](err); ok {
			blame("match", syntax.Column, Describe(syntax, string(written)))
		} else if err != nil {
			blame("match", 0, err.Error())
		} else if from.Targets != nil && !match.Overlaps(anyIP) {
			blame("match", 0, "no IP packet fits the expectation")
		}
		if err := new(module.PortName).UnmarshalText([]byte(from.Port)); err != nil && from.Port != "" {
			blame("output", 0, err.Error())
		}
		expectations = append(expectations, &conflict.Expectation{
			ID: from.ID, Match: match, MatchText: text, Port: from.Port, Reach: reach(from), Line: from.Line,
		})
	}
	return expectations
}

var anyIP = lang.MustMatch("ip")

func reach(from document.Expectation) *ruleset.Reach {
	if from.Targets == nil {
		return nil
	}
	r := &ruleset.Reach{Never: from.Never}
	var words []string
	for _, target := range from.Targets {
		if words = append(words, target.String()); target.Port != "" {
			r.Ports = append(r.Ports, fs.PortValue(string(target.Port)))
		} else {
			r.Addresses = append(r.Addresses, target.Addresses.Prefixes()...)
		}
	}
	r.Text = strings.Join(words, " or ")
	return r
}
