package ovsdb

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/flowpact/flowpact/internal/switchport"
)

// control runs a command of ovs-appctl, and returns its text. Only the ovs-vswitchd of this host can be asked.
func (s *Switch) control(ctx context.Context, subject, command, argument string) (text string, err error) {
	if s.conn.dir == "" {
		return "", fmt.Errorf("only a switch on the controller's host tells %s", subject)
	}
	pid, err := os.ReadFile(filepath.Join(s.conn.dir, "ovs-vswitchd.pid"))
	if err != nil {
		return "", err
	}
	control, err := Dial(ctx, filepath.Join(s.conn.dir, fmt.Sprintf("ovs-vswitchd.%s.ctl", bytes.TrimSpace(pid))))
	if err != nil {
		return "", err
	}
	defer control.Close()
	err = control.call(ctx, func(result json.RawMessage) error { return json.Unmarshal(result, &text) }, command, encode(argument))
	return text, err
}

var macRow = regexp.MustCompile(`(?m)^\s*(\d+|LOCAL)\s+(\d+)\s+([0-9a-f:]{17})\s`)

// localPort is the number that the database gives a bridge's own interface.
const localPort = 0xfffe

// MACs returns the bridge's own table of addresses.
func (s *Switch) MACs(ctx context.Context) (macs []switchport.MAC, err error) {
	table, err := s.control(ctx, "the addresses that its own switching has learnt", "fdb/show", s.Name)
	for _, row := range macRow.FindAllStringSubmatch(table, -1) {
		number, _ := strconv.ParseUint(row[1], 10, 16)
		vlan, _ := strconv.ParseUint(row[2], 10, 12)
		address, _ := net.ParseMAC(row[3])
		macs = append(macs, switchport.MAC{Address: address, VLAN: uint16(vlan), Number: uint32(cmp.Or(number, localPort))})
	}
	return macs, err
}

// Connections returns those in some zones of the bridge's datapath.
func (s *Switch) Connections(ctx context.Context, inZone func(uint16) bool) (connections []switchport.Connection, err error) {
	kind := cmp.Or(s.DatapathType, "system")
	table, err := s.control(ctx, "its connections", "dpctl/dump-conntrack", kind+"@ovs-"+kind)
	for line := range strings.Lines(table) {
		if c := readConnection(line); c.Reply.Source.IsValid() && inZone(c.Zone) {
			connections = append(connections, c)
		}
	}
	return connections, err
}

// readConnection takes a line such as "tcp,orig=(src=A,dst=B,sport=1,dport=2),reply=(...),zone=5,protoinfo=(state=ESTABLISHED)".
func readConnection(line string) (c switchport.Connection) {
	c.Protocol, line, _ = strings.Cut(line, ",")
	side := new(switchport.Direction)
	for field := range strings.FieldsFuncSeq(line, func(r rune) bool { return strings.ContainsRune(",()\n", r) }) {
		key, value, _ := strings.Cut(field, "=")
		address, _ := netip.ParseAddr(value)
		number, _ := strconv.ParseUint(value, 10, 16)
		switch key {
		case "orig":
			side = &c.Original
		case "reply":
			side = &c.Reply
		case "master", "parent":
			side = new(switchport.Direction)
		case "src":
			side.Source = netip.AddrPortFrom(address, 0)
		case "dst":
			side.Destination = netip.AddrPortFrom(address, 0)
		case "sport":
			side.Source = netip.AddrPortFrom(side.Source.Addr(), uint16(number))
		case "dport":
			side.Destination = netip.AddrPortFrom(side.Destination.Addr(), uint16(number))
		case "zone":
			c.Zone = uint16(number)
		case "state":
			c.State = strings.ToLower(value)
		}
	}
	return c
}
