package rest

import (
	"net/http"
	"slices"

	"github.com/flowpact/flowpact/internal/neutron/fault"
)

// Versions serves the version document, which needs no token.
func Versions(w http.ResponseWriter, r *http.Request) {
	type version struct {
		ID     string `json:"id"`
		Status string `json:"status"`
		Links  []link `json:"links"`
	}
	send(w, http.StatusOK, map[string][]version{"versions": {{"v2.0", "CURRENT", []link{{"self", base(r) + Prefix + "/"}}}}})
}

type indexEntry struct {
	Name       string `json:"name"`
	Collection string `json:"collection"`
	Links      []link `json:"links"`
	path       string
}

type extension struct {
	Alias       string `json:"alias"`
	Name        string `json:"name"`
	Description string `json:"description"`
	Updated     string `json:"updated"`
	Links       []link `json:"links"`
}

func offer(alias, description string) extension {
	return extension{Alias: alias, Name: alias, Description: description, Updated: "2026-01-01T00:00:00-00:00"}
}

var extensions = []extension{
	offer("address-group", "Named sets of CIDRs"),
	offer("allowed-address-pairs", "Further sources for a port"),
	offer("binding", "The host and interface of a port"),
	offer("dvr", "Distributed routers"),
	offer("expose-port-forwarding-in-fip", "A floating IP lists its port forwardings"),
	offer("ext-gw-mode", "SNAT can be turned off"),
	offer("external-net", "External networks"),
	offer("extraroute", "Static routes"),
	offer("extraroute-atomic", "Routes are added and removed singly"),
	offer("filter-validation", "An unknown filter is refused"),
	offer("floating-ip-port-forwarding", "Port forwardings"),
	offer("floating-ip-port-forwarding-description", "Port forwardings have a description"),
	offer("floating-ip-port-forwarding-detail", "A floating IP shows the ids of its port forwardings"),
	offer("floating-ip-port-forwarding-port-ranges", "Ranges of ports are forwarded"),
	offer("ip-substring-filtering", "Ports are found by a part of an address"),
	offer("l3-ha", "Routers with standby gateways"),
	offer("net-mtu", "Networks have an MTU"),
	offer("net-mtu-writable", "The MTU can be set"),
	offer("pagination", "Lists come in pages"),
	offer("port-security", "Anti-spoofing can be turned off"),
	offer("project-id", "project_id beside tenant_id"),
	offer("provider", "Networks are tied to uplinks"),
	offer("revision-if-match", "Changes can be made to depend on a revision"),
	offer("router", "Routers and floating IPs"),
	offer("router-admin-state-down-before-update", "A router is down while its type changes"),
	offer("security-group", "Security groups"),
	offer("security-groups-normalized-cidr", "Rules show the network of their prefix"),
	offer("security-groups-remote-address-group", "Rules can name address groups"),
	offer("sort-key-validation", "An unknown sort key is refused"),
	offer("sorting", "Lists are sorted"),
	offer("standard-attr-description", "Resources have a description"),
	offer("standard-attr-revisions", "Resources have a revision number"),
	offer("standard-attr-tag", "Resources have tags"),
	offer("standard-attr-timestamp", "Resources have times of creation and change"),
	offer("stateful-security-group", "Security groups can be stateless"),
	offer("tag-ports-during-bulk-creation", "Ports take tags as they are created"),
}

func (a *api) serveDiscovery() {
	a.route(http.MethodGet, "", func(c call) (int, any, error) {
		index := slices.Clone(a.index)
		for i := range index {
			index[i].Links = []link{{"self", base(c.Request) + Prefix + "/" + index[i].path}}
		}
		return http.StatusOK, map[string][]indexEntry{"resources": index}, nil
	})
	a.route(http.MethodGet, "/extensions", func(call) (int, any, error) {
		return http.StatusOK, map[string][]extension{"extensions": extensions}, nil
	})
	a.route(http.MethodGet, "/extensions/{alias}", func(c call) (int, any, error) {
		at := slices.IndexFunc(extensions, func(e extension) bool { return e.Alias == c.PathValue("alias") })
		if at < 0 {
			return 0, nil, fault.NotFound("HTTPNotFound", "No extension has the alias %.60q.", c.PathValue("alias"))
		}
		return http.StatusOK, map[string]extension{"extension": extensions[at]}, nil
	})
}
