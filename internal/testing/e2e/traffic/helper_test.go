package traffic_test

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"net/textproto"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/testing/netlab"
)

// ftpAddress spells an address as FTP does.
func ftpAddress(address net.Addr) string {
	a := netip.MustParseAddrPort(address.String())
	return fmt.Sprintf("%s,%d,%d", strings.ReplaceAll(a.Addr().String(), ".", ","), a.Port()>>8, a.Port()&0xff)
}

// fetchByFTP plays both ends of a transfer. One end listens and says where, and the other connects to what it has been told.
func fetchByFTP(t *testing.T, client *netlab.Host, server *netlab.Host, control net.Listener, address string, passive bool, timeout time.Duration) error {
	t.Helper()
	near, err := client.Dial("tcp", address+":21", netlab.Patience)
	require.NoError(t, err)
	defer func() { _ = near.Close() }()
	far, err := control.Accept()
	require.NoError(t, err)
	defer func() { _ = far.Close() }()
	require.NoError(t, far.SetDeadline(time.Now().Add(netlab.Patience)))
	clientEnd, serverEnd := textproto.NewConn(near), textproto.NewConn(far)
	say := func(from, to *textproto.Conn, text string) string {
		require.NoError(t, from.PrintfLine("%s", text))
		heard, err := to.ReadLine()
		require.NoError(t, err, text)
		return heard
	}
	say(serverEnd, clientEnd, "220 ready")
	say(clientEnd, serverEnd, "TYPE I")
	say(serverEnd, clientEnd, "200 binary")

	listens, connects, own, other := client, server, near.LocalAddr(), far.LocalAddr()
	if passive {
		listens, connects, own, other = server, client, other, own
	}
	data := listens.Listen(netip.MustParseAddrPort(own.String()).Addr().Unmap().String() + ":0")
	var told string
	if passive {
		say(clientEnd, serverEnd, "PASV")
		told = say(serverEnd, clientEnd, "227 Entering Passive Mode ("+ftpAddress(data.Addr())+")")
	} else {
		told = say(clientEnd, serverEnd, "PORT "+ftpAddress(data.Addr()))
		say(serverEnd, clientEnd, "200 done")
	}
	say(clientEnd, serverEnd, "RETR file")
	var n [6]int
	_, err = fmt.Sscanf(told[strings.LastIndexAny(told, "( ")+1:], "%d,%d,%d,%d,%d,%d", &n[0], &n[1], &n[2], &n[3], &n[4], &n[5])
	require.NoError(t, err, told)
	var conn net.Conn
	err = connects.Do(func() (err error) {
		dialer := net.Dialer{Timeout: timeout, LocalAddr: &net.TCPAddr{IP: other.(*net.TCPAddr).IP}}
		conn, err = dialer.DialContext(t.Context(), "tcp", fmt.Sprintf("%d.%d.%d.%d:%d", n[0], n[1], n[2], n[3], n[4]<<8|n[5]))
		return err
	})
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	accepted, err := data.Accept()
	require.NoError(t, err)
	_, err = io.WriteString(accepted, "file")
	require.NoError(t, errors.Join(err, accepted.Close()))
	file, err := io.ReadAll(conn)
	assert.Equal(t, "file", string(file))
	return err
}

// serveTFTP answers each request from another port than it went to.
func serveTFTP(server *netlab.Host, address string) {
	requests, data := server.ListenUDP(address+":69"), server.ListenUDP(address+":0")
	go func() {
		for {
			_, from, err := requests.ReadFrom(make([]byte, 100))
			if err != nil {
				return
			}
			_, _ = data.WriteTo([]byte("\x00\x03\x00\x01file"), from) // the client notices
		}
	}()
}

func fetchByTFTP(client *netlab.Host, address string, timeout time.Duration) error {
	conn := client.ListenUDP(":0")
	_, err := conn.WriteTo([]byte("\x00\x01file\x00octet\x00"), net.UDPAddrFromAddrPort(netip.MustParseAddrPort(address+":69")))
	if err = errors.Join(err, conn.SetDeadline(time.Now().Add(timeout))); err == nil {
		_, _, err = conn.ReadFrom(make([]byte, 100))
	}
	return err
}

func TestAHelperLetsTheSecondConnectionPass(t *testing.T) {
	r := reproduce(t, "09-ftp-tftp-second-connection.yaml")
	balanced := r.host("s3", 1, 3, 4)
	const gateway = "  gateway: {uplink: wan, address: 192.0.2.2/24}\n  interfaces:"
	forward := doc("portforward", 220, "address: 10.0.9.8, forwardings: [{ports: 21, to: 10.0.1.2}, {protocol: udp, ports: 69, to: 10.0.1.2}]")
	balance := doc("lb", 200, `services: [{vip: 10.0.9.9, port: 21, backends: [10.0.1.3, 10.0.1.4]},
  {vip: 10.0.9.9, protocol: udp, port: 69, backends: [10.0.1.3, 10.0.1.4]}]`)
	r.apply("  interfaces:", gateway, "[s1, s2]", "[s1, s2, s3]", "10}", "10}\n---\n"+forward.text+"\n---\n"+balance.text)
	for own, server := range map[string]*netlab.Host{"10.0.1.1": r.s1, "192.0.2.1": r.wan, "10.0.1.2": r.s2, "10.0.1.3": balanced, "10.0.1.4": balanced} {
		serveTFTP(server, own)
	}
	controls := map[*netlab.Host]net.Listener{}
	for address, server := range map[string]*netlab.Host{"10.0.1.1": r.s1, "192.0.2.1": r.wan, "10.0.9.8": r.s2, "10.0.9.9": balanced} {
		controls[server] = server.Listen(":21")
		assert.NoError(t, fetchByFTP(t, r.c1, server, controls[server], address, true, netlab.Patience), "passive FTP from %s", address)
		assert.NoError(t, fetchByFTP(t, r.c1, server, controls[server], address, false, netlab.Patience), "active FTP from %s", address)
		assert.NoError(t, fetchByTFTP(r.c1, address, netlab.Patience), "TFTP from %s", address)
	}

	// An earlier rule allows the same for this client, and names no helper.
	r.apply("  interfaces:", gateway, "  rules:", "  rules:\n  - {action: allow, from: 10.0.0.1, protocol: [tcp, udp], ports: [21, 69]}")
	for address, server := range map[string]*netlab.Host{"10.0.1.1": r.s1, "192.0.2.1": r.wan} {
		assert.Error(t, fetchByFTP(t, r.c1, server, controls[server], address, true, silence), address)
		assert.Error(t, fetchByTFTP(r.c1, address, silence), address)
	}
}
