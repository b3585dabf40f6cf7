package metadata

import (
	"cmp"
	"errors"
	"net"
	"net/netip"
	"sync"
	"time"

	"gvisor.dev/gvisor/pkg/buffer"
	"gvisor.dev/gvisor/pkg/tcpip"
	"gvisor.dev/gvisor/pkg/tcpip/adapters/gonet"
	"gvisor.dev/gvisor/pkg/tcpip/header"
	"gvisor.dev/gvisor/pkg/tcpip/link/channel"
	"gvisor.dev/gvisor/pkg/tcpip/network/ipv4"
	"gvisor.dev/gvisor/pkg/tcpip/stack"
	"gvisor.dev/gvisor/pkg/tcpip/transport/tcp"
	"gvisor.dev/gvisor/pkg/waiter"
)

// A tcpServer is the server's end of one TCP connection, fed with IP packets.
type tcpServer struct {
	// accepted gives the connection once the handshake is done.
	accepted chan net.Conn
	// ended is closed when both sides have finished, or one has given up.
	ended chan struct{}

	stack *stack.Stack
	link  *channel.Endpoint
	send  func(packet []byte)
}

func newTCPServer(address netip.Addr, send func(packet []byte)) (*tcpServer, error) {
	const (
		nic    = 1
		mtu    = 1500 // the client's MSS keeps segments within its own
		queue  = 64
		window = 32 << 10
	)
	t := &tcpServer{
		accepted: make(chan net.Conn, 1), ended: make(chan struct{}), link: channel.New(queue, mtu, ""), send: send,
		stack: stack.New(stack.Options{
			NetworkProtocols:   []stack.NetworkProtocolFactory{ipv4.NewProtocol},
			TransportProtocols: []stack.TransportProtocolFactory{tcp.NewProtocol},
		}),
	}
	timeWait := tcpip.TCPTimeWaitTimeoutOption(time.Millisecond) // the whole stack goes with the connection
	own := tcpip.ProtocolAddress{Protocol: ipv4.ProtocolNumber, AddressWithPrefix: tcpip.AddrFrom4(address.As4()).WithPrefix()}
	if err := cmp.Or(
		t.stack.SetTransportProtocolOption(tcp.ProtocolNumber, &timeWait),
		t.stack.CreateNIC(nic, t.link),
		t.stack.AddProtocolAddress(nic, own, stack.AddressProperties{}),
	); err != nil {
		t.close()
		return nil, errors.New(err.String())
	}
	t.stack.AddRoute(tcpip.Route{Destination: header.IPv4EmptySubnet, NIC: nic})

	var first sync.Once
	forwarder := tcp.NewForwarder(t.stack, window, 1, func(r *tcp.ForwarderRequest) {
		first.Do(func() { t.accept(r) })
		r.Complete(false)
	})
	t.stack.SetTransportProtocolHandler(tcp.ProtocolNumber, forwarder.HandlePacket)
	t.link.AddNotify(t)
	return t, nil
}

func (t *tcpServer) accept(r *tcp.ForwarderRequest) {
	var events waiter.Queue
	end := sync.OnceFunc(func() { close(t.ended) })
	hangUp := waiter.NewFunctionEntry(waiter.EventHUp, func(waiter.EventMask) { end() })
	events.EventRegister(&hangUp)
	endpoint, err := r.CreateEndpoint(&events)
	if err != nil {
		end()
		return
	}
	t.accepted <- gonet.NewTCPConn(&events, endpoint)
}

// WriteNotify implements [channel.Notification]. As it sends at once, the last
// acknowledgement has left by the time that the connection has ended.
func (t *tcpServer) WriteNotify() {
	if packet := t.link.Read(); packet != nil {
		view := packet.ToView()
		t.send(view.AsSlice())
		view.Release()
		packet.DecRef()
	}
}

func (t *tcpServer) receive(ip []byte) {
	packet := stack.NewPacketBuffer(stack.PacketBufferOptions{Payload: buffer.MakeWithData(ip)})
	t.link.InjectInbound(ipv4.ProtocolNumber, packet)
	packet.DecRef()
}

func (t *tcpServer) close() {
	t.stack.Destroy()
	t.link.Close()
}
