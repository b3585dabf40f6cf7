package cli

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/flowpact/flowpact/internal/document"
	"github.com/flowpact/flowpact/internal/modules/tenant"
)

// metadataPort is where machines ask, unless the address says otherwise.
const metadataPort = 80

func neutronFlags(flags *pflag.FlagSet, s *tenant.Settings) {
	defaults := tenant.New(tenant.Settings{}).Places()
	for i, step := range []struct {
		flag, job string
		place     *tenant.Place
	}{
		{"neutron-egress", "port security and egress rules", &s.Egress},
		{"neutron-nat", "floating IPs and port forwardings", &s.NAT},
		{"neutron-routing", "routers", &s.Routing},
		{"neutron-ingress", "ingress rules", &s.Ingress},
		{"neutron-delivery", "delivery to ports", &s.Delivery},
	} {
		*step.place = defaults[i]
		flags.Var((*placeFlag)(step.place), step.flag, "the transaction for "+step.job)
	}
	flags.Func("metadata-address", "where machines ask for metadata: `IPv4[:PORT]`", func(text string) (err error) {
		if addr, err := netip.ParseAddr(text); err == nil {
			text = netip.AddrPortFrom(addr, metadataPort).String()
		}
		s.Metadata.Address, err = netip.ParseAddrPort(text)
		return err
	})
	flags.Func("metadata-upstream", "the `URL` of the server that answers them", func(text string) (err error) {
		s.Metadata.Upstream, err = url.Parse(text)
		return err
	})
	flags.Func("metadata-secret-file", "the `file` with the secret that signs instance ids for that server", func(path string) error {
		secret, err := os.ReadFile(path)
		s.Metadata.Secret = strings.TrimSpace(string(secret))
		return err
	})
}

type placeFlag tenant.Place

func (p *placeFlag) Type() string   { return "[NAME:]PRIORITY" }
func (p *placeFlag) String() string { return fmt.Sprintf("%s:%d", p.Name, p.Priority) }

func (p *placeFlag) Set(text string) error {
	name, priority, named := strings.Cut(text, ":")
	if !named {
		name, priority = p.Name, text
	}
	number, err := strconv.ParseInt(priority, 10, 32)
	if err != nil || number < 1 {
		return errors.New("expected PRIORITY or NAME:PRIORITY, with a priority above 0")
	}
	if strings.Contains(name, "/") {
		return errors.New(`a name cannot have a "/"`)
	}
	*p = placeFlag{Name: name, Priority: int(number)}
	return document.CheckID(name)
}
