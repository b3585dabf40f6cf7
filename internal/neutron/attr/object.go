package attr

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/flowpact/flowpact/internal/neutron/fault"
)

// An Object is the attributes that a request gives.
type Object map[string]jsontext.Value

// Has reports whether an attribute is given, even as null.
func (o Object) Has(name string) bool { return o[name] != nil }

// Sets reports whether an attribute is given and not null.
func (o Object) Sets(name string) bool { return o.Has(name) && o[name].Kind() != 'n' }

// Create sets the attributes of a new resource.
func (s *Schema[T]) Create(row *T, given Object) error {
	for _, f := range s.fields {
		if f.required && !given.Has(f.name) {
			return fault.Malformed("The attribute %s is required.", f.name)
		}
	}
	return s.set(row, given, func(f *field) bool { return f.post }, "cannot be set on creation")
}

// Update replaces the attributes that are given. It writes to no list that the row had.
func (s *Schema[T]) Update(row *T, given Object) error {
	return s.set(row, given, func(f *field) bool { return f.put }, "cannot be updated")
}

func (s *Schema[T]) set(row *T, given Object, allowed func(*field) bool, otherwise string) error {
	for _, name := range slices.Sorted(maps.Keys(given)) {
		f := s.named[name]
		switch {
		case f == nil || f.hidden && !f.post:
			return fault.Malformed("Unrecognized attribute %.60q.", name)
		case !allowed(f):
			return fault.Malformed("The attribute %s %s.", name, otherwise)
		}
		if err := f.set(f.of(row), given[name]); err != nil {
			return err
		}
	}
	return nil
}

func (f *field) set(value reflect.Value, raw jsontext.Value) error {
	value.SetZero()
	isList := f.typ.Kind() == reflect.Slice
	if raw.Kind() == 'n' {
		if f.null || f.nullable || isList {
			return nil
		}
		return fault.Malformed("Invalid input for %s: it cannot be null.", f.name)
	}
	if err := Unmarshal(f.name, raw, value.Addr().Interface()); err != nil {
		// An empty id stays a mistake: taken for none, it would widen a rule to all addresses.
		if !f.anyID || raw.Kind() != '"' || Text(raw) == "" {
			return err
		}
		value.SetString(Text(raw))
	}
	switch {
	case isList && value.Len() > f.limit:
		return fault.Malformed("Invalid input for %s: it has more than %d items.", f.name, f.limit)
	case f.typ.Kind() == reflect.String && utf8.RuneCountInString(value.String()) > f.limit:
		return fault.Malformed("Invalid input for %s: it is longer than %d characters.", f.name, f.limit)
	case f.enum != nil && !slices.Contains(f.enum, value.String()):
		return fault.Malformed("Invalid input for %s: %.60q is not one of %s.", f.name, value.String(), strings.Join(f.enum, ", "))
	}
	return nil
}

// A Shown is a resource as replies have it.
type Shown[T any] struct {
	Row *T
	// Only names the attributes to show; none is all.
	Only []string
}

// MarshalJSONTo writes the attributes.
func (s Shown[T]) MarshalJSONTo(out *jsontext.Encoder) error {
	if err := out.WriteToken(jsontext.BeginObject); err != nil {
		return err
	}
	for _, f := range Of[T]().fields {
		if f.hidden || f.filterOnly || len(s.Only) > 0 && !slices.Contains(s.Only, f.name) {
			continue
		}
		if err := f.write(out, f.of(s.Row)); err != nil {
			return err
		}
	}
	return out.WriteToken(jsontext.EndObject)
}

func (f *field) write(out *jsontext.Encoder, value reflect.Value) error {
	if err := out.WriteToken(jsontext.String(f.name)); err != nil {
		return err
	}
	if f.null && value.IsZero() {
		return out.WriteToken(jsontext.Null)
	}
	return json.MarshalEncode(out, value.Addr().Interface())
}
