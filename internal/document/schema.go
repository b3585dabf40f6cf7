package document

import (
	"maps"
	"reflect"
	"slices"
)

// SpecTypes holds, by name, the types that specs decode into. A nil type takes anything.
type SpecTypes struct {
	Modules map[string]reflect.Type
	// Services have their specs in a router's, under "services".
	Services map[string]reflect.Type
}

// A Schema is a JSON Schema of draft 7, the latest that all editors know.
//
// It accepts whatever the decoder does. It refuses wrong keys, shapes, choices and
// ranges too, but cannot know what a type's UnmarshalText or a module will say.
type Schema struct {
	Dialect     string `json:"$schema,omitempty"`
	Ref         string `json:"$ref,omitempty"`
	Title       string `json:"title,omitempty"`
	Description string `json:"description,omitempty"`

	Type      []string `json:"type,omitempty"`
	Enum      []any    `json:"enum,omitempty"`
	Pattern   string   `json:"pattern,omitempty"`
	MaxLength int      `json:"maxLength,omitempty"`
	Minimum   *int64   `json:"minimum,omitempty"`
	Maximum   *int64   `json:"maximum,omitempty"`

	Items      *Schema            `json:"items,omitempty"`
	Required   []string           `json:"required,omitempty"`
	Properties map[string]*Schema `json:"properties,omitempty"`
	// Others is the schema of the keys that are not among Properties, or false.
	Others any `json:"additionalProperties,omitempty"`

	AllOf []*Schema `json:"allOf,omitempty"`
	AnyOf []*Schema `json:"anyOf,omitempty"`
	If    *Schema   `json:"if,omitempty"`
	Then  *Schema   `json:"then,omitempty"`
	Else  *Schema   `json:"else,omitempty"`

	Definitions map[string]*Schema `json:"definitions,omitempty"`
}

const dialect = "http://json-schema.org/draft-07/schema#"

// Schema describes a document of any module, or a list of them.
func (types SpecTypes) Schema() *Schema {
	d := newDescriber(types.Services)
	names := slices.Sorted(maps.Keys(types.Modules))

	transaction := d.mapping(reflect.TypeFor[headerKeys]())
	transaction.Properties["rules"] = d.value(reflect.TypeFor[[]ruleKeys](), anyValue(""), true)
	choosesPackets := new(Schema)
	for _, key := range []string{"match", "in_port", "from", "to", "protocol", "reaches", "never_reaches"} {
		choosesPackets.AnyOf = append(choosesPackets.AnyOf, &Schema{Required: []string{key}})
	}
	transaction.Properties["expect"] = &Schema{AllOf: []*Schema{d.value(reflect.TypeFor[[]expectKeys](), anyValue(""), true), oneOrMany(choosesPackets, choosesPackets)}}
	for _, name := range names {
		transaction.Properties["module"].Enum = append(transaction.Properties["module"].Enum, spellings(name)...)
		if name != SwitchModule {
			transaction.AllOf = append(transaction.AllOf, &Schema{If: ofModule(name), Then: d.body(name, types.Modules[name])})
		}
	}
	for key, help := range headerHelp {
		transaction.Properties[key].Description = help
	}
	role := d.mapping(reflect.TypeFor[switchKeys]())
	role.Properties["spec"] = d.spec(types.Modules[SwitchModule])
	d.definitions["document"] = &Schema{If: ofModule(SwitchModule), Then: role, Else: transaction}

	schema := oneOrMany(reference("document"), reference("document"))
	schema.Dialect, schema.Title, schema.Definitions = dialect, "flowpact documents", d.definitions
	return schema
}

var headerHelp = map[string]string{
	"name":        "The transaction's name. Applying it again replaces it.",
	"module":      "The module that turns the spec into rules.",
	"priority":    "Its place in the chain: higher runs first. Unique on each switch.",
	"switches":    "Datapath ids, dp-desc values or names of switch documents. The default is every switch.",
	"after":       `The transactions whose edits it expects, or "*".`,
	"acknowledge": "The keys of the warnings that are meant. They show as notes.",
	"shadowed":    "What happens to a rule that earlier ones hide.",
	"mode":        "With audit, its drops become events and drop nothing.",
	"revision":    "The revision that it was edited from. It is refused if the document has changed since.",
	"spec":        "The module's own keys.",
	"rules":       "Raw rules, for module flows.",
	"sets":        "Address sets that matches name as $name, for module flows.",
	"port_groups": "Sets of ports that matches name as @name, for module flows.",
	"expect":      "What the whole chain must do with some connections or packets.",
}

func ofModule(name string) *Schema {
	return &Schema{Required: []string{"module"}, Properties: map[string]*Schema{"module": {Enum: spellings(name)}}}
}

// body describes the keys of a document that depend on its module.
func (d *describer) body(name string, spec reflect.Type) *Schema {
	nothing := &Schema{Type: []string{"null"}}
	if name == RawModule {
		return &Schema{Required: []string{"rules"}, Properties: map[string]*Schema{"spec": nothing}}
	}
	body := &Schema{Properties: map[string]*Schema{"spec": d.spec(spec), "rules": nothing, "sets": nothing, "port_groups": nothing}}
	if !mayBeEmpty(spec) {
		body.Required = []string{"spec"}
	}
	return body
}

// spec describes a whole spec, where nothing reads as an empty mapping.
func (d *describer) spec(t reflect.Type) *Schema {
	if t == nil {
		return &Schema{}
	}
	return d.value(t, anyValue(""), mayBeEmpty(t))
}

func mayBeEmpty(spec reflect.Type) bool {
	return spec == nil || subtree{root: &node{}}.Decode(reflect.New(spec).Interface()) == nil
}
