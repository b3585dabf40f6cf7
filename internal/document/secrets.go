package document

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// Placeholder stands for a secret in what is shown to those who may not see it.
const Placeholder = "(redacted)"

// minTelling is the length from which a text that equals a secret is taken for a copy of it.
// To hide a shorter one, such as a port's name, would tell what the secret is.
const minTelling = 8

// Secrets are the values of a document that its module has read as secret. The
// zero value has none.
type Secrets struct {
	// A module may decode from several goroutines.
	mu     sync.Mutex
	places map[position]bool
	keys   []string
	values []string
}

// urlWithPassword is a secret under any key.
var urlWithPassword = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+.-]*://[^/:]*:[^/]*@`)

// add marks a value, and the key that it is secret under, if there is one.
func (s *Secrets) add(key string, value *node) {
	if s == nil || value.kind == null {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.places == nil {
		s.places = map[position]bool{}
	}
	if s.places[value.position] = true; key != "" && !slices.Contains(s.keys, key) {
		s.keys = append(s.keys, key)
	}
	for n := range value.scalars() {
		if len(n.text) >= minTelling {
			s.values = append(s.values, n.text)
		}
	}
}

// Any reports whether there is a secret.
func (s *Secrets) Any() bool {
	if s == nil {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.places) > 0
}

// Scrub takes the secrets that a module has quoted out of its [Errors].
func (s *Secrets) Scrub(err error) error {
	if list, ok := errors.AsType[Errors](err); ok && s.Any() {
		for _, mistake := range list {
			mistake.Message = s.Hide(mistake.Message)
		}
	}
	return err
}

// Hide returns a text without the secrets.
func (s *Secrets) Hide(text string) string {
	if !s.Any() {
		return text
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.replacer().Replace(text)
}

func (s *Secrets) replacer() *strings.Replacer {
	var pairs []string
	// The longest goes first, as one secret may start with another.
	for _, value := range slices.SortedFunc(slices.Values(s.values), func(a, b string) int { return len(b) - len(a) }) {
		pairs = append(pairs, value, Placeholder)
	}
	return strings.NewReplacer(pairs...)
}

// Secrets returns those that the module has decoded so far, and will.
func (s *Spec) Secrets() *Secrets { return s.secrets }

// Unfilled returns the mistake of a document that has the [Placeholder] for a value, or nil.
func (s *Spec) Unfilled() *Error {
	if s.doc.Module == RawModule {
		return nil
	}
	for n := range s.tree().scalars() {
		if n.text == Placeholder {
			return s.blame(n, 0, Placeholder+" stands for a secret that was not shown; write the secret here, or get the document with a token that may change it")
		}
	}
	return nil
}
