package ovstest

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"
	"github.com/stretchr/testify/require"
)

// Output is a frame that left a port.
type Output struct {
	Port  string
	Frame []byte
}

// Packet decodes the frame.
func (o Output) Packet() gopacket.Packet {
	return gopacket.NewPacket(o.Frame, layers.LayerTypeEthernet, gopacket.Default)
}

// Ports returns the port of each output.
func Ports(outputs []Output) []string {
	var names []string
	for _, o := range outputs {
		names = append(names, o.Port)
	}
	return names
}

// Send has a port receive a frame, and returns what the switch sent for it, in
// order of port number; nil means that it was dropped. Frames that left earlier
// are forgotten. If a controller may answer, use SendAndWait.
func (b *Bridge) Send(port string, frame []byte) []Output {
	b.lab.t.Helper()
	b.Outputs()
	return b.SendMore(port, frame)
}

// SendMore is Send, but also returns the frames that have left since the last call.
func (b *Bridge) SendMore(port string, frame []byte) []Output {
	b.lab.t.Helper()
	before := b.lab.received()
	b.lab.Appctl("netdev-dummy/receive", port, hex.EncodeToString(frame))
	// One thread forwards packets and answers commands, so a packet that shows
	// in the count has been through all of its recirculations.
	WaitFor(b.lab.t, "the switch to take in a frame", func() bool { return b.lab.received() != before })
	return b.Outputs()
}

// SendMany is Send of up to 100 copies of a frame at once.
func (b *Bridge) SendMany(port string, frame []byte, copies int) []Output {
	b.lab.t.Helper()
	b.Outputs()
	before := b.lab.received()
	b.lab.Appctl("netdev-dummy/receive", append([]string{port}, slices.Repeat([]string{hex.EncodeToString(frame)}, copies)...)...)
	WaitFor(b.lab.t, "the switch to take in the frames", func() bool { return b.lab.received() >= before+copies })
	return b.Outputs()
}

// SendAndWait is Send, but goes on waiting until at least n frames have left,
// whether straight away or by way of a controller.
func (b *Bridge) SendAndWait(port string, frame []byte, n int) []Output {
	b.lab.t.Helper()
	outputs := b.Send(port, frame)
	return append(outputs, b.Wait(n-len(outputs))...)
}

// Wait is Outputs, but waits until there are at least n frames.
func (b *Bridge) Wait(n int) []Output {
	b.lab.t.Helper()
	var outputs []Output
	WaitFor(b.lab.t, fmt.Sprintf("%d more frames to leave %s", n, b.Name), func() bool {
		outputs = append(outputs, b.Outputs()...)
		return len(outputs) >= n
	})
	return outputs
}

// Outputs returns the frames that have left the bridge and that no call has
// returned yet.
func (b *Bridge) Outputs() []Output {
	b.lab.t.Helper()
	var outputs []Output
	for _, p := range b.ports {
		frames, err := p.newFrames()
		require.NoError(b.lab.t, err)
		for _, frame := range frames {
			outputs = append(outputs, Output{Port: p.name, Frame: frame})
		}
	}
	return outputs
}

// received returns the datapath's count of packets taken in, as text.
func (l *Lab) received() int {
	l.t.Helper()
	stats := l.Appctl("dpif-netdev/pmd-stats-show")
	_, rest, found := strings.Cut(stats, "packets received:")
	require.True(l.t, found, "no packet count in %q", stats)
	count, _, _ := strings.Cut(rest, "\n")
	n, err := strconv.Atoi(strings.TrimSpace(count))
	require.NoError(l.t, err)
	return n
}

// port is a dummy port, which appends what it sends to a pcap file.
type port struct {
	name    string
	number  uint32
	capture string
	offset  int64 // how much of the file's records has been read
}

// newFrames reads the records added since the last call. It does so by hand
// because the last may be half written, which a pcap reader cannot get over.
func (p *port) newFrames() ([][]byte, error) {
	const fileHeader, recordHeader, lengthOffset = 24, 16, 8
	file, err := os.Open(p.capture)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	if _, err := file.Seek(fileHeader+p.offset, io.SeekStart); err != nil {
		return nil, err
	}
	data, err := io.ReadAll(file)
	if err != nil {
		return nil, err
	}

	var frames [][]byte
	for len(data) >= recordHeader {
		end := recordHeader + int(binary.NativeEndian.Uint32(data[lengthOffset:]))
		if end > len(data) {
			break
		}
		frames = append(frames, data[recordHeader:end:end])
		data = data[end:]
		p.offset += int64(end)
	}
	return frames, nil
}
