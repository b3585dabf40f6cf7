package build

import "github.com/flowpact/flowpact/module"

// Module returns the module with a name, or nil.
func (r *Registry) Module(name string) module.Module {
	if m := r.modules[name]; m != nil {
		return m.Module
	}
	return nil
}
