package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/flowpact/flowpact/internal/document/build"
	"github.com/flowpact/flowpact/internal/modules/tenant"
	"github.com/flowpact/flowpact/internal/neutron"
	"github.com/flowpact/flowpact/internal/policy"
	"github.com/flowpact/flowpact/internal/store"
	"github.com/flowpact/flowpact/internal/support/pemfile"
)

// Config says where a controller listens and keeps its state.
type Config struct {
	// OpenFlow is "tcp:HOST:PORT", "ssl:HOST:PORT" or "unix:PATH", and API is "HOST:PORT". Port 0 is any free one.
	OpenFlow, API       string
	OpenFlowTLS, APITLS TLSFiles
	// OVSDBSocket is the path of the local switch's database, if there is one to follow.
	OVSDBSocket string
	// OVSDB, if set, is where other databases connect. It has the forms of OpenFlow, and its TLS files.
	OVSDB string
	// Insecure allows a listener beyond loopback to have no TLS.
	Insecure bool

	// StateDir has the admin token, and the state too unless that is in etcd.
	StateDir string
	Etcd     Etcd
	// Advertise is where the other controllers of an etcd reach the API. The default follows from API.
	Advertise string
	// History is how many changes are kept. Zero means that of [store.DefaultRetention].
	History int
	// RequestMemory is the size of each pool that requests take their memory from, in MiB. Zero means [memory.DefaultPool].
	RequestMemory int

	Registry *build.Registry
	Log      *slog.Logger
	// SwitchTimeout is how long a switch may stall before it is disconnected.
	// Zero means [ofconn.DefaultTimeout].
	SwitchTimeout time.Duration
	// SweepInterval is the pause between full syncs. Zero means [fleet.DefaultSweepInterval].
	SweepInterval time.Duration
	// UpdateGrace is the time that a switch's cache gets to follow each step of an update. Zero means [fleet.DefaultUpdateGrace].
	UpdateGrace time.Duration
	// LogEvents writes each event to the log too.
	LogEvents bool
	// Zones are the conntrack zones that switches may use.
	Zones policy.ZoneRange
	// Adopt takes over switches that hold foreign flows.
	Adopt bool
	// Neutron has defaults for all that it leaves out.
	Neutron tenant.Settings
}

// TLSFiles are PEM files: one's own certificate and key, and the authorities of the other side.
type TLSFiles struct{ Cert, Key, CA string }

func (f TLSFiles) isSet() bool { return f != TLSFiles{} }

// load returns nil if there are no files.
func (f TLSFiles) load() (_ *tls.Config, err error) {
	if !f.isSet() {
		return nil, nil
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if f.Cert != "" {
		own, err := pemfile.KeyPair(f.Cert, f.Key)
		if err != nil {
			return nil, err
		}
		config.Certificates = []tls.Certificate{own}
	}
	if f.CA != "" {
		config.RootCAs, err = pemfile.Authorities(f.CA)
		config.ClientCAs = config.RootCAs
	}
	return config, err
}

// Etcd says where a cluster keeps its state. Without a URL there is no cluster.
type Etcd struct {
	URL string
	TLS TLSFiles
}

// Check finds the mistakes that show without connecting.
func (e Etcd) Check() error {
	switch {
	case e.URL == "" && e.TLS.isSet():
		return errors.New("--etcd-ca, --etcd-cert and --etcd-key need --store")
	case e.URL == "":
		return nil
	case (e.TLS.Cert == "") != (e.TLS.Key == ""):
		return errors.New("--etcd-cert and --etcd-key go together")
	}
	_, err := store.ParseEtcd(e.URL)
	return err
}

// Dial connects.
func (e Etcd) Dial(ctx context.Context) (*store.Cluster, error) {
	address, err := store.ParseEtcd(e.URL)
	if err != nil {
		return nil, err
	}
	security, err := e.TLS.load()
	if err != nil {
		return nil, fmt.Errorf("TLS for etcd: %w", err)
	}
	return store.DialEtcd(ctx, address, security)
}

// Check finds the mistakes that show without binding an address.
func (c Config) Check() error {
	switch {
	case c.SweepInterval < 0:
		return fmt.Errorf("sweep interval %v is negative", c.SweepInterval)
	case c.UpdateGrace < 0:
		return fmt.Errorf("update grace %v is negative", c.UpdateGrace)
	case c.History < 0 || c.History > maxHistory:
		return fmt.Errorf("--history %d is not from 1 to %d", c.History, maxHistory)
	case c.RequestMemory != 0 && (c.RequestMemory < minRequestMemory || c.RequestMemory > maxRequestMemory):
		return fmt.Errorf("--request-memory %d is not from %d to %d MiB", c.RequestMemory, minRequestMemory, maxRequestMemory)
	case c.Advertise != "" && c.Etcd.URL == "":
		return errors.New("--advertise needs --store")
	case c.Advertise != "" && !advertisable.MatchString(c.Advertise):
		return fmt.Errorf("--advertise %q is not HOST:PORT", c.Advertise)
	}
	return cmp.Or(c.checkOpenFlow(), c.checkAPI(), c.Etcd.Check(), neutron.CheckSettings(c.Neutron))
}

// maxHistory bounds the work of each commit, which looks through the history.
const maxHistory = 10_000

// The least pool takes a body of 1 MiB, and the largest is more than any host has.
const minRequestMemory, maxRequestMemory = 32, 1 << 20

var advertisable = regexp.MustCompile(`^([\w.-]+|\[[\w:.%]+\]):\d{1,5}$`)

func (c Config) checkOpenFlow() error {
	if c.OpenFlowTLS.isSet() && !strings.HasPrefix(c.OpenFlow, "ssl:") && !strings.HasPrefix(c.OVSDB, "ssl:") {
		return errors.New("--openflow-cert, --openflow-key and --openflow-ca need --openflow ssl:HOST:PORT")
	}
	err := c.checkForSwitches("OpenFlow", c.OpenFlow)
	if err == nil && c.OVSDB != "" {
		return c.checkForSwitches("OVSDB", c.OVSDB)
	}
	return err
}

// checkForSwitches checks the address of a protocol by which switches connect.
func (c Config) checkForSwitches(protocol, target string) error {
	network, address, _ := strings.Cut(target, ":")
	switch files := c.OpenFlowTLS; {
	case (network != "unix" || address == "") && (network != "tcp" && network != "ssl" || !isHostPort(address)):
		return fmt.Errorf("%s address %q is neither tcp:HOST:PORT nor unix:PATH, nor ssl:HOST:PORT", protocol, target)
	case network == "ssl" && (files.Cert == "" || files.Key == "" || files.CA == ""):
		return errors.New("an ssl: address needs --openflow-cert, --openflow-key and --openflow-ca")
	case network == "tcp" && !isLoopback(address) && !c.Insecure:
		return fmt.Errorf("anyone who reaches %s could pose as a switch: use --%s ssl:%s, or accept that with --insecure", target, strings.ToLower(protocol), address)
	}
	return nil
}

func (c Config) checkAPI() error {
	switch {
	case !isHostPort(c.API):
		return fmt.Errorf("API address %q is not HOST:PORT", c.API)
	case (c.APITLS.Cert == "") != (c.APITLS.Key == ""):
		return errors.New("--api-cert and --api-key go together")
	case c.APITLS.Cert == "" && !isLoopback(c.API) && !c.Insecure:
		return fmt.Errorf("tokens would reach %s in the clear: give --api-cert and --api-key, or accept that with --insecure", c.API)
	}
	return nil
}

func isHostPort(address string) bool {
	_, port, err := net.SplitHostPort(address)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	return err == nil
}

func isLoopback(address string) bool {
	host, _, _ := net.SplitHostPort(address)
	ip, _ := netip.ParseAddr(host)
	return host == "localhost" || ip.IsLoopback()
}
