package document

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"unicode"

	"github.com/flowpact/flowpact/internal/support/memory"
	"github.com/flowpact/flowpact/internal/support/spell"
	"github.com/flowpact/flowpact/module"
)

// The keys of a document and a rule.
type (
	headerKeys struct {
		Name        name                `json:"name" required:"true"`
		Module      name                `json:"module" required:"true"`
		Priority    int32               `json:"priority" required:"true"`
		Switches    []string            `json:"switches"`
		After       []name              `json:"after"`
		Shadowed    module.Shadowed     `json:"shadowed" enum:"promote,keep,reject"`
		Mode        string              `json:"mode" enum:"enforce,audit"`
		Rules       node                `json:"rules"`
		Sets        map[string][]string `json:"sets"`
		Groups      map[string][]string `json:"port_groups"`
		Spec        node                `json:"spec"`
		Expect      node                `json:"expect"`
		Acknowledge []string            `json:"acknowledge"`
		Revision    *uint64             `json:"revision"`
	}
	switchKeys struct {
		Name     name    `json:"name" required:"true"`
		Module   name    `json:"module" required:"true"`
		Spec     node    `json:"spec"`
		Revision *uint64 `json:"revision"`
	}
	ruleKeys struct {
		ID       string          `json:"id"`
		Pipeline module.Pipeline `json:"pipeline" enum:"ingress,egress"`
		Stage    int32           `json:"stage" minimum:"0"`
		Priority int32           `json:"priority"`
		Match    module.Match    `json:"match" required:"true"`
		Actions  module.Actions  `json:"actions" required:"true"`
		Override bool            `json:"override"`
		Fallback bool            `json:"fallback"`
		Log      bool            `json:"log"`
	}
)

type name string

func (n *name) UnmarshalText(text []byte) error {
	*n = name(text)
	if strings.Contains(string(text), "/") {
		return fmt.Errorf(`%.60q has a "/", which separates a transaction from its rule in reports`, text)
	}
	return CheckID(string(text))
}

// CheckID tells why id cannot name a rule, or returns nil.
func CheckID(id string) error {
	switch {
	case id == "":
		return errors.New("it is empty")
	case len(id) > MaxName:
		return fmt.Errorf("it is longer than %d bytes", MaxName)
	case strings.ContainsFunc(id, func(r rune) bool { return !unicode.IsPrint(r) }):
		return fmt.Errorf("%q has a control or invisible character", id)
	case strings.TrimSpace(id) != id:
		return fmt.Errorf("%q starts or ends with a space", id)
	}
	return nil
}

func decodeDocument(root *node, r *report) *Document {
	doc := &Document{File: r.file, Line: int(root.line)}
	if root.kind != mapping {
		r.errorf(root.position, "expected a document with name, module and priority, found %v", root)
		return doc
	}
	var keys headerKeys
	for key, value := range root.entries() {
		switch key.text {
		case "rules", "expect":
		case "spec":
			r.halt.Take(value.countItems() * memory.Item)
		case "switches":
			r.halt.Take(value.countItems() * memory.Selector)
		default:
			r.halt.Take(value.countItems() * memory.Member)
		}
	}
	_, kind := root.entry("module")
	if priority, _ := root.entry("priority"); kind != nil && kind.text != SwitchModule && priority == nil &&
		spell.Nearest(kind.text, []string{SwitchModule}) != "" {
		r.errorf(kind.position, "unknown module %q; did you mean %q?", kind.text, SwitchModule)
		return doc
	}
	if kind != nil && kind.text == SwitchModule {
		var few switchKeys
		r.decode(root, reflect.ValueOf(&few).Elem(), anyValue("switch document"))
		keys.Name, keys.Module, keys.Revision = few.Name, few.Module, few.Revision
	} else {
		r.decode(root, reflect.ValueOf(&keys).Elem(), anyValue("document"))
	}
	doc.Name, doc.Module, doc.Priority = string(keys.Name), string(keys.Module), int(keys.Priority)
	doc.Switches, doc.Shadowed, doc.Revision = keys.Switches, keys.Shadowed, keys.Revision
	doc.Acknowledge, doc.Audit = keys.Acknowledge, keys.Mode == "audit"
	for _, earlier := range keys.After {
		doc.After = append(doc.After, string(earlier))
	}
	if doc.Name == module.Any || doc.Name == "." || doc.Name == ".." {
		r.errorf(root.find("name").position, "name: %q is reserved", doc.Name)
	}
	for i, selector := range doc.Switches {
		if err := CheckID(selector); err != nil {
			r.errorf(root.find(module.Path("switches").Index(i)).position, "switches: %v", err)
		}
	}
	doc.Expect = decodeExpectations(keys.Expect.items(), r)

	rules, _ := root.entry("rules")
	switch {
	case doc.Module == RawModule:
		if keys.Spec.kind != null {
			key, _ := root.entry("spec")
			r.errorf(key.position, `module %s takes "rules" and no "spec"`, RawModule)
		} else if rules == nil && r.count == 0 {
			r.errorf(root.position, `missing key "rules"`)
		}
		doc.raw.Sets, doc.raw.PortGroups = keys.Sets, keys.Groups
		doc.raw.Rules, doc.ruleLines = decodeRules(keys.Rules.items(), 0, r)
	case doc.Module == "", doc.Module == SwitchModule:
	case spell.Nearest(doc.Module, []string{RawModule}) != "" && rules != nil:
		r.errorf(root.find("module").position, "unknown module %q; did you mean %q?", doc.Module, RawModule)
	default:
		for _, name := range []string{"rules", "sets", "port_groups"} {
			if key, value := root.entry(name); key != nil && value.kind != null {
				r.errorf(key.position, `only module %s takes %q here; the keys of module %s go under "spec"`,
					RawModule, name, doc.Module)
			}
		}
	}
	return doc
}

// rulesPath is the origin of raw rules, before their index.
const rulesPath module.Path = "rules"

// decodeRules reads rules that have some before them in their list.
func decodeRules(items []node, before int, r *report) ([]module.Rule, []int32) {
	r.halt.Take(len(items) * memory.Item)
	rules, lines := make([]module.Rule, len(items)), make([]int32, len(items))
	ids := make(idSet, len(items))
	var keys ruleKeys
	target, f := reflect.ValueOf(&keys).Elem(), anyValue("rules")
	for i := range items {
		keys = ruleKeys{}
		r.decodeStruct(&items[i], target, f)
		lines[i] = items[i].line
		rules[i] = module.Rule{
			ID:       ids.claim(cmp.Or(keys.ID, strconv.Itoa(before+i+1)), &items[i], r),
			Pipeline: keys.Pipeline, Stage: int(keys.Stage), Priority: int(keys.Priority),
			Match: keys.Match, Actions: keys.Actions,
			Override: keys.Override, Fallback: keys.Fallback, Log: keys.Log,
			Origin: rulesPath.Index(i),
		}
	}
	return rules, lines
}

// An idSet holds the ids of a list, with their lines.
type idSet map[string]int32

// claim checks the id of an item, and returns it.
func (ids idSet) claim(id string, item *node, r *report) string {
	if err := CheckID(id); err != nil {
		r.errorf(item.find("id").position, "id: %v", err)
	}
	if line, taken := ids[id]; taken {
		r.errorf(item.find("id").position, "duplicate id %q: also on line %d", id, line)
	} else {
		ids[id] = item.line
	}
	return id
}
