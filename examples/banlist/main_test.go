package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/flowpact/flowpact/module"
	"github.com/flowpact/flowpact/module/moduletest"
)

var banlist = module.New("banlist", build)

func chain(file string) string {
	return fmt.Sprintf(`
- name: bans
  module: banlist
  priority: 900
  spec: {file: %q, every: 10s}
  expect: {id: office, from: 192.0.2.0/24, to: 10.0.0.22, protocol: tcp, ports: 22, reaches: 10.0.0.22}
- {name: switch, module: l2, priority: 10}`, file)
}

func TestBansFollowTheFile(t *testing.T) {
	file := filepath.Join(t.TempDir(), "list.txt")
	moduletest.Run(t, func(t *testing.T, c *moduletest.Controller) {
		write := func(text string) {
			if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		expect := func(host, droppedBy string) {
			t.Helper()
			if got := c.Connect(module.Match("ip4.dst == 10.0.0.22 && tcp.dst == 22 && ip4.src == " + host)); got.DroppedBy != droppedBy {
				t.Errorf("%s: got %+v, want it dropped by %q", host, got, droppedBy)
			}
		}
		says := func(text string) {
			t.Helper()
			if status := c.Report("bans").Status; !slices.ContainsFunc(status, func(line string) bool { return strings.Contains(line, text) }) {
				t.Errorf("the status %q lacks %q", status, text)
			}
		}
		write("203.0.113.7\r\n198.51.100.0/24 # a botnet\n192.0.2.9\n")
		c.MustApply(chain(file))
		expect("203.0.113.7", "bans/from")
		expect("198.51.100.200", "bans/from")
		expect("192.0.2.9", "")
		says("192.0.2.9/32 is spared")

		write("203.0.113.8\n")
		expect("203.0.113.8", "")
		c.Advance(10 * time.Second)
		expect("203.0.113.8", "bans/from")
		expect("203.0.113.7", "")

		// A list that cannot be read lifts no ban, and neither does a restart.
		write("<html>")
		c.Restart()
		says("list.txt:1: this is no address")
		expect("203.0.113.8", "bans/from")
		write("")
		c.Advance(time.Minute)
		expect("203.0.113.8", "")
	}, banlist)
}

func TestNothingMayForwardAheadOfIt(t *testing.T) {
	report, err := moduletest.Check(chain("/none")+`
- {name: fast, module: flows, priority: 950, rules: {match: udp, actions: 'outport = "p1"; output;', override: true}}`, banlist)
	if err != nil {
		t.Fatal(err)
	}
	if want := "error guard bans/from rejected"; !slices.Contains(moduletest.Problems(report), want) {
		t.Errorf("%q lacks %q", moduletest.Problems(report), want)
	}
}
