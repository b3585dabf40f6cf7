// Package attr applies the rules that all resources share. It reads them from
// the tags of a struct: `json` names an attribute, and `api` lists its traits.
//
//	post, put   it may be given on creation, or in an update
//	required    it must be given on creation
//	null        its zero value is null on the wire
//	nullable    null is accepted for its zero value, but never shown
//	derived     it is worked out when the resource is shown
//	hidden      it is never shown
//	filteronly  it is never shown, but lists can be filtered by it
//	anyid       text that is no UUID is taken too, so that the reply is 404 and not 400
//	noquery     it is neither a filter nor a sort key
//	max=N       the limit on its length, in place of the default
//	enum=a|b    its only values
//	order=NAME  it sorts as that attribute does
package attr

import (
	"reflect"
	"strconv"
	"strings"
	"sync"
)

// Default limits on lengths.
const (
	maxText = 255
	maxList = 1000
)

// A Schema is the attributes of a resource.
type Schema[T any] struct {
	fields []*field
	named  map[string]*field
}

type field struct {
	name  string
	index []int
	typ   reflect.Type

	post, put, required, null, nullable, derived, hidden, filterOnly, anyID, noQuery bool

	limit int
	enum  []string
	order string
}

var schemas sync.Map

// Of returns the schema of a struct.
func Of[T any]() *Schema[T] {
	typ := reflect.TypeFor[T]()
	if known, ok := schemas.Load(typ); ok {
		return known.(*Schema[T])
	}
	s := &Schema[T]{named: map[string]*field{}}
	for _, member := range reflect.VisibleFields(typ) {
		if name := member.Tag.Get("json"); name != "" {
			f := newField(name, member)
			s.fields, s.named[name] = append(s.fields, f), f
		}
	}
	schemas.Store(typ, s)
	return s
}

func newField(name string, member reflect.StructField) *field {
	f := &field{name: name, index: member.Index, typ: member.Type, limit: maxText, order: name}
	if f.typ.Kind() == reflect.Slice {
		f.limit = maxList
	}
	flags := map[string]*bool{
		"post": &f.post, "put": &f.put, "required": &f.required, "null": &f.null, "nullable": &f.nullable,
		"derived": &f.derived, "hidden": &f.hidden, "filteronly": &f.filterOnly, "anyid": &f.anyID, "noquery": &f.noQuery,
	}
	for trait := range strings.FieldsSeq(member.Tag.Get("api")) {
		switch key, value, _ := strings.Cut(trait, "="); {
		case flags[key] != nil:
			*flags[key] = true
		case key == "max":
			f.limit, _ = strconv.Atoi(value)
		case key == "enum":
			f.enum = strings.Split(value, "|")
		case key == "order":
			f.order = value
		default:
			panic("attribute " + name + " has the unknown trait " + trait)
		}
	}
	return f
}

func (f *field) of(row any) reflect.Value { return reflect.ValueOf(row).Elem().FieldByIndex(f.index) }
