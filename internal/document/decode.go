package document

import (
	"encoding"
	"errors"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/flowpact/flowpact/internal/support/parallel"
	"github.com/flowpact/flowpact/internal/support/spell"
	"github.com/flowpact/flowpact/module"
)

// A field is a key of a mapping, and what its value must be.
type field struct {
	name     string
	index    []int
	required bool
	secret   bool
	enum     []string
	min, max int64
}

func anyValue(name string) *field { return &field{name: name, min: math.MinInt64, max: math.MaxInt64} }

// A shape lists the keys of a struct type.
type shape struct {
	fields []*field
	names  []string
}

var shapes sync.Map // reflect.Type to *shape

func shapeOf(t reflect.Type) *shape {
	if known, ok := shapes.Load(t); ok {
		return known.(*shape)
	}
	s := &shape{}
	for _, member := range reflect.VisibleFields(t) {
		name, _, _ := strings.Cut(member.Tag.Get("json"), ",")
		if !member.IsExported() || name == "-" || member.Anonymous && name == "" {
			continue
		}
		if name == "" {
			name = strings.ToLower(member.Name)
		}
		f := anyValue(name)
		f.index, f.required = member.Index, member.Tag.Get("required") == "true"
		f.secret = member.Tag.Get("secret") == "true"
		if enum := member.Tag.Get("enum"); enum != "" {
			f.enum = strings.Split(enum, ",")
		}
		if least, err := strconv.ParseInt(member.Tag.Get("minimum"), 10, 64); err == nil {
			f.min = least
		}
		if most, err := strconv.ParseInt(member.Tag.Get("maximum"), 10, 64); err == nil {
			f.max = most
		}
		s.fields, s.names = append(s.fields, f), append(s.names, name)
	}
	shapes.Store(t, s)
	return s
}

// decode fills v from n, reporting every mistake on the way.
func (r *report) decode(n *node, v reflect.Value, f *field) {
	if r.secrets != nil && strings.Contains(n.text, "@") && urlWithPassword.MatchString(n.text) {
		r.secrets.add("", n)
	}
	if v.Kind() == reflect.Pointer {
		v.Set(reflect.New(v.Type().Elem()))
		r.decode(n, v.Elem(), f)
		return
	}
	switch into := v.Addr().Interface().(type) {
	case *node:
		*into = *n
		return
	case *module.Spec:
		*into = subtree{r.file, f.name, n, r.secrets}
		return
	case encoding.TextUnmarshaler:
		if n.kind == scalar {
			if err := into.UnmarshalText([]byte(n.text)); err != nil {
				r.errorf(n.position, "%s: %v", f.name, err)
			}
			return
		}
		// A struct with keys of its own takes text as a short form.
		if v.Kind() != reflect.Struct || len(shapeOf(v.Type()).fields) == 0 {
			r.mismatch(n, f, "a single value")
			return
		}
	}
	switch v.Kind() {
	case reflect.Struct:
		r.decodeStruct(n, v, f)
	case reflect.Map:
		r.decodeMap(n, v, f)
	case reflect.Slice:
		items := n.items()
		v.Set(reflect.MakeSlice(v.Type(), len(items), len(items)))
		if len(items) > longList && r.decodeTogether(items, v, f) {
			return
		}
		for i := range items {
			r.decode(&items[i], v.Index(i), f)
		}
	default:
		r.decodeScalar(n, v, f)
	}
}

const longList = 1024

// decodeTogether decodes a list on all processors, and reports whether it has no mistake. Mistakes must be found in order.
func (r *report) decodeTogether(items []node, v reflect.Value, f *field) bool {
	var failed atomic.Bool
	parallel.Each(len(items), longList/4, func() func(int) {
		own := &report{file: r.file, secrets: r.secrets}
		return func(i int) {
			if failed.Load() {
				return
			}
			if own.decode(&items[i], v.Index(i), f); own.count > 0 {
				failed.Store(true)
			}
		}
	})
	return !failed.Load()
}

func (r *report) mismatch(n *node, f *field, want string) {
	r.errorf(n.position, "%s: expected %s, found %v", f.name, want, n)
}

func (r *report) decodeStruct(n *node, v reflect.Value, outer *field) {
	if n.kind != mapping {
		r.mismatch(n, outer, "a mapping of keys to values")
		return
	}
	s := shapeOf(v.Type())
	var room [16]*node
	seen := append(room[:0], make([]*node, len(s.fields))...)
	var misspelt []string
	for key, value := range n.entries() {
		i := slices.Index(s.names, key.text)
		switch {
		case i < 0:
			r.errorf(key.position, "unknown key %v; %s", key, Suggest(key.text, s.names))
			misspelt = append(misspelt, spell.Nearest(key.text, s.names))
			continue
		case seen[i] != nil:
			r.duplicateKey(key, seen[i])
			continue
		}
		seen[i] = key
		f := s.fields[i]
		target := v.FieldByIndex(f.index)
		switch {
		case value.kind == null && f.required:
			r.errorf(key.position, "%q has no value", f.name)
		case value.kind != null && f.secret:
			r.decodeSecret(value, target, f)
		case value.kind != null || target.Kind() == reflect.Slice:
			r.decode(value, target, f)
		}
	}
	for i, f := range s.fields {
		if f.required && seen[i] == nil && !slices.Contains(misspelt, f.name) {
			r.errorf(n.position, "missing key %q", f.name)
		}
	}
}

// decodeSecret places its mistakes and says no more, as their messages quote values.
func (r *report) decodeSecret(n *node, v reflect.Value, f *field) {
	r.secrets.add(f.name, n)
	var quiet report
	quiet.decode(n, v, f)
	for _, mistake := range quiet.kept {
		r.errorf(position{int32(mistake.Line), int32(mistake.Column)}, "%s: this secret is not of the form that the module takes", f.name)
	}
}

func (r *report) duplicateKey(key, first *node) {
	hint := ""
	if key.text == "name" {
		hint = `; a line of "---" starts another document, and "- " another item`
	}
	r.errorf(key.position, "duplicate key %v: also on line %d%s", key, first.line, hint)
}

func (r *report) decodeMap(n *node, v reflect.Value, f *field) {
	if n.kind != mapping {
		r.mismatch(n, f, "a mapping of names to values")
		return
	}
	v.Set(reflect.MakeMap(v.Type()))
	seen := map[string]*node{}
	for key, value := range n.entries() {
		if first := seen[key.text]; first != nil {
			r.duplicateKey(key, first)
			continue
		}
		seen[key.text] = key
		name, item := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		r.decode(key, name, anyValue(f.name))
		r.decode(value, item, f)
		v.SetMapIndex(name, item)
	}
}

func (r *report) decodeScalar(n *node, v reflect.Value, f *field) {
	switch {
	case v.Kind() == reflect.String:
		switch {
		case n.kind != scalar:
			r.mismatch(n, f, "text")
		case f.enum != nil && !slices.Contains(f.enum, n.text):
			r.errorf(n.position, "%s: unknown value %v; %s", f.name, n, Suggest(n.text, f.enum))
		default:
			v.SetString(n.text)
		}
	case v.Kind() == reflect.Bool:
		switch strings.ToLower(n.text) {
		case "true", "yes", "on":
			v.SetBool(true)
		case "false", "no", "off":
			v.SetBool(false)
		default:
			r.mismatch(n, f, "true or false")
		}
	case v.CanInt() || v.CanUint():
		r.decodeInteger(n, v, f)
	case v.CanFloat():
		number, err := strconv.ParseFloat(n.text, v.Type().Bits())
		if err != nil {
			r.mismatch(n, f, "a number")
		}
		v.SetFloat(number)
	default:
		r.errorf(n.position, "%s: the module declares this key with a type that a document cannot hold", f.name)
	}
}

func (r *report) decodeInteger(n *node, v reflect.Value, f *field) {
	least, most := int64(0), int64(min(math.MaxInt64, ^uint64(0)>>(64-v.Type().Bits())))
	if v.CanInt() {
		most = math.MaxInt64 >> (64 - v.Type().Bits())
		least = -most - 1
	}
	least, most = max(least, f.min), min(most, f.max)

	base := 10 // a leading zero does not mean octal
	if strings.HasPrefix(n.text, "0x") {
		base = 0
	}
	number, err := strconv.ParseInt(strings.TrimSuffix(n.text, ".0"), base, 64) // some JSON writers add that
	switch {
	case errors.Is(err, strconv.ErrSyntax):
		r.mismatch(n, f, "a whole number")
	case err != nil || number < least || number > most:
		r.errorf(n.position, "%s: expected a number from %d to %d, found %v", f.name, least, most, n)
	case v.CanInt():
		v.SetInt(number)
	default:
		v.SetUint(uint64(number))
	}
}
