package packet

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// format is a type of option value.
type format struct {
	takes  string // for errors
	encode func(values []string) ([]byte, bool)
}

var (
	anAddress = format{"an IPv4 address", one(address)}
	addresses = format{"one or more IPv4 addresses", each(address)}
	aFlag     = format{"0 or 1", one(number(1))}
	aByte     = format{"a number from 0 to 255", one(number(8))}
	aShort    = format{"a number from 0 to 65535", one(number(16))}
	aLong     = format{"a number from 0 to 4294967295", one(number(32))}
	aText     = format{"a string in double quotes, not empty", one(text)}
	aHost     = format{"an IPv4 address, or a name in double quotes", one(host)}
	domains   = format{`domain names in one string, such as "a.example,b.example"`, one(domainList)}
	routes    = format{"pairs of a prefix and its next hop, such as {30.0.0.0/24, 10.0.0.4}", routeList}
)

// dhcpOptions has the options by OVN's names for them.
var dhcpOptions = map[string]struct {
	code uint8
	format
}{
	"netmask":                   {1, anAddress},
	"router":                    {3, addresses},
	"dns_server":                {6, addresses},
	"log_server":                {7, addresses},
	"lpr_server":                {9, addresses},
	"hostname":                  {12, aText},
	"domain_name":               {15, aText},
	"swap_server":               {16, anAddress},
	"ip_forward_enable":         {19, aFlag},
	"policy_filter":             {21, addresses},
	"default_ttl":               {23, aByte},
	"mtu":                       {26, aShort},
	"broadcast_address":         {28, anAddress},
	"router_discovery":          {31, aFlag},
	"router_solicitation":       {32, anAddress},
	"arp_cache_timeout":         {35, aLong},
	"ethernet_encap":            {36, aFlag},
	"tcp_ttl":                   {37, aByte},
	"tcp_keepalive_interval":    {38, aLong},
	"nis_server":                {41, addresses},
	"ntp_server":                {42, addresses},
	"netbios_name_server":       {44, addresses},
	"netbios_node_type":         {46, aByte},
	"lease_time":                {codeLease, aLong},
	"server_id":                 {codeServer, anAddress},
	"T1":                        {codeRenew, aLong},
	"T2":                        {codeRebind, aLong},
	"tftp_server":               {66, aHost},
	"bootfile_name":             {codeBootFile, aText},
	"domain_search_list":        {119, domains},
	"classless_static_route":    {121, routes},
	"tftp_server_address":       {150, addresses},
	"path_prefix":               {210, aText},
	"ms_classless_static_route": {249, routes},
	"wpad":                      {252, aText},
	"next_server":               {codeNextServer, anAddress},
	"bootfile_name_alt":         {codeOtherBoot, aText},
}

// DHCPOptionNames lists what [DHCPOption] knows, in order. The address that is
// offered, offerip, is no option.
func DHCPOptionNames() []string { return slices.Sorted(maps.Keys(dhcpOptions)) }

// DHCPOption encodes an option as its code, length and value. The values are
// constants as the rule language writes them, a string with its quotes.
func DHCPOption(name string, values []string) ([]byte, error) {
	o, known := dhcpOptions[name]
	if !known {
		return nil, fmt.Errorf("there is no DHCP option %q", name)
	}
	value, ok := o.encode(values)
	if !ok || len(value) == 0 {
		return nil, fmt.Errorf("DHCP option %s takes %s", name, o.takes)
	}
	if len(value) > math.MaxUint8 {
		return nil, fmt.Errorf("DHCP option %s has %d bytes, and the limit is %d", name, len(value), math.MaxUint8)
	}
	return append([]byte{o.code, uint8(len(value))}, value...), nil
}

func one(encode func(string) ([]byte, bool)) func([]string) ([]byte, bool) {
	return func(values []string) ([]byte, bool) {
		if len(values) != 1 {
			return nil, false
		}
		return encode(values[0])
	}
}

func each(encode func(string) ([]byte, bool)) func([]string) ([]byte, bool) {
	return func(values []string) (all []byte, ok bool) {
		for _, value := range values {
			b, ok := encode(value)
			if !ok {
				return nil, false
			}
			all = append(all, b...)
		}
		return all, true
	}
}

func address(s string) ([]byte, bool) {
	addr, err := netip.ParseAddr(s)
	return addr.AsSlice(), err == nil && addr.Is4()
}

func number(bits int) func(string) ([]byte, bool) {
	return func(s string) ([]byte, bool) {
		base := 10
		if digits, hex := strings.CutPrefix(strings.ToLower(s), "0x"); hex {
			s, base = digits, 16
		}
		n, err := strconv.ParseUint(s, base, bits)
		return be.AppendUint64(nil, n)[8-(bits+7)/8:], err == nil
	}
}

func text(quoted string) ([]byte, bool) {
	var s string
	err := json.Unmarshal([]byte(quoted), &s)
	return []byte(s), err == nil
}

// host gives an address as text, because the option holds a name (RFC 2132 9.4).
func host(s string) ([]byte, bool) {
	if _, ok := address(s); ok {
		return []byte(s), true
	}
	return text(s)
}

// domainList writes names as DNS does (RFC 3397).
func domainList(quoted string) (b []byte, ok bool) {
	const longestLabel = 63
	names, ok := text(quoted)
	for name := range strings.SplitSeq(string(names), ",") {
		for label := range strings.SplitSeq(strings.TrimSuffix(strings.TrimSpace(name), "."), ".") {
			if label == "" || len(label) > longestLabel {
				return nil, false
			}
			b = append(append(b, uint8(len(label))), label...)
		}
		b = append(b, 0)
	}
	return b, ok
}

// routeList writes each prefix with only the bytes that count (RFC 3442).
func routeList(values []string) (b []byte, ok bool) {
	if len(values)%2 != 0 {
		return nil, false
	}
	for pair := range slices.Chunk(values, 2) {
		to := pair[0]
		if !strings.Contains(to, "/") {
			to += "/32"
		}
		prefix, err := netip.ParsePrefix(to)
		hop, ok := address(pair[1])
		if err != nil || !prefix.Addr().Is4() || !ok {
			return nil, false
		}
		network := prefix.Masked().Addr().AsSlice()[:(prefix.Bits()+7)/8]
		b = slices.Concat(b, []byte{uint8(prefix.Bits())}, network, hop)
	}
	return b, true
}
