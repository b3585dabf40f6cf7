package main

import (
	"encoding/json"
	"fmt"
	"net"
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
	// nbctl leads to ovn-nbctl as a daemon, so that a change starts no program and fetches no database.
	nbctl net.Conn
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
	socket := b.lab.Path("nbctl.sock")
	b.t.spawn(b.command("ovn-nbctl", "--detach", "--no-chdir", "--pidfile="+b.lab.Path("nbctl.pid"), "-u", socket))
	b.t.await("ovn-nbctl", func() bool {
		var err error
		o.nbctl, err = new(net.Dialer).DialContext(b.t.ctx, "unix", socket)
		return err == nil
	})
	b.t.Cleanup(func() {
		o.call("exit", []string{})
		require.NoError(b.t, o.nbctl.Close())
	})
	return o
}

func (o *ovn) spawn(program string, args ...string) {
	o.daemons = append(o.daemons, o.t.spawn(o.command(program, append(args, "-vconsole:err")...)))
}

// arguments returns some commands as one transaction.
func (o *ovn) arguments(option string, commands []string) []string {
	args := []string{"--timeout=600", option}
	for _, command := range commands {
		words, err := shlex.Split(command)
		require.NoError(o.t, err)
		args = append(append(args, "--"), words...)
	}
	return args
}

func (o *ovn) run(program, option string, commands ...string) {
	o.t.execute(o.command(program, o.arguments(option, commands)...))
}

// call times one request to the daemon of ovn-nbctl.
func (o *ovn) call(method string, params []string) float64 {
	request := struct {
		ID     int      `json:"id"`
		Method string   `json:"method"`
		Params []string `json:"params"`
	}{Method: method, Params: params}
	var reply struct{ Error string }
	took := timed(func() {
		require.NoError(o.t, json.NewEncoder(o.nbctl).Encode(request))
		require.NoError(o.t, json.NewDecoder(o.nbctl).Decode(&reply))
	})
	require.Empty(o.t, reply.Error)
	return took
}

// change times a transaction, until ovn-controller has told that the switch has its flows.
func (o *ovn) change(commands ...string) float64 {
	return o.call("run", o.arguments("--wait=hv", commands))
}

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

// logicalPort is the commands that add a machine to a logical switch.
func logicalPort(network, name string, address netip.Addr) string {
	return fmt.Sprintf("lsp-add %s %s -- lsp-set-addresses %[2]s '%v %v'", network, name, host(address).MAC, address)
}

// routerPort is the commands that put a router on a logical switch.
func routerPort(router, network string, as ovstest.Host, bits int) string {
	return fmt.Sprintf(`lrp-add %[1]s %[1]s-%[2]s %v %v/%d -- lsp-add %[2]s %[2]s-%[1]s
		-- set Logical_Switch_Port %[2]s-%[1]s type=router addresses=router options:router-port=%[1]s-%[2]s`, router, network, as.MAC, as.IP, bits)
}

// step runs changes that belong together.
func (*ovn) step(_ string, f func() float64) float64 { return f() }
