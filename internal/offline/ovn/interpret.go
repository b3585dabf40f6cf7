package ovn

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/flowpact/flowpact/client"
	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
	"github.com/flowpact/flowpact/internal/offline"
)

// A parsedFlow is a flow's match and actions, as far as they are understood.
type parsedFlow struct {
	*flow
	packets fs.Match
	does    *lang.Actions
	// doubtful says that packets depends on an opaque test.
	doubtful bool
}

// An interpreter parses the flows of a listing, and makes what it cannot parse opaque.
type interpreter struct {
	parser *lang.Parser
	opaque opaqueNames
	// problems are the findings on single flows.
	problems []client.Finding

	at    lang.Table
	tests map[string]int // the opaque tests of the table, numbered
	now   *parsedFlow
}

func newInterpreter() (*interpreter, error) {
	parser, err := lang.NewParser(nil)
	return &interpreter{parser: parser, at: lang.Table{Datapath: new(lang.Datapath)}}, err
}

func (in *interpreter) table(t *table) (parsed []*parsedFlow) {
	// Newer releases have more tables. All that matters here is that "next" has one to go to.
	in.at.Egress, in.at.Number, in.tests = t.egress, min(t.number, lang.MaxTable-1), map[string]int{}
	var leftOut []*flow
	for _, f := range t.flows {
		in.now = &parsedFlow{flow: f}
		switch err := in.flow(); {
		case errors.Is(err, errTooOpaque):
			leftOut = append(leftOut, f)
		case err != nil:
			in.problems = append(in.problems, invalid(f.Place, client.SeverityError, err.Error()))
		default:
			parsed = append(parsed, in.now)
		}
	}
	if len(leftOut) > 0 {
		in.problems = append(in.problems, leftOut[0].Finding(client.Finding{
			Severity: client.SeverityWarning, Kind: offline.Undecided,
			Message: fmt.Sprintf("%s of this table, from here on, could not be judged: %v", flows(len(leftOut)), errTooOpaque),
		}))
	}
	return parsed
}

func (in *interpreter) flow() error {
	m := in.now
	var err error
	if m.packets, m.does, err = in.parser.Logical(in.at, m.match, m.actions); err == nil {
		return nil
	}
	matched, err := in.match(strings.TrimSpace(m.match), 0)
	if err != nil {
		return err
	}
	required, does, err := in.actions(m.actions)
	m.packets, m.does = matched.Intersect(required), does
	return err
}

// unknownName returns the word that the language lacks, if that is the cause of err.
func unknownName(err error) string {
	if mistake, ok := errors.AsType[*lang.Error](err); ok {
		return mistake.Unknown
	}
	return ""
}

// inPiece words an error without its column, which counts from the start of the piece and not
// of the line.
func inPiece(err error, piece string) error {
	if mistake, ok := errors.AsType[*lang.Error](err); ok {
		return fmt.Errorf("%s: %s, in: %.80s", mistake.Part, mistake.Message, piece)
	}
	return err
}

// takenByOVN reports whether we refuse a comparison that OVN lets pass, such as one with 10.0.0.1/24.
func takenByOVN(err error) bool {
	mistake, ok := errors.AsType[*lang.Error](err)
	return ok && mistake.BadConstant
}

// match takes text apart until each piece is either understood or one opaque test.
func (in *interpreter) match(text string, depth int) (fs.Match, error) {
	m, err := in.parser.LogicalMatch(in.at, text)
	name := unknownName(err)
	if name == "" && !takenByOVN(err) {
		return m, inPiece(err, text)
	}
	all, either := split(text, "&&"), split(text, "||")
	switch inner, isEnclosed := enclosed(text); {
	case !isBalanced(text):
		return nil, errors.New("match: the brackets or quotes do not pair up")
	case len(all) > 1 && len(either) > 1:
		return nil, errors.New(`match: "&&" and "||" are mixed without parentheses`)
	case depth > lang.MaxNesting:
		return nil, errTooOpaque
	case isEnclosed:
		return in.match(inner, depth+1)
	case len(all) > 1:
		return in.combine(fs.Everything(), all, depth, fs.Match.Intersect)
	case len(either) > 1:
		return in.combine(nil, either, depth, func(m, n fs.Match) fs.Match { return append(m, n...) })
	}
	if name == "" {
		in.problems = append(in.problems, invalid(in.now.Place, client.SeverityWarning, inPiece(err, text).Error()+"; OVN takes it all the same"))
	} else {
		in.opaque.add(name, "match", in.now.flow)
	}
	return in.opaqueTest(text)
}

func (in *interpreter) combine(m fs.Match, pieces []string, depth int, join func(m, n fs.Match) fs.Match) (fs.Match, error) {
	for _, piece := range pieces {
		n, err := in.match(piece, depth+1)
		if err != nil {
			return nil, err
		}
		if len(m)*len(n) > lang.MaxAlternatives {
			return nil, errTooOpaque
		}
		m = join(m, n)
	}
	return m, nil
}

// Each opaque test of a table gets a bit in the fields that rules have no use for.
const (
	firstFreeField = fs.Lookups + 1
	freeFieldBits  = 128
	maxOpaqueTests = int(fs.NumFields-firstFreeField) * freeFieldBits
)

var errTooOpaque = errors.New("there are too many opaque tests")

func (in *interpreter) opaqueTest(text string) (fs.Match, error) {
	n, seen := in.tests[text]
	if !seen {
		if n = len(in.tests); n == maxOpaqueTests {
			return nil, errTooOpaque
		}
		in.tests[text] = n
	}
	in.now.doubtful = true
	bit := fs.V(1).Shl(n % freeFieldBits)
	passes := fs.Match{fs.Box{}.Set(firstFreeField+fs.Field(n/freeFieldBits), fs.Masked(fs.Pattern{Value: bit, Mask: bit}, freeFieldBits))}
	// A known field brings its prerequisite, whatever it is compared with.
	if field, _, compares := strings.Cut(text, "=="); compares {
		if prerequisite, err := in.parser.LogicalMatch(in.at, field+"!= {}"); err == nil {
			return passes.Intersect(prerequisite), nil
		}
	}
	return passes, nil
}

// newerForm matches the forms of known actions that only OVN has.
var newerForm = regexp.MustCompile(`\bput_dhcp_opts\(|\bbackends=\s*[;)]|` +
	`\b(igmp|tcp_reset)\s*;|\bnext\([^()]*\b(3[3-9]|[4-9]\d)\)`)

// actions returns the packets that a list of actions can run on, as far as that is known, and
// what the list does.
func (in *interpreter) actions(text string) (required fs.Match, does *lang.Actions, err error) {
	required, does, whole := in.parser.Logical(in.at, "1", text)
	if whole == nil {
		return required, does, nil
	}
	// OVN's own flows write outport in egress, whatever its manual says.
	lenient := in.at
	lenient.Egress = false
	_, _, whole = in.parser.Logical(lenient, "1", text)

	required = fs.Everything()
	for _, action := range split(text, ";") {
		if action == "" {
			continue
		}
		needs, _, err := in.parser.Logical(lenient, "1", action)
		name := unknownName(err)
		if err != nil && name == "" {
			name = strings.Trim(newerForm.FindString(action+";"), "; ")
			if before, _, isCall := strings.Cut(name, "("); isCall {
				name = before + "(...)"
			}
		}
		switch {
		case name != "":
			in.opaque.add(name, "actions", in.now.flow)
			whole = nil
		case err != nil:
			return nil, nil, inPiece(err, action)
		default:
			required = required.Intersect(needs)
		}
	}
	return required, lang.Opaque(strings.Join(strings.Fields(text), " ")), inPiece(whole, text)
}
