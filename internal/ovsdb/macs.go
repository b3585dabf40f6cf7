package ovsdb

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strconv"

	"github.com/flowpact/flowpact/internal/switchport"
)

var macRow = regexp.MustCompile(`(?m)^\s*(\d+|LOCAL)\s+(\d+)\s+([0-9a-f:]{17})\s`)

// localPort is the number that the database gives a bridge's own interface.
const localPort = 0xfffe

// MACs returns the bridge's own table of addresses. Only ovs-vswitchd has that, and only on this host can it be asked.
func (s *Switch) MACs(ctx context.Context) (macs []switchport.MAC, err error) {
	if s.conn.dir == "" {
		return nil, errors.New("only a switch on the controller's host tells the addresses that its own switching has learnt")
	}
	pid, err := os.ReadFile(filepath.Join(s.conn.dir, "ovs-vswitchd.pid"))
	if err != nil {
		return nil, err
	}
	control, err := Dial(ctx, filepath.Join(s.conn.dir, fmt.Sprintf("ovs-vswitchd.%s.ctl", bytes.TrimSpace(pid))))
	if err != nil {
		return nil, err
	}
	defer control.Close()
	var table string
	if err := control.call(ctx, func(result json.RawMessage) error { return json.Unmarshal(result, &table) }, "fdb/show", encode(s.Name)); err != nil {
		return nil, err
	}
	for _, row := range macRow.FindAllStringSubmatch(table, -1) {
		number, _ := strconv.ParseUint(row[1], 10, 16)
		vlan, _ := strconv.ParseUint(row[2], 10, 12)
		address, _ := net.ParseMAC(row[3])
		macs = append(macs, switchport.MAC{Address: address, VLAN: uint16(vlan), Number: uint32(cmp.Or(number, localPort))})
	}
	return macs, nil
}
