package main

import (
	"fmt"
	"net/netip"
	"os"
	"slices"
	"time"

	"github.com/google/shlex"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

// An ovn is both databases, ovn-northd and ovn-controller, in charge of a bridge.
type ovn struct {
	*bridge
	daemons []*daemon
}

func (b *bridge) startOVN() *ovn {
	ovstest.Need(b.t, "ovn-northd", "ovn-controller", "ovn-nbctl", "ovn-sbctl")
	o := &ovn{bridge: b}
	for _, name := range []string{"nb", "sb"} {
		path := b.lab.Path(name)
		b.t.execute(b.command("ovsdb-tool", "create", path+".db", "/usr/share/ovn/ovn-"+name+".ovsschema"))
		o.spawn("ovsdb-server", path+".db", "--remote=punix:"+path+".sock")
		b.t.await("a database of OVN", func() bool {
			_, err := os.Stat(path + ".sock")
			return err == nil
		})
	}
	b.lab.Vsctl("set", "Open_vSwitch", ".", "external_ids:system-id=hv", "external_ids:ovn-encap-type=geneve",
		"external_ids:ovn-encap-ip=127.0.0.1", "external_ids:ovn-remote=unix:"+b.lab.Path("sb.sock"))
	o.run("ovn-nbctl", "--no-wait", "init")
	o.spawn("ovn-northd")
	o.run("ovn-nbctl", "--wait=sb", "sync") // ovn-controller may crash if it starts at the same time.
	o.spawn("ovn-controller")
	o.run("ovn-sbctl", "--no-headings", "wait-until Chassis_Private hv")
	return o
}

func (o *ovn) spawn(program string, args ...string) {
	o.daemons = append(o.daemons, o.t.spawn(o.command(program, append(args, "-vconsole:err")...)))
}

// run times some commands, as one transaction.
func (o *ovn) run(program, option string, commands ...string) float64 {
	args := []string{"--timeout=300", option}
	for _, command := range commands {
		words, err := shlex.Split(command)
		require.NoError(o.t, err)
		args = append(append(args, "--"), words...)
	}
	return o.t.execute(o.command(program, args...))
}

// change times a transaction, until ovn-controller has told that the switch has its flows.
func (o *ovn) change(commands ...string) float64 { return o.run("ovn-nbctl", "--wait=hv", commands...) }

// settle waits until the flows stand still and the daemons are idle, so that no earlier work
// is timed. A sync is not enough: OVN may confirm one while it is behind with thousands of ports.
func (o *ovn) settle() {
	for {
		flows := o.size()
		o.change("sync")
		worked := o.sum((*daemon).processorTime)
		time.Sleep(o.t.pause())
		if o.sum((*daemon).processorTime)-worked <= o.t.pause().Seconds()/10 && o.size() == flows {
			return
		}
	}
}

// pause is how long a daemon is given to come to rest.
func (b *bench) pause() time.Duration { return time.Duration(min(1, b.scale) * float64(time.Second)) }

// bind plugs in the interfaces of logical ports, and waits until they are up.
func (o *ovn) bind(ports ...string) {
	for some := range slices.Chunk(ports, batch) {
		o.plug(some...)
		var waits []string
		for _, port := range some {
			waits = append(waits, "wait-until Logical_Switch_Port "+port+" up=true")
		}
		o.run("ovn-nbctl", "--no-wait", waits...)
	}
}

func (o *ovn) resident() float64 { return o.sum((*daemon).resident) }

func (o *ovn) sum(of func(*daemon) float64) (total float64) {
	for _, d := range o.daemons {
		total += of(d)
	}
	return total
}

// logicalPort is the commands that add a machine to the logical switch "ls".
func logicalPort(name string, address netip.Addr) string {
	return fmt.Sprintf("lsp-add ls %[1]s -- lsp-set-addresses %[1]s '%v %v'", name, host(address).MAC, address)
}
