package policy

import (
	"errors"
	"reflect"

	"github.com/flowpact/flowpact/internal/document"
	"github.com/flowpact/flowpact/internal/document/build"
	"github.com/flowpact/flowpact/module"
)

// SpecTypes returns the types that a controller decodes its documents into.
func SpecTypes(registry *build.Registry, services []module.Service) document.SpecTypes {
	types := document.SpecTypes{
		Modules:  map[string]reflect.Type{document.SwitchModule: reflect.TypeFor[switchSpec]()},
		Services: map[string]reflect.Type{},
	}
	for _, name := range registry.Names() {
		m := registry.Module(name)
		target, err := probe(m.Build)
		// A module that is only a service refuses to build before it looks at a spec.
		if _, isService := m.(module.Service); !isService || target != nil || err == nil {
			types.Modules[name] = target
		}
	}
	for _, service := range services {
		if _, taken := types.Services[service.Name()]; !taken {
			types.Services[service.Name()], _ = probe(service.Observe)
		}
	}
	return types
}

var errProbed = errors.New("there is no spec to decode")

// A specProbe notes the first type that it is decoded into.
type specProbe struct{ target reflect.Type }

func (p *specProbe) Decode(into any) error {
	if t := reflect.TypeOf(into); p.target == nil && t != nil && t.Kind() == reflect.Pointer {
		p.target = t.Elem()
	}
	return errProbed
}

// probe learns a spec's type from the code that reads it, which must have no side
// effect. So no module has to declare its type, however it is made or wrapped.
func probe[T any](read func(module.Spec) (T, error)) (reflect.Type, error) {
	var p specProbe
	_, err := read(&p)
	return p.target, err
}
