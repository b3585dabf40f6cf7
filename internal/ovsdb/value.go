package ovsdb

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
)

// A UUID names a row. Within a transaction, a row that it inserts has a [NamedUUID].
type UUID string

const namedPrefix = "@"

// NamedUUID returns the stand-in for a row that is yet to be inserted. The name is an identifier.
func NamedUUID(name string) UUID { return UUID(namedPrefix + name) }

// MarshalJSON writes the notation of RFC 7047, section 5.1, as the other types here do.
func (u UUID) MarshalJSON() ([]byte, error) {
	if u != "" && u[:1] == namedPrefix {
		return tag("named-uuid", string(u[1:])), nil
	}
	return tag("uuid", string(u)), nil
}

// UnmarshalJSON reads that notation.
func (u *UUID) UnmarshalJSON(text []byte) error { return untag(text, "uuid", (*string)(u)) }

// An Atom is the value of a simple column, or a member of a set.
type Atom interface {
	~string | ~int | ~uint16 | ~bool
}

// A Set is the value of a column that may have several values, or none.
type Set[T Atom] []T

// One returns the value of an optional column, or else the zero value.
func (s Set[T]) One() (value T) {
	if len(s) > 0 {
		return s[0]
	}
	return value
}

// MarshalJSON always writes a set, even of one member.
func (s Set[T]) MarshalJSON() ([]byte, error) { return tag("set", append([]T{}, s...)), nil }

// UnmarshalJSON also reads a lone atom, which is how a server writes a set of one.
func (s *Set[T]) UnmarshalJSON(text []byte) error {
	var members []T
	if untag(text, "set", &members) != nil {
		members = make([]T, 1)
		if err := json.Unmarshal(text, &members[0]); err != nil {
			return err
		}
	}
	*s = members
	return nil
}

// A Map is the value of a column such as other_config, whose keys are the user's own.
type Map map[string]string

// MarshalJSON writes the pairs in the order of their keys.
func (m Map) MarshalJSON() ([]byte, error) {
	pairs := [][2]string{}
	for _, key := range slices.Sorted(maps.Keys(m)) {
		pairs = append(pairs, [2]string{key, m[key]})
	}
	return tag("map", pairs), nil
}

// UnmarshalJSON reads the pairs.
func (m *Map) UnmarshalJSON(text []byte) error {
	var pairs [][2]string
	err := untag(text, "map", &pairs)
	*m = make(Map, len(pairs))
	for _, pair := range pairs {
		(*m)[pair[0]] = pair[1]
	}
	return err
}

func tag[T any](kind string, value T) json.RawMessage {
	return encode([]json.RawMessage{encode(kind), encode(value)})
}

func untag[T any](text []byte, kind string, into *T) error {
	var pair [2]json.RawMessage
	if err := json.Unmarshal(text, &pair); err != nil || string(pair[0]) != `"`+kind+`"` {
		return fmt.Errorf("%.80s is not a %s", text, kind)
	}
	return json.Unmarshal(pair[1], into)
}
