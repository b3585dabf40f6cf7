package main

import (
	"io"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/testing/netlab"
)

// chainDocuments lets clients reach one port of a VIP, and shares them out between two servers.
const chainDocuments = `[
{"name": "fw", "module": "firewall", "priority": 300, "spec": {"default": "deny", "rules": [
	{"action": "allow", "from": "10.0.0.0/24", "to": "10.0.9.9", "protocol": "tcp", "ports": 5001}]}},
{"name": "web", "module": "lb", "priority": 200, "spec": {"services": [
	{"vip": "10.0.9.9", "port": 5001, "backends": ["10.0.1.1", "10.0.1.2"]}]}},
{"name": "dr", "module": "router", "priority": 100, "spec": {
	"interfaces": [
		{"name": "clients", "address": "10.0.0.254/24", "mac": "02:00:00:00:00:fe", "ports": ["client"]},
		{"name": "servers", "address": "10.0.1.254/24", "mac": "02:00:00:00:01:fe", "ports": ["rs1", "rs2"]}],
	"neighbors": [
		{"address": "10.0.0.1", "mac": "02:00:00:00:00:01"},
		{"address": "10.0.1.1", "mac": "02:00:00:00:01:01", "port": "rs1"},
		{"address": "10.0.1.2", "mac": "02:00:00:00:01:02", "port": "rs2"}]}}]`

// chainGroup and chainFlows do the same as lean as can be: an open connection is tracked and translated in one step.
const (
	chainGroup = "group_id=1,type=select,bucket=ct(commit,table=2,nat(dst=10.0.1.1)),bucket=ct(commit,table=2,nat(dst=10.0.1.2))"
	chainFlows = `
table=0,ip,actions=ct(table=1,nat)
table=1,ip,ct_state=+trk+est,actions=goto_table:2
table=1,tcp,ct_state=+trk+new,nw_src=10.0.0.0/24,nw_dst=10.0.9.9,tp_dst=5001,actions=group:1
table=2,ip,nw_dst=10.0.0.1,actions=dec_ttl,mod_dl_src:02:00:00:00:00:fe,mod_dl_dst:02:00:00:00:00:01,output:client
table=2,ip,nw_dst=10.0.1.1,actions=dec_ttl,mod_dl_src:02:00:00:00:01:fe,mod_dl_dst:02:00:00:00:01:01,output:rs1
table=2,ip,nw_dst=10.0.1.2,actions=dec_ttl,mod_dl_src:02:00:00:00:01:fe,mod_dl_dst:02:00:00:00:01:02,output:rs2
`
)

func compareThroughput(b *bench) {
	ours := &side[float64]{name: "flowpact", measure: func(t *trial) float64 {
		return t.transfer(func(sw *netlab.Switch) {
			c := t.startController(filepath.Join(t.dir, "openflow.sock"))
			sw.Connect(c.openflow)
			c.awaitSync(1)
			c.apply(chainDocuments)
		})
	}}
	peer := &side[float64]{name: "by hand", measure: func(t *trial) float64 {
		return t.transfer(func(sw *netlab.Switch) {
			sw.Ofctl("add-group", chainGroup)
			sw.Ofctl("add-flows", t.file("*.flows", chainFlows))
		})
	}}
	if os.Geteuid() != 0 {
		b.table.start("Throughput is left out: network namespaces need root", ours.name, peer.name)
		return
	}
	alternate(b, ours, peer)
	compare(b.table, "TCP through a firewall, a balancer and a router, on the userspace datapath", ours, peer).
		row("one connection", megabits, atLeast(0.9), func(rate float64) float64 { return rate })
}

// transfer has a switch programmed, and returns the bytes a second that reach a server through it.
func (t *trial) transfer(program func(*netlab.Switch)) float64 {
	sw := netlab.Start(t).Switch("sw")
	sw.Vsctl("clear", "Open_vSwitch", ".", "other_config")
	machine := func(name, network, number string) *netlab.Host {
		gateway := "10.0." + network + ".254"
		h := sw.Host(name, name, netlab.HostOptions{
			MAC: "02:00:00:00:0" + network + ":0" + number, Addresses: []string{"10.0." + network + "." + number + "/24"}, Gateways: []string{gateway},
		})
		h.IP("neighbour add " + gateway + " dev eth0 lladdr 02:00:00:00:0" + network + ":fe")
		return h
	}
	client, accepted := machine("client", "0", "1"), make(chan net.Conn, 2)
	for _, number := range []string{"1", "2"} {
		listener := machine("rs"+number, "1", number).Listen(":5001")
		go func() {
			if conn, err := listener.Accept(); err == nil {
				accepted <- conn
			}
		}()
	}
	program(sw)
	sw.Appctl("revalidator/purge")
	_, err := client.Dial("tcp", "10.0.1.1:5001", 100*time.Millisecond)
	require.Error(t, err, "the firewall admits only the VIP")

	sender, err := client.Dial("tcp", "10.0.9.9:5001", netlab.Patience)
	require.NoError(t, err)
	defer func() { _ = sender.Close() }()
	go func() {
		for block := make([]byte, 128<<10); ; {
			if _, err := sender.Write(block); err != nil {
				return
			}
		}
	}()
	t.await("a server to accept", func() bool { return len(accepted) > 0 })
	receiver := <-accepted
	defer func() { _ = receiver.Close() }()

	receive := func(period time.Duration) float64 {
		require.NoError(t, receiver.SetReadDeadline(time.Now().Add(period)))
		n, err := io.Copy(io.Discard, receiver)
		require.ErrorIs(t, err, os.ErrDeadlineExceeded)
		return float64(n) / period.Seconds()
	}
	receive(t.pause()) // the window opens, and the datapath fills its cache
	return receive(3 * t.pause())
}
