package attr

import (
	"fmt"
	"net/netip"
	"reflect"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/flowpact/flowpact/internal/neutron/fault"
	"github.com/flowpact/flowpact/module"
)

// A Matcher is an attribute that reads the values of its filter in its own way.
type Matcher interface {
	// Matcher is called on the zero value, and returns the test of an attribute of its type.
	Matcher(values []string) (func(attribute any) bool, error)
}

// A Ranker is an attribute that is not a plain value, but has an order.
type Ranker interface{ Rank() uint64 }

// A prefix is a [netip.Prefix], or a type that embeds one.
type prefix interface {
	Addr() netip.Addr
	Bits() int
}

// A Filter picks resources.
type Filter[T any] struct {
	Keeps func(*T) bool
	// Derived says that it must be given resources as they are shown.
	Derived bool
}

// Filter returns the filter for an attribute that has one of the values.
func (s *Schema[T]) Filter(name string, values []string) (Filter[T], error) {
	f := s.named[name]
	if f == nil || f.hidden || f.noQuery {
		return Filter[T]{}, fault.Malformed("%.60q is not an attribute to filter by.", name)
	}
	matches, err := f.matcher(values)
	return Filter[T]{func(row *T) bool { return matches(f.of(row)) }, f.derived}, err
}

func (f *field) matcher(values []string) (func(reflect.Value) bool, error) {
	if custom, ok := reflect.Zero(f.typ).Interface().(Matcher); ok {
		matches, err := custom.Matcher(values)
		return func(v reflect.Value) bool { return matches(v.Interface()) }, err
	}
	item := f.typ
	if item.Kind() == reflect.Slice {
		item = item.Elem()
	}
	if _, ok := orderKey(reflect.Zero(item)); !ok {
		return nil, fault.Malformed("%q is not an attribute to filter by.", f.name)
	}
	wanted := map[string]bool{}
	for _, text := range values {
		value := reflect.New(item)
		if text != "" {
			quoted, _ := jsontext.AppendQuote(nil, text) // It mends invalid UTF-8.
			if err := Unmarshal(f.name, quoted, value.Interface()); err != nil && item.Kind() == reflect.Bool {
				return nil, err
			} else if err != nil {
				continue // No resource has it. Clients look for a name where an id belongs.
			}
		}
		key, _ := orderKey(value.Elem())
		wanted[key] = true
	}
	isWanted := func(v reflect.Value) bool {
		key, _ := orderKey(v)
		return wanted[key]
	}
	if item == f.typ {
		return isWanted, nil
	}
	return func(list reflect.Value) bool {
		for _, v := range list.Seq2() {
			if isWanted(v) {
				return true
			}
		}
		return false
	}, nil
}

// orderKey returns text that sorts as the value does, if its type has an order.
func orderKey(v reflect.Value) (key string, ok bool) {
	switch v.Kind() {
	case reflect.String:
		return v.String(), true
	case reflect.Bool:
		return fmt.Sprint(v.Bool()), true
	case reflect.Int:
		return fmt.Sprintf("%020d", v.Int()), true // No attribute is negative.
	case reflect.Pointer:
		if v.IsNil() {
			_, ok = orderKey(reflect.Zero(v.Type().Elem()))
			return "", ok
		}
		return orderKey(v.Elem())
	}
	switch value := v.Interface().(type) {
	case netip.Addr:
		return fmt.Sprintf("%03d%s", value.BitLen(), value.AsSlice()), true
	case prefix:
		return fmt.Sprintf("%03d%s%03d", value.Addr().BitLen(), value.Addr().AsSlice(), value.Bits()), true
	case module.MAC:
		return string(value[:]), true
	case Ranker:
		return fmt.Sprintf("%020d", value.Rank()), true
	}
	return "", false
}

// An Order sorts resources by some attributes.
type Order[T any] struct {
	fields     []*field
	descending []bool
	// Derived says that it must be given resources as they are shown.
	Derived bool
}

// Order reads the parameters sort_key and sort_dir. Ties go by id.
func (s *Schema[T]) Order(keys, directions []string) (*Order[T], error) {
	if len(keys) != len(directions) {
		return nil, fault.Malformed("There must be as many sort_key as sort_dir.")
	}
	order := &Order[T]{}
	directions = slices.Concat(directions, []string{"asc"})
	for i, name := range slices.Concat(keys, []string{"id"}) {
		f := s.named[name]
		if f == nil || f.hidden || f.noQuery {
			return nil, fault.Malformed("%.60q is not an attribute to sort by.", name)
		}
		f = s.named[f.order]
		if _, ok := orderKey(reflect.Zero(f.typ)); !ok {
			return nil, fault.Malformed("%q is not an attribute to sort by.", name)
		}
		if directions[i] != "asc" && directions[i] != "desc" {
			return nil, fault.Malformed("sort_dir is asc or desc, not %.60q.", directions[i])
		}
		if !slices.Contains(order.fields, f) {
			order.fields, order.descending = append(order.fields, f), append(order.descending, directions[i] == "desc")
			order.Derived = order.Derived || f.derived
		}
	}
	return order, nil
}

// After sorts the rows that come after a marker, or all of them if it is nil.
// In reverse, that is those before it, nearest first.
func (o *Order[T]) After(rows []*T, marker *T, reverse bool) []*T {
	type keyed struct {
		row  *T
		keys []string
	}
	withKeys := func(row *T) keyed {
		keys := make([]string, len(o.fields))
		for i, f := range o.fields {
			keys[i], _ = orderKey(f.of(row))
		}
		return keyed{row, keys}
	}
	compare := func(a, b keyed) int {
		for i := range a.keys {
			if sign := strings.Compare(a.keys[i], b.keys[i]); sign != 0 {
				if o.descending[i] != reverse {
					return -sign
				}
				return sign
			}
		}
		return 0
	}

	list := make([]keyed, len(rows))
	for i, row := range rows {
		list[i] = withKeys(row)
	}
	if marker != nil {
		last := withKeys(marker)
		list = slices.DeleteFunc(list, func(k keyed) bool { return compare(k, last) <= 0 })
	}
	slices.SortFunc(list, compare)
	sorted := make([]*T, len(list))
	for i, k := range list {
		sorted[i] = k.row
	}
	return sorted
}
