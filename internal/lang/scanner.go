package lang

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

// A token is a word (a name or a constant), a quoted string, or punctuation.
// The end of the text is the empty token.
type token struct {
	text   string
	offset int
}

func (t token) isWord() bool   { return t.text != "" && isWordByte(t.text[0]) }
func (t token) isString() bool { return strings.HasPrefix(t.text, `"`) }

func (t token) isSetName() bool { return t.text != "" && (t.text[0] == '$' || t.text[0] == '@') }

// isName tells a name from a constant, which starts with a digit or has a colon.
func (t token) isName() bool {
	return t.isWord() && (t.text[0] < '0' || t.text[0] > '9') && !strings.Contains(t.text, ":")
}

func (t token) String() string {
	const longest = 48
	switch {
	case t.text == "":
		return "the end"
	case len(t.text) > longest:
		return strconv.Quote(t.text[:longest]) + "..."
	}
	return strconv.Quote(t.text)
}

func isWordByte(c byte) bool {
	return 'a' <= c && c <= 'z' || '0' <= c && c <= '9' || 'A' <= c && c <= 'Z' || c == '_' || c == ':'
}

// A scanner walks the tokens of one text. A mistake unwinds the parser with a
// panic of *Error, which finish turns back into an error.
type scanner struct {
	part, source string
	token        token
	// table has a datapath if the text is a logical flow's, whose long names then go in names.
	table    Table
	names    Names
	inPacket bool
	// own has the registers that the transaction has named.
	own map[string]*symbol
}

func (s *scanner) fail(at token, format string, args ...any) {
	panic(&Error{Part: s.part, Column: at.offset + 1, Message: fmt.Sprintf(format, args...)})
}

// unknown fails at a word that a newer OVN may well have.
func (s *scanner) unknown(at token, format string, args ...any) {
	panic(&Error{Part: s.part, Column: at.offset + 1, Message: fmt.Sprintf(format, args...), Unknown: at.text})
}

// badConstant fails at a value that OVN would let pass.
func (s *scanner) badConstant(at token, format string, args ...any) {
	panic(&Error{Part: s.part, Column: at.offset + 1, Message: fmt.Sprintf(format, args...), BadConstant: true})
}

func finish(err *error) {
	switch r := recover().(type) {
	case nil:
	case *Error:
		*err = r
	default:
		panic(r)
	}
}

// take returns the current token and moves to the next.
func (s *scanner) take() token {
	taken := s.token
	start := s.skipSpace(taken.offset + len(taken.text))
	s.token = token{s.source[start : start+s.tokenLength(start)], start}
	return taken
}

func (s *scanner) accept(text string) bool {
	if s.token.text != text {
		return false
	}
	s.take()
	return true
}

func (s *scanner) expect(text string) {
	if !s.accept(text) {
		s.fail(s.token, "expected %q, found %s", text, s.token)
	}
}

func (s *scanner) skipSpace(i int) int {
	for i < len(s.source) {
		rest := s.source[i:]
		switch {
		case rest[0] == ' ' || rest[0] == '\t' || rest[0] == '\r' || rest[0] == '\n':
			i++
		case strings.HasPrefix(rest, "//"):
			line, _, _ := strings.Cut(rest, "\n")
			i += len(line)
		case strings.HasPrefix(rest, "/*"):
			comment, _, closed := strings.Cut(rest[2:], "*/")
			if !closed {
				s.fail(token{offset: i}, `this comment has no closing "*/"`)
			}
			i += len(comment) + 4
		default:
			return i
		}
	}
	return i
}

func (s *scanner) tokenLength(start int) int {
	rest := s.source[start:]
	switch {
	case rest == "":
		return 0
	case isWordByte(rest[0]):
		n := 1
		for n < len(rest) && (isWordByte(rest[n]) || rest[n] == '.' && !strings.HasPrefix(rest[n:], "..")) {
			n++
		}
		return n
	case rest[0] == '$' || rest[0] == '@':
		n := 1
		for n < len(rest) && (isWordByte(rest[n]) || rest[n] == '.' || rest[n] == '-') {
			n++
		}
		return n
	case rest[0] == '"':
		for n := 1; n < len(rest); n++ {
			switch rest[n] {
			case '\\':
				n++
			case '"':
				return n + 1
			}
		}
		s.fail(token{offset: start}, "this string has no closing quote")
	case strings.HasPrefix(rest, "<->"):
		return 3
	}
	switch rest[:min(2, len(rest))] {
	case "==", "!=", "<=", ">=", "&&", "||", "..", "--":
		return 2
	}
	_, n := utf8.DecodeRuneInString(rest)
	return n
}
