package attach_test

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact"
	"github.com/flowpact/flowpact/internal/testing/netlab"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"flowpact": func() { flowpact.Main() }})
}

const checkout = "../.."

// An operator types on the switch's host, where the controller has its default addresses.
type operator struct {
	t    testing.TB
	sw   *netlab.Switch
	home string
}

// newOperator has a bridge as "ovs-vsctl add-br" makes it.
func newOperator(t testing.TB, lab *netlab.Lab) *operator {
	sw := lab.Switch("host")
	sw.CacheFlows()
	sw.Vsctl("clear", "Bridge", netlab.Bridge, "protocols", "fail_mode", "other_config")
	return &operator{t, sw, t.TempDir()}
}

func (o *operator) flowpact(args ...string) []string {
	return append([]string{"-u", "FLOWPACT_SERVER", "-u", "FLOWPACT_TOKEN", "-u", "XDG_STATE_HOME", "HOME=" + o.home, "flowpact"}, args...)
}

func (o *operator) run(args ...string) string {
	o.t.Helper()
	return o.sw.Run("env", o.flowpact(args...)...)
}

func (o *operator) serve() {
	server := o.sw.Spawn("env", o.flowpact("serve")...)
	ovstest.WaitFor(o.t, "flowpact serve", func() bool {
		tokens, _ := filepath.Glob(filepath.Join(o.home, ".local/state/flowpact/servers/*.token"))
		return len(tokens) > 0 && strings.Contains(server.Output(), "serving")
	})
}

// follow runs the first commands under a heading of the README.
func (o *operator) follow(heading string) {
	o.t.Helper()
	readme, err := os.ReadFile(filepath.Join(checkout, "README.md"))
	require.NoError(o.t, err)
	block := regexp.MustCompile("(?s)# " + heading + "\n.*?```sh\n(.*?)```").FindSubmatch(readme)
	require.NotNil(o.t, block, heading)
	for line := range strings.Lines(strings.NewReplacer("sudo ", "", "br0", netlab.Bridge).Replace(string(block[1]))) {
		command, _, _ := strings.Cut(line, "#")
		words := strings.Fields(command)
		require.Equal(o.t, "flowpact", words[0])
		if words[1] == "serve" {
			o.serve()
		} else {
			o.t.Logf("$ %s%s", line, o.run(words[1:]...))
		}
	}
}

func (o *operator) apply(files ...string) {
	o.t.Helper()
	args := []string{"apply"}
	for _, file := range files {
		args = append(args, "-f", filepath.Join(checkout, "examples/web-cluster", file))
	}
	o.run(args...)
	o.sw.Appctl("revalidator/wait")
}

func (o *operator) bridgeState() []string {
	return []string{
		o.sw.Vsctl("list", "Bridge"), o.sw.Vsctl("list", "Controller"), o.sw.Vsctl("--columns=name,tag,trunks,interfaces", "list", "Port", "h1", "rs1", "bond0"),
		o.sw.Ofctl("dump-flows", "--no-stats"), o.sw.Ofctl("dump-groups"), o.sw.Ofctl("dump-meters"), o.sw.Ofctl("get-frags"),
		o.sw.IP("address show dev " + netlab.Bridge),
	}
}

// stream sends data back and forth over one TCP connection until the test ends. The function
// that it returns waits for more to come through, and fails if the connection has broken.
func stream(t *testing.T, from, to *netlab.Namespace, address string) (goesOn func()) {
	listener := to.Listen(address)
	go func() {
		if conn, err := listener.Accept(); err == nil {
			_, _ = io.Copy(conn, conn) // The other end notices.
			_ = conn.Close()
		}
	}()
	conn, err := from.Dial("tcp", address, netlab.Patience)
	require.NoError(t, err)
	require.NoError(t, conn.SetDeadline(time.Time{}))
	t.Cleanup(func() { _ = conn.Close() })

	var rounds atomic.Int64
	broken := make(chan error, 1)
	go func() {
		sent, received := make([]byte, 4000), make([]byte, 4000)
		for range time.Tick(2 * time.Millisecond) {
			_, _ = rand.Read(sent)
			_, err := conn.Write(sent)
			if err == nil {
				_, err = io.ReadFull(conn, received)
			}
			if err != nil || !bytes.Equal(sent, received) {
				broken <- fmt.Errorf("the stream from %s to %s is broken: %w", from.Name, to.Name, err)
				return
			}
			rounds.Add(1)
		}
	}()
	return func() {
		t.Helper()
		goal := rounds.Load() + 10
		ovstest.WaitFor(t, "the stream from "+from.Name+" to go on", func() bool {
			select {
			case err := <-broken:
				t.Fatal(err)
			default:
			}
			return rounds.Load() >= goal
		})
	}
}

// serveWeb answers with the address that a request was sent to, which shows whether it was translated.
func serveWeb(h *netlab.Host) {
	h.IP("address add 10.0.9.9/32 dev lo")
	h.Sysctl("net.ipv4.conf.eth0.arp_ignore", "1")
	h.Sysctl("net.ipv4.conf.eth0.arp_announce", "2")
	listener := h.Listen(":80")
	go func() {
		_ = http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { // It ends with the listener.
			fmt.Fprint(w, h.Name, " at ", r.Context().Value(http.LocalAddrContextKey).(net.Addr))
		}))
	}()
}

func get(h *netlab.Host, timeout time.Duration) (string, error) {
	response, err := h.HTTP(timeout).Get("http://10.0.9.9/")
	if err != nil {
		return "", err
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	return string(body), err
}

func TestABusyBridgeWithVLANsAndABondIsAttachedAsTheREADMESays(t *testing.T) {
	lab := netlab.Start(t)
	o := newOperator(t, lab)
	sw := o.sw
	host := func(name, address, gateway, vlan string) *netlab.Host {
		h := sw.Host(name, name, netlab.HostOptions{Addresses: []string{address}, Gateways: []string{gateway}})
		sw.Vsctl("set", "Port", name, "tag="+vlan)
		return h
	}
	h1, h2 := host("h1", "10.0.0.1/24", "10.0.0.254", "10"), host("h2", "10.0.0.2/24", "10.0.0.254", "10")
	rs1, rs2 := host("rs1", "10.0.1.1/24", "10.0.1.254", "20"), host("rs2", "10.0.1.2/24", "10.0.1.254", "20")
	serveWeb(rs1)
	serveWeb(rs2)
	// Only its VLAN keeps this one from the clients.
	stranger := host("stranger", "10.0.0.9/24", "10.0.0.254", "20")
	stranger.IP("address add 10.0.1.9/24 dev eth0")

	// Both members of the bond lead to one segment, so a frame that is sent on both loops.
	rack := lab.Segment("rack")
	far := rack.Host("far", netlab.HostOptions{Addresses: []string{"10.0.0.100/24"}})
	sw.Uplink("up1", rack)
	sw.Vsctl("del-port", "up1")
	sw.Uplink("up2", rack)
	sw.Vsctl("del-port", "up2", "--", "add-bond", netlab.Bridge, "bond0", "up1", "up2", "tag=10", "--", "set", "Port", netlab.Bridge, "tag=10")
	sw.IP("address add 10.0.0.250/24 dev "+netlab.Bridge, "link set dev "+netlab.Bridge+" up")

	streams := []func(){stream(t, far.Namespace, sw.Namespace, "10.0.0.250:22"), stream(t, h2.Namespace, far.Namespace, "10.0.0.100:5001")}
	switchesAsItDid := func() {
		t.Helper()
		for _, goesOn := range streams {
			goesOn()
		}
		require.NoError(t, stranger.Ping("10.0.1.1", netlab.Patience))
		require.NoError(t, h1.Ping("10.0.0.250", netlab.Patience))
		require.Error(t, stranger.Ping("10.0.0.2", 0), "the VLANs are joined")
		require.NotContains(t, h2.IP("neighbour show"), "10.0.0.9 ", "a broadcast has crossed the VLANs")
	}
	switchesAsItDid()
	before := o.bridgeState()

	o.follow("Attach a bridge")
	require.NotContains(t, sw.Ofctl("dump-flows", "--no-stats", "table=0"), "NORMAL")
	switchesAsItDid()

	serves := func(balancer string, answers ...string) {
		o.apply("firewall.yaml", balancer, "router.yaml")
		seen := map[string]bool{}
		ovstest.WaitFor(t, "both servers to answer", func() bool {
			answer, err := get(h2, netlab.Patience)
			require.NoError(t, err, balancer)
			require.Contains(t, answers, answer)
			seen[answer] = true
			return len(seen) == len(answers)
		})
		_, err := get(h1, 300*time.Millisecond)
		require.Error(t, err, "the firewall lets h1 through")
	}
	serves("balancer.yaml", "rs1 at 10.0.1.1:80", "rs2 at 10.0.1.2:80")
	// From here on the replies to h2 go around the switch.
	back := lab.Segment("back")
	back.Link(h2, "eth1", "192.168.0.2/24")
	h2.Sysctl("net.ipv4.conf.all.rp_filter", "0")
	h2.Sysctl("net.ipv4.conf.eth1.rp_filter", "0")
	for i, server := range []*netlab.Host{rs1, rs2} {
		back.Link(server, "eth1", fmt.Sprintf("192.168.0.%d/24", 11+i))
		server.Sysctl("net.ipv4.conf.all.rp_filter", "0")
		server.Sysctl("net.ipv4.conf.eth0.rp_filter", "0")
		server.IP("route add 10.0.0.2 via 192.168.0.2")
	}
	serves("balancer-direct.yaml", "rs1 at 10.0.9.9:80", "rs2 at 10.0.9.9:80")
	switchesAsItDid()

	o.follow("Go back")
	assert.Equal(t, before, o.bridgeState())
	switchesAsItDid()
}

func TestABridgeThatIsTheWayToItsControllerIsRefused(t *testing.T) {
	o := newOperator(t, netlab.Start(t))
	o.sw.IP("address add 10.0.0.250/24 dev "+netlab.Bridge, "link set dev "+netlab.Bridge+" up")
	o.serve()
	require.Contains(t, o.run("attach", "--dry-run", "--controller", "tcp:10.0.0.250:6653", netlab.Bridge), "(out-of-band)")

	output, err := o.sw.Try("env", o.flowpact("attach", "--dry-run", "--controller", "tcp:10.0.0.7", netlab.Bridge)...)
	require.ErrorContains(t, err, "exit status 1")
	require.Contains(t, output, "(in-band)")
	require.Contains(t, output, "the way to tcp:10.0.0.7 leads through the bridge")

	o.apply("router.yaml")
	output, err = o.sw.Try("env", o.flowpact("attach", netlab.Bridge)...)
	require.ErrorContains(t, err, "exit status 1")
	require.Contains(t, output, "would lose the way to this host's address on "+netlab.Bridge)
}
