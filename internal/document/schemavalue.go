package document

import (
	"encoding"
	"encoding/json"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/flowpact/flowpact/module"
)

// A describer makes the schemas of types. It follows [report.decode] case by case.
type describer struct {
	services    map[string]reflect.Type
	names       map[reflect.Type]string
	definitions map[string]*Schema
}

func newDescriber(services map[string]reflect.Type) *describer {
	return &describer{services: services, names: map[reflect.Type]string{}, definitions: map[string]*Schema{}}
}

// anyScalar is what text may be written as: "match: 1" is a match.
var anyScalar = []string{"string", "number", "boolean"}

const addressPattern = `([0-9]+(\.[0-9]+){3}|[0-9A-Fa-f]*:[0-9A-Fa-f:.]+)`

// knownText says what the package module's own types take, and catches the grosser slips.
var knownText = map[reflect.Type]Schema{
	reflect.TypeFor[module.Addr]():       {Description: "An IP address.", Type: []string{"string"}, Pattern: "^" + addressPattern + "$"},
	reflect.TypeFor[module.Prefix]():     {Description: "A network, such as 10.0.0.0/24, or one address.", Type: []string{"string"}, Pattern: "^" + addressPattern + "(/[0-9]+)?$"},
	reflect.TypeFor[module.HostPrefix](): {Description: "An address with its prefix length, such as 10.0.0.1/24.", Type: []string{"string"}, Pattern: "^" + addressPattern + "/[0-9]+$"},
	reflect.TypeFor[module.AddrRange]():  {Description: "An address, a prefix or a range, such as 10.0.0.5-10.0.0.9.", Type: []string{"string"}},
	reflect.TypeFor[module.Endpoint]():   {Description: "An address with an optional port, such as 10.0.0.1:80 or [fd00::1]:80.", Type: []string{"string"}},
	reflect.TypeFor[module.MAC]():        {Description: "An Ethernet address.", Type: []string{"string", "number"}, Pattern: `^[0-9A-Fa-f:.-]+$`},
	reflect.TypeFor[module.PortName]():   {Description: "The name of a switch port.", Type: anyScalar, MaxLength: module.MaxPortName},
	reflect.TypeFor[module.Port]():       {Description: "A port, from 1 to 65535.", Type: []string{"integer", "string"}, Minimum: new(int64(1)), Maximum: new(int64(65535)), Pattern: `^\s*[0-9]+\s*$`},
	reflect.TypeFor[module.PortRange]():  {Description: "A port or a range, such as 8000-8100.", Type: []string{"integer", "string"}, Minimum: new(int64(1)), Maximum: new(int64(65535)), Pattern: `^\s*[0-9]+\s*([-:]\s*[0-9]+\s*)?$`},
	reflect.TypeFor[module.Protocol]():   {Description: "A name such as tcp, udp, sctp or icmp, or a number.", Type: []string{"integer", "string"}, Minimum: new(int64(1)), Maximum: new(int64(255))},
	reflect.TypeFor[module.Timeout]():    {Description: "Whole seconds, such as 90s or 5m.", Type: []string{"integer", "string"}, Minimum: new(int64(1)), Maximum: new(int64(65535))},
}

// value describes a type. An optional key may also be left without a value.
func (d *describer) value(t reflect.Type, f *field, optional bool) *Schema {
	s := d.present(t, f)
	switch {
	case !optional:
		return s
	case s.Type == nil && s.Enum == nil:
		return &Schema{Description: s.Description, If: &Schema{Type: []string{"null"}}, Else: s}
	case s.Enum != nil:
		s.Enum = append(s.Enum, nil)
	default:
		s.Type = append(slices.Clip(s.Type), "null")
	}
	return s
}

func (d *describer) present(t reflect.Type, f *field) *Schema {
	if known, ok := knownText[t]; ok {
		return &known
	}
	switch kind := t.Kind(); {
	case kind == reflect.Pointer:
		return d.present(t.Elem(), f)
	case isDeferred(t):
		return &Schema{}
	case reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
		if kind == reflect.Struct && len(shapeOf(t).fields) > 0 {
			return &Schema{If: &Schema{Type: anyScalar}, Else: d.define(t, d.mapping)}
		}
		return &Schema{Type: anyScalar}
	case kind == reflect.Struct:
		return d.define(t, d.mapping)
	case kind == reflect.Map, kind == reflect.Slice:
		return d.collection(t, f)
	}
	return scalarSchema(t, f)
}

// isDeferred reports whether a value is kept as it is, for a later decoding.
func isDeferred(t reflect.Type) bool {
	return t == reflect.TypeFor[node]() || t == reflect.TypeFor[module.Spec]()
}

func (d *describer) collection(t reflect.Type, f *field) *Schema {
	describe := func(t reflect.Type) *Schema {
		item := d.value(t.Elem(), f, t.Elem().Kind() == reflect.Slice)
		if t.Kind() == reflect.Map {
			return &Schema{Type: []string{"object"}, Others: item}
		}
		return oneOrMany(d.present(t.Elem(), f), item)
	}
	switch elem := t.Elem().Kind(); {
	case f.name == "services" && t == reflect.TypeFor[map[string]module.Spec]():
		s := &Schema{Type: []string{"object"}, Properties: map[string]*Schema{}, Others: false}
		for name, spec := range d.services {
			s.Properties[name] = d.spec(spec)
		}
		return s
	case t.Name() != "" && (elem == reflect.Map || elem == reflect.Slice || elem == reflect.Pointer):
		return d.define(t, describe) // It may hold itself.
	}
	return describe(t)
}

// oneOrMany describes a list, for which a lone item may stand.
func oneOrMany(lone, item *Schema) *Schema {
	return &Schema{Description: lone.Description, If: &Schema{Type: []string{"array"}}, Then: &Schema{Items: item}, Else: lone}
}

var notInName = regexp.MustCompile(`[^A-Za-z0-9.]+`)

// define describes a named type once, so that it may contain itself.
func (d *describer) define(t reflect.Type, describe func(reflect.Type) *Schema) *Schema {
	if t.Name() == "" {
		return describe(t)
	}
	name, known := d.names[t]
	if !known {
		for name = notInName.ReplaceAllString(t.String(), "_"); d.definitions[name] != nil; {
			name += "_"
		}
		d.names[t], d.definitions[name] = name, &Schema{}
		d.definitions[name] = describe(t)
	}
	return reference(name)
}

func reference(name string) *Schema { return &Schema{Ref: "#/definitions/" + name} }

func (d *describer) mapping(t reflect.Type) *Schema {
	s := &Schema{Type: []string{"object"}, Properties: map[string]*Schema{}, Others: false}
	for _, f := range shapeOf(t).fields {
		member := t.FieldByIndex(f.index)
		value := d.value(member.Type, f, !f.required)
		if help := member.Tag.Get("doc"); help != "" {
			if value.Ref != "" {
				value = &Schema{AllOf: []*Schema{value}} // Draft 7 ignores what stands beside a reference.
			}
			value.Description = help
		}
		if s.Properties[f.name] = value; f.required {
			s.Required = append(s.Required, f.name)
		}
	}
	return s
}

func scalarSchema(t reflect.Type, f *field) *Schema {
	switch zero := reflect.Zero(t); {
	case t.Kind() == reflect.String && f.enum != nil:
		s := &Schema{}
		for _, choice := range f.enum {
			s.Enum = append(s.Enum, spellings(choice)...)
		}
		return s
	case t.Kind() == reflect.String:
		return &Schema{Type: anyScalar}
	case t.Kind() == reflect.Bool:
		return &Schema{Type: []string{"boolean", "string"}, Pattern: anyCase("^(true|yes|on|false|no|off)$")}
	case zero.CanInt():
		most := int64(math.MaxInt64) >> (64 - t.Bits())
		return integerSchema(max(-most-1, f.min), min(most, f.max))
	case zero.CanUint():
		return integerSchema(max(0, f.min), min(int64(min(math.MaxInt64, ^uint64(0)>>(64-t.Bits()))), f.max))
	case zero.CanFloat():
		return &Schema{Type: []string{"number", "string"}, Pattern: anyCase(`^[-+]?([0-9_]*\.?[0-9_]*(e[-+]?[0-9_]+)?|0x.+|inf|infinity|nan)$`)}
	}
	return &Schema{Type: []string{"null"}, Description: "A document cannot hold this key's type."}
}

func integerSchema(least, most int64) *Schema {
	s := &Schema{Type: []string{"integer", "string"}, Pattern: `^([-+]?[0-9]+|0x[0-9A-Fa-f_]+)(\.0)?$`}
	if least > math.MinInt64 {
		s.Minimum = &least
	}
	if most < math.MaxInt64 {
		s.Maximum = &most
	}
	return s
}

// spellings returns a word, and the number or boolean that an editor takes it for.
func spellings(word string) []any {
	var other any
	if json.Unmarshal([]byte(word), &other) == nil {
		switch other.(type) {
		case bool, float64:
			return []any{word, other}
		}
	}
	return []any{word}
}

// anyCase makes a pattern ignore case, for which JSON Schema has no flag.
func anyCase(pattern string) string {
	return regexp.MustCompile(`[a-z]`).ReplaceAllStringFunc(pattern, func(letter string) string {
		return "[" + letter + strings.ToUpper(letter) + "]"
	})
}
