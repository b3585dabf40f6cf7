package migrate

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/flowpact/flowpact/internal/neutron/resource"
	"github.com/flowpact/flowpact/module"
)

// forwarding reads a row of either layout. Where it has both, they must agree.
func (r *row) forwarding(s *resource.State) (f resource.Forwarding, err error) {
	if r.err != nil {
		return f, r.err
	}
	if err := cmp.Or(r.id(colID, &f.ID), r.id(colFloatingID, &f.FloatingIPID), r.id(colPort, &f.PortID), r.protocol(&f.Protocol)); err != nil {
		return f, err
	}
	if f.Description = r.cells[colDescription]; !utf8.ValidString(f.Description) {
		return f, errors.New("the description is not UTF-8 text; save the file as UTF-8")
	}
	if f.External, err = r.ports(colExternal); err != nil {
		return f, err
	}
	if err := r.inside(&f); err != nil {
		return f, err
	}
	switch {
	case f.External.First == 0:
		return f, errors.New("it has neither external_port nor external_port_start and external_port_end")
	case !f.Address.IsValid() || f.Internal.First == 0:
		return f, errors.New("it has neither socket nor internal_ip_address, internal_port_start and internal_port_end")
	}
	return f, r.findByAddress(s, &f)
}

func (r *row) id(column string, id *resource.ID) error {
	if text := r.cells[column]; text != "" {
		if err := id.UnmarshalText([]byte(text)); err != nil {
			return fmt.Errorf("%s: %w", column, err)
		}
	}
	return nil
}

func (r *row) protocol(protocol *resource.Transport) error {
	if r.cells[colProtocol] == "" {
		return errors.New("it has no protocol")
	}
	return protocol.UnmarshalText([]byte(strings.ToLower(r.cells[colProtocol])))
}

func (r *row) inside(f *resource.Forwarding) (err error) {
	if f.Internal, err = r.ports(colInternal); err != nil {
		return err
	}
	if f.Address, err = r.address(colAddress); err != nil || r.cells[colSocket] == "" {
		return err
	}
	socket, err := netip.ParseAddrPort(r.cells[colSocket])
	if err != nil || socket.Port() == 0 || !socket.Addr().Is4() {
		return fmt.Errorf("socket: %.60q is not an IPv4 address and port, such as 10.0.0.11:80", r.cells[colSocket])
	}
	port := resource.PortRange{First: module.Port(socket.Port()), Last: module.Port(socket.Port())}
	if f.Address, f.Internal = cmp.Or(f.Address, socket.Addr()), cmp.Or(f.Internal, port); f.Address != socket.Addr() || f.Internal != port {
		return fmt.Errorf("socket %v disagrees with the other internal columns", socket)
	}
	return nil
}

func (r *row) address(column string) (netip.Addr, error) {
	addr, err := netip.ParseAddr(r.cells[column])
	if r.cells[column] != "" && (err != nil || !addr.Is4()) {
		return addr, fmt.Errorf("%s: %.60q is not an IPv4 address", column, r.cells[column])
	}
	return addr, nil
}

// ports reads one side, from whichever of its forms the row has. It is zero if there is none.
func (r *row) ports(side string) (ports resource.PortRange, err error) {
	from, to, isRange := strings.Cut(r.cells[side+"_range"], ":")
	if !isRange {
		to = from
	}
	for _, form := range []struct{ name, first, last string }{
		{side, r.cells[side], r.cells[side]},
		{side + "_start and _end", r.cells[side+"_start"], r.cells[side+"_end"]},
		{side + "_range", from, to},
	} {
		if form.first+form.last == "" {
			continue
		}
		first, errFirst := r.port(form.first)
		last, errLast := r.port(form.last)
		switch given := (resource.PortRange{First: first, Last: last}); {
		case errFirst != nil || errLast != nil:
			return ports, fmt.Errorf("%s: %w", form.name, cmp.Or(errFirst, errLast))
		case first > last:
			return ports, fmt.Errorf("%s: the range %v runs backwards", form.name, given)
		case ports.First != 0 && ports != given:
			return ports, fmt.Errorf("%s: %v disagrees with %v in another column", form.name, given, ports)
		default:
			ports = given
		}
	}
	return ports, nil
}

var (
	grouped      = regexp.MustCompile(`^(\d\d?)([.,'’ \x{a0}\x{202f}])(\d{3}(?:[.,]00?)?)$`)
	zeroDecimals = regexp.MustCompile(`[.,]00?$`)
)

// port reads a number as spreadsheets write it too: 8080.0, or 8,080.
func (r *row) port(text string) (module.Port, error) {
	digits := text
	if parts := grouped.FindStringSubmatch(text); parts != nil {
		// The other mark may be a decimal point, and 8.000 may be 8.
		if isMark := parts[2] == "." || parts[2] == ","; isMark && parts[2] != r.thousands && parts[3] == "000" {
			return 0, fmt.Errorf("%q could be %s or %s000: write it without the %q", text, parts[1], parts[1], parts[2])
		}
		digits = parts[1] + parts[3]
	}
	number, err := strconv.ParseUint(zeroDecimals.ReplaceAllString(digits, ""), 10, 16)
	if err != nil || number == 0 {
		return 0, fmt.Errorf("%.60q is not a port from 1 to 65535", text)
	}
	return module.Port(number), nil
}

// findByAddress fills in the ids that a row lacks. Resources that were made
// again here have their old addresses, but new ids.
func (r *row) findByAddress(s *resource.State, f *resource.Forwarding) error {
	if f.FloatingIPID == "" {
		addr, err := r.address(colFloating)
		found := s.FloatingIPsAt(addr)
		switch {
		case err != nil:
			return err
		case !addr.IsValid():
			return errors.New("it has neither floatingip_id nor floating_ip_address")
		case len(found) != 1:
			return fmt.Errorf("%d floating IPs have the address %v", len(found), addr)
		}
		f.FloatingIPID = found[0].ID
	}
	if floating := s.FloatingIPs.Lookup(f.FloatingIPID); floating != nil && f.PortID == "" {
		found := s.PortsBehind(floating, f.Address)
		if len(found) != 1 {
			return fmt.Errorf("it has no %s, and %d ports that %v can reach have the address %v", colPort, len(found), floating.Address, f.Address)
		}
		f.PortID = found[0].ID
	}
	return nil
}
