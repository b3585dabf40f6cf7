package wire

// Hello opens a connection. The one that is sent always offers 1.3 alone.
type Hello struct {
	// Compatible says that the peer can speak OpenFlow 1.3.
	Compatible bool
}

const helloVersionBitmap = 1

func (Hello) encode(b []byte, xid uint32) []byte {
	b = be.AppendUint16(appendHeader(b, typeHello, xid), helloVersionBitmap)
	b = be.AppendUint16(b, 8)
	return be.AppendUint32(b, 1<<version)
}

func (d *decoder) hello(highest uint8) Hello {
	// A peer that sends no bitmap is taken to speak every version up to its own.
	hello := Hello{Compatible: highest >= version}
	for hello.Compatible && d.more() {
		if kind, element := d.tlv(); kind == helloVersionBitmap {
			hello.Compatible = element.uint32()&(1<<version) != 0
		}
	}
	return hello
}

// HelloFailed tells a peer that there is no version in common.
type HelloFailed struct{ Reason string }

func (m HelloFailed) encode(b []byte, xid uint32) []byte {
	return append(appendZeros(appendHeader(b, typeError, xid), 4), m.Reason...)
}

// EchoRequest asks the peer to show that it is alive.
type EchoRequest struct{ Data []byte }

func (m EchoRequest) encode(b []byte, xid uint32) []byte {
	return append(appendHeader(b, typeEchoRequest, xid), m.Data...)
}

// EchoReply answers an EchoRequest with the same data.
type EchoReply struct{ Data []byte }

func (m EchoReply) encode(b []byte, xid uint32) []byte {
	return append(appendHeader(b, typeEchoReply, xid), m.Data...)
}

// FeaturesRequest asks for Features.
type FeaturesRequest struct{}

func (FeaturesRequest) encode(b []byte, xid uint32) []byte {
	return appendHeader(b, typeFeaturesRequest, xid)
}

// Features identifies a switch.
type Features struct{ DatapathID uint64 }

func (d *decoder) features() Features {
	features := Features{DatapathID: d.uint64()}
	d.skip(16)
	return features
}

// DescriptionRequest asks for a Description.
type DescriptionRequest struct{}

func (DescriptionRequest) encode(b []byte, xid uint32) []byte {
	return appendMultipartHeader(b, xid, multipartDescription)
}

// Description is what a switch says about itself.
type Description struct {
	Manufacturer, Hardware, Software, Serial string
	// Datapath is the bridge's other-config:dp-desc, or empty if that is not set.
	Datapath string
}

func (d *decoder) description() Description {
	desc := Description{d.text(256), d.text(256), d.text(256), d.text(32), d.text(256)}
	if desc.Datapath == "None" {
		desc.Datapath = ""
	}
	return desc
}

// SetConfig selects nx-match fragment handling. Without it a first fragment's
// ports read as 0, which would carry it past a rule that drops by port.
type SetConfig struct{}

func (SetConfig) encode(b []byte, xid uint32) []byte {
	const fragmentsNXMatch, wholePackets = 3, 0xffff
	b = be.AppendUint16(appendHeader(b, typeSetConfig, xid), fragmentsNXMatch)
	return be.AppendUint16(b, wholePackets)
}

// BarrierRequest is answered once every earlier message has been handled.
type BarrierRequest struct{}

func (BarrierRequest) encode(b []byte, xid uint32) []byte {
	return appendHeader(b, typeBarrierRequest, xid)
}

// BarrierReply answers a BarrierRequest.
type BarrierReply struct{}
