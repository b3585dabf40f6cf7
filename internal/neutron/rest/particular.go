package rest

import (
	"cmp"
	"net/http"

	"github.com/flowpact/flowpact/internal/neutron/fault"
	"github.com/flowpact/flowpact/internal/neutron/resource"
	"github.com/flowpact/flowpact/internal/policy/rights"
)

func (a *api) serveGroups() {
	groups := serve(a, "security-groups", func(s *resource.State) *resource.Collection[resource.Group, *resource.Group] { return s.Groups })
	groups.beforeList = func(c call) (err error) {
		query := c.URL.Query()
		project := cmp.Or(query.Get("project_id"), query.Get("tenant_id"), resource.DefaultProject)
		mayWrite := rights.MayUse(rights.Caller(c.Context()), a.service.Name()) == nil
		if mayWrite && resource.IsProject(project) && !a.service.View().HasDefaultGroup(project) {
			_, err = a.service.Change(c.Context(), func(tx *resource.Tx) error {
				tx.DefaultGroup(project)
				return nil
			})
		}
		return err
	}
}

func (a *api) serveAddressGroups() {
	groups := serve(a, "address-groups", func(s *resource.State) *resource.Collection[resource.AddressGroup, *resource.AddressGroup] {
		return s.AddressGroups
	})
	action := func(name string, do func(*resource.Tx, *resource.AddressGroup, []resource.Source) error) {
		a.route(http.MethodPut, groups.path+"/{id}/"+name, func(c call) (int, any, error) {
			var given struct {
				Addresses []resource.Source `json:"addresses"`
			}
			if err := c.decode(&given); err != nil {
				return 0, nil, err
			}
			if given.Addresses == nil {
				return 0, nil, fault.Malformed(`The body must be {"addresses": [...]}.`)
			}
			return groups.changeAndShow(c, func(tx *resource.Tx, g *resource.AddressGroup) error { return do(tx, g, given.Addresses) })
		})
	}
	action("add_addresses", (*resource.Tx).AddAddresses)
	action("remove_addresses", (*resource.Tx).RemoveAddresses)
}

func (a *api) serveFloatingIPs() {
	serve(a, "floatingips", func(s *resource.State) *resource.Collection[resource.FloatingIP, *resource.FloatingIP] {
		return s.FloatingIPs
	})
	forwardings := serve(a, "floatingips/{parent}/port_forwardings", func(s *resource.State) *resource.Collection[resource.Forwarding, *resource.Forwarding] {
		return s.Forwardings
	})
	forwardings.parent = &parent[resource.Forwarding]{
		children: (*resource.State).ForwardingsOf,
		of:       func(f *resource.Forwarding) *resource.ID { return &f.FloatingIPID },
		exists: func(s *resource.State, id resource.ID) error {
			_, err := s.FloatingIPs.Get(id)
			return err
		},
	}
}

func (a *api) serveRouters() {
	routers := serve(a, "routers", func(s *resource.State) *resource.Collection[resource.Router, *resource.Router] { return s.Routers })
	onInterface := func(name string, do func(*resource.Tx, *resource.Router, resource.InterfaceRequest) (*resource.Interface, error)) {
		a.route(http.MethodPut, routers.path+"/{id}/"+name, func(c call) (int, any, error) {
			var given resource.InterfaceRequest
			if err := c.decode(&given); err != nil {
				return 0, nil, err
			}
			var reply *resource.Interface
			_, err := routers.change(c, func(tx *resource.Tx, r *resource.Router) (err error) {
				reply, err = do(tx, r, given)
				return err
			})
			return http.StatusOK, reply, err
		})
	}
	onRoutes := func(name string, do func(*resource.Tx, *resource.Router, []resource.Route) error) {
		a.route(http.MethodPut, routers.path+"/{id}/"+name, func(c call) (int, any, error) {
			var given struct {
				Router struct {
					Routes []resource.Route `json:"routes"`
				} `json:"router"`
			}
			if err := c.decode(&given); err != nil {
				return 0, nil, err
			}
			if given.Router.Routes == nil {
				return 0, nil, fault.Malformed(`The body must be {"router": {"routes": [...]}}.`)
			}
			return routers.changeAndShow(c, func(tx *resource.Tx, r *resource.Router) error { return do(tx, r, given.Router.Routes) })
		})
	}
	onInterface("add_router_interface", (*resource.Tx).AddInterface)
	onInterface("remove_router_interface", (*resource.Tx).RemoveInterface)
	onRoutes("add_extraroutes", (*resource.Tx).AddRoutes)
	onRoutes("remove_extraroutes", (*resource.Tx).RemoveRoutes)
	a.route(http.MethodGet, routers.path+"/{id}/l3-agents", a.routerHosts)
}

// An agent is a router's gateway host, in the form in which clients ask which one is active.
type agent struct {
	ID      string `json:"id"`
	Type    string `json:"agent_type"`
	Binary  string `json:"binary"`
	Host    string `json:"host"`
	Alive   bool   `json:"alive"`
	Up      bool   `json:"admin_state_up"`
	HAState string `json:"ha_state"`
}

func (a *api) routerHosts(c call) (int, any, error) {
	view := a.service.View()
	router, err := view.Routers.Get(c.id("id"))
	if err != nil {
		return 0, nil, err
	}
	active := view.Routers.Show(view, router).ActiveHost != ""
	var agents []agent
	for i, host := range view.Fabric.Gateways(router.ID) {
		state := "standby"
		if active && i == 0 {
			state = "active"
		}
		agents = append(agents, agent{host.ID, "L3 agent", "flowpact", host.Name, host.Alive, true, state})
	}
	return http.StatusOK, map[string][]agent{"agents": agents}, nil
}
