package server_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/api/server"
	"github.com/flowpact/flowpact/internal/testing/e2e"
	"github.com/flowpact/flowpact/internal/testing/etcdtest"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

// Each directory of testdata is the state that the first version with its format
// wrote, and every later version must open it. Never change one. For a new format, run
//
//	FLOWPACT_WRITE_STATE=testdata/format-N go test -run TestWriteState
//
// Beside state.db it has that version's backup.tar.gz of it, and in etcd.json the keys
// of an etcd into which that version restored the backup, and on which it then ran.

const (
	firewall = "# Saved on Windows.\r\nname: fw\r\nmodule: firewall\r\npriority: 9500\r\nspec:\r\n  default: allow\r\n  rules:\r\n  - {action: deny, from: 10.6.6.6}\r\n"
	edge     = "{name: edge, module: switch, spec: {switch: edge-1}}"
	// secretsName is no part of a state. It has the secrets of the tokens that it holds the hashes of.
	secretsName = "secrets.json"
	backupName  = "backup.tar.gz"
	etcdName    = "etcd.json"
)

// longRoutes is long enough to be stored as a base and splices.
func longRoutes(port string) string {
	text := "name: routes\nmodule: flows\npriority: 100\nswitches: [lab]\nrules:\n"
	for n := 2; n < 40; n++ {
		text += fmt.Sprintf("- {id: r%d, match: ip4.dst == 10.0.0.%[1]d, actions: 'outport = %q; output;'}\n", n, port)
		port = "p2"
	}
	return text
}

func oldBridges(t *testing.T) (lab, edge *ovstest.Bridge) {
	l := ovstest.Start(t)
	return l.Bridge("lab", ovstest.BridgeOptions{DatapathID: 1, Description: "lab", Ports: []string{"p1", "p2", "p3"}}),
		l.Bridge("edge", ovstest.BridgeOptions{DatapathID: 2, Description: "edge-1", Ports: []string{"web"}})
}

func TestWriteState(t *testing.T) {
	dir := os.Getenv("FLOWPACT_WRITE_STATE")
	if dir == "" {
		t.Skip("it makes test data, if FLOWPACT_WRITE_STATE says where")
	}
	require.NoDirExists(t, dir)
	c := e2e.Start(t)
	c.Config.StateDir = dir
	c.Restart()
	c.Attach(oldBridges(t))
	admin, monitor := holder{t, c, c.Server.Token()}, hold(t, c, client.Token{Name: "monitor", Role: client.TokenReadOnly})
	team := hold(t, c, client.Token{
		Name: "team", Role: client.TokenLimited, Transactions: []string{"rout*"}, Modules: []string{"flows"}, Priorities: &client.PriorityRange{Min: 1, Max: 100},
	})
	secrets, err := json.Marshal(map[string]string{"monitor": monitor.secret, "team": team.secret})
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(dir, secretsName), secrets, 0o600))

	c.Apply(firewall, edge, longRoutes("p2"))
	team.gets(http.StatusOK, apply, longRoutes("p3"))
	team.gets(http.StatusConflict, apply, strings.Replace(route(3, "p3"), "to-3", "route-clash", 1))
	team.gets(http.StatusOK, "POST /v1/transactions/routes/rules", `{id: more, match: ip4.dst == 10.0.0.77, actions: 'outport = "p3"; output;'}`)
	c.Delete("fw")
	admin.gets(http.StatusOK, "POST /v1/history/3/rollback", "")

	create := func(path, kind, fields string) string {
		var reply map[string]struct{ ID string }
		require.NoError(t, json.Unmarshal([]byte(admin.gets(http.StatusCreated, "POST /v2.0/"+path, fmt.Sprintf(`{%q: {%s}}`, kind, fields))), &reply))
		return reply[kind].ID
	}
	public := create("networks", "network", `"name": "public", "router:external": true, "provider:network_type": "flat", "provider:physical_network": "uplink"`)
	create("subnets", "subnet", `"network_id": "`+public+`", "ip_version": 4, "cidr": "203.0.113.0/24", "enable_dhcp": false`)
	private := create("networks", "network", `"name": "private"`)
	subnet := create("subnets", "subnet", `"network_id": "`+private+`", "ip_version": 4, "cidr": "192.168.0.0/24"`)
	router := create("routers", "router", `"name": "gateway", "external_gateway_info": {"network_id": "`+public+`"}`)
	admin.gets(http.StatusOK, "PUT /v2.0/routers/"+router+"/add_router_interface", `{"subnet_id": "`+subnet+`"}`)
	office := create("address-groups", "address_group", `"name": "office", "addresses": ["198.51.100.0/24"]`)
	group := create("security-groups", "security_group", `"name": "servers"`)
	create("security-group-rules", "security_group_rule",
		`"security_group_id": "`+group+`", "direction": "ingress", "protocol": "tcp", "port_range_min": 8000, "port_range_max": 8009, "remote_address_group_id": "`+office+`"`)
	port := create("ports", "port",
		`"name": "web", "network_id": "`+private+`", "fixed_ips": [{"ip_address": "192.168.0.11"}], "security_groups": ["`+group+`"], "binding:profile": {"interface": "web"}`)
	floating := create("floatingips", "floatingip", `"floating_network_id": "`+public+`", "floating_ip_address": "203.0.113.10"`)
	create("floatingips/"+floating+"/port_forwardings", "port_forwarding",
		`"protocol": "tcp", "external_port": 2222, "internal_port": 22, "internal_port_id": "`+port+`", "internal_ip_address": "192.168.0.11"`)

	backup := backUp(t, c.Client)
	require.NoError(t, os.WriteFile(filepath.Join(dir, backupName), backup, 0o600))
	cluster := etcdtest.Start(t, etcdtest.Options{})
	restore(t, backup, "--store", cluster.URL())
	reply, err := dialEtcd(t, cluster).Get(t.Context(), "/", clientv3.WithPrefix())
	require.NoError(t, err)
	keys := map[string][]byte{}
	for _, kv := range reply.Kvs {
		keys[string(kv.Key)] = kv.Value
	}
	text, err := json.MarshalIndent(keys, "", "")
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(dir, etcdName), text, 0o600))
}

func TestStateOfEveryFormatOpensWhole(t *testing.T) {
	t.Parallel()
	dirs, _ := filepath.Glob("testdata/format-*")
	require.NotEmpty(t, dirs)
	for _, dir := range dirs {
		t.Run(filepath.Base(dir)+"/bbolt", func(t *testing.T) {
			opensWhole(t, dir, func(config *server.Config) { config.StateDir = copyOf(t, dir) })
		})
		t.Run(filepath.Base(dir)+"/backup", func(t *testing.T) {
			opensWhole(t, dir, func(config *server.Config) {
				config.StateDir = t.TempDir()
				restore(t, contentOf(t, dir, backupName), "--state", config.StateDir)
			})
		})
		t.Run(filepath.Base(dir)+"/etcd", func(t *testing.T) {
			cluster := etcdtest.Start(t, etcdtest.Options{})
			var keys map[string][]byte
			require.NoError(t, json.Unmarshal(contentOf(t, dir, etcdName), &keys))
			etcd := dialEtcd(t, cluster)
			for key, value := range keys {
				_, err := etcd.Put(t.Context(), key, string(value))
				require.NoError(t, err)
			}
			opensWhole(t, dir, func(config *server.Config) { config.Etcd.URL = cluster.URL() })
		})
	}
}

func copyOf(t *testing.T, dir string) string {
	copied := t.TempDir()
	require.NoError(t, os.CopyFS(copied, os.DirFS(dir)))
	return copied
}

func contentOf(t *testing.T, dir, name string) []byte {
	content, err := os.ReadFile(filepath.Join(dir, name))
	require.NoError(t, err)
	return content
}

func opensWhole(t *testing.T, dir string, place func(*server.Config)) {
	c := e2e.Start(t)
	place(&c.Config)
	for range 2 { // The first start upgrades the state, and the second reads the outcome.
		c.Restart()
		ovstest.WaitFor(t, "the state", func() bool {
			_, err := c.Client.Transactions(t.Context())
			return err == nil
		})
	}
	var secrets map[string]string
	require.NoError(t, json.Unmarshal(contentOf(t, dir, secretsName), &secrets))
	monitor, team := holder{t, c, secrets["monitor"]}, holder{t, c, secrets["team"]}

	fw, err := c.Client.Transaction(t.Context(), "fw")
	require.NoError(t, err)
	require.Equal(t, firewall, fw.Document)
	for line, wanted := range map[string][]string{
		"GET /v1/transactions":           {`"revision":17`, `"routes"`, `"neutron-routing"`, `"edge"`},
		"GET /v1/switches":               {`"0000000000000001"`, `"edge-1"`, `"name":"edge"`},
		"GET /v1/history":                {`"rollback":3`, `"owner":"neutron"`, `"author":"team"`, `"op":"removed","name":"fw"`},
		"GET /v1/history/2":              {`\n+- {id: r2, match: ip4.dst == 10.0.0.2, actions: 'outport = \"p3\"`},
		"GET /v1/rejections":             {`"author":"team"`, `"route-clash"`, `10.0.0.3`},
		"GET /v2.0/networks":             {`"public"`, `"private"`},
		"GET /v2.0/subnets":              {`"203.0.113.0/24"`, `"192.168.0.0/24"`},
		"GET /v2.0/routers":              {`"gateway"`, `"203.0.113.`},
		"GET /v2.0/ports":                {`"192.168.0.11"`, `"network:router_interface"`},
		"GET /v2.0/address-groups":       {`"198.51.100.0/24"`},
		"GET /v2.0/security-group-rules": {`"port_range_max":8009`},
		"GET /v2.0/floatingips":          {`"203.0.113.10"`, `"external_port":2222`},
	} {
		reply := monitor.gets(http.StatusOK, line, "")
		for _, want := range wanted {
			require.Contains(t, reply, want, line)
		}
	}
	monitor.gets(http.StatusForbidden, "DELETE /v1/transactions/routes", "")
	team.gets(http.StatusForbidden, "DELETE /v1/transactions/fw", "")
	team.gets(http.StatusForbidden, apply, empty("routes", 101))

	lab, edge := oldBridges(t)
	c.Attach(lab, edge)
	require.Equal(t, []string{"p3"}, leaves(lab, 2))
	require.Equal(t, []string{"p3"}, leaves(lab, 77))
	team.gets(http.StatusOK, "POST /v1/history/1/rollback", "")
	require.Equal(t, []string{"p2"}, leaves(lab, 2))
	require.Empty(t, leaves(lab, 77))
}
