package wire

import "fmt"

// MaxMeterID is the last id that a meter may have. The first is 1.
const MaxMeterID = 0xffff0000

// Meter drops the packets that exceed a rate. Meters compare with ==.
type Meter struct {
	// Rate is in packets a second and Burst in packets, or with Kbps both in
	// kilobits. A Burst of 0 leaves it to the switch, which allows a second's worth.
	ID, Rate, Burst uint32
	Kbps            bool
}

// String returns m as "ovs-ofctl add-meter" takes it.
func (m Meter) String() string {
	unit := "pktps"
	if m.Kbps {
		unit = "kbps"
	}
	if m.Burst == 0 {
		return fmt.Sprintf("meter=%d,%s,stats,bands=type=drop,rate=%d", m.ID, unit, m.Rate)
	}
	return fmt.Sprintf("meter=%d,%s,burst,stats,bands=type=drop,rate=%d,burst_size=%d", m.ID, unit, m.Rate, m.Burst)
}

const (
	meterAdd    = 0
	meterModify = 1
	meterDelete = 2

	meterFlagKbps    = 1
	meterFlagPackets = 2
	meterFlagBurst   = 4
	meterFlagStats   = 8

	bandDrop  = 1
	bandSize  = 16
	allMeters = 0xffffffff
)

func (m Meter) flags() uint16 {
	flags := uint16(meterFlagPackets)
	if m.Kbps {
		flags = meterFlagKbps
	}
	if m.Burst != 0 {
		flags |= meterFlagBurst
	}
	return flags | meterFlagStats
}

// AddMeter adds a meter, which must not exist yet. Like the other changes to
// meters, it cannot go in a bundle.
type AddMeter Meter

// ModifyMeter replaces the rate of a meter, which must exist.
type ModifyMeter Meter

// DeleteMeter deletes a meter, if it exists, and every flow that uses it.
type DeleteMeter uint32

func (m AddMeter) String() string    { return "add " + Meter(m).String() }
func (m ModifyMeter) String() string { return "modify " + Meter(m).String() }
func (m DeleteMeter) String() string { return fmt.Sprint("delete meter ", uint32(m)) }

func (m AddMeter) encode(b []byte, xid uint32) []byte {
	return Meter(m).appendMod(b, xid, meterAdd)
}

func (m ModifyMeter) encode(b []byte, xid uint32) []byte {
	return Meter(m).appendMod(b, xid, meterModify)
}

func (m DeleteMeter) encode(b []byte, xid uint32) []byte {
	b = be.AppendUint16(appendHeader(b, typeMeterMod, xid), meterDelete)
	return be.AppendUint32(appendZeros(b, 2), uint32(m))
}

func (m Meter) appendMod(b []byte, xid uint32, command uint16) []byte {
	b = be.AppendUint16(appendHeader(b, typeMeterMod, xid), command)
	b = be.AppendUint32(be.AppendUint16(b, m.flags()), m.ID)
	b = be.AppendUint16(be.AppendUint16(b, bandDrop), bandSize)
	return appendZeros(be.AppendUint32(be.AppendUint32(b, m.Rate), m.Burst), 4)
}

// MetersRequest asks for every meter.
type MetersRequest struct{}

func (MetersRequest) encode(b []byte, xid uint32) []byte {
	return appendMeterRequest(b, xid, multipartMeters)
}

func appendMeterRequest(b []byte, xid uint32, kind uint16) []byte {
	return appendZeros(be.AppendUint32(appendMultipartHeader(b, xid, kind), allMeters), 4)
}

// MetersReply answers a MetersRequest.
type MetersReply struct {
	Part
	Meters []MeterDescription
}

// MeterDescription is a meter as the switch holds it.
type MeterDescription struct {
	Meter Meter
	// Foreign says that the meter has bands or flags that Meter cannot express.
	Foreign bool
}

func (d *decoder) meterDescription() (desc MeterDescription) {
	r, m := d.record(), &desc.Meter
	flags := r.uint16()
	m.ID, m.Kbps = r.uint32(), flags&meterFlagKbps != 0
	bands := 0
	for ; r.more(); bands++ {
		kind, band := r.tlv()
		m.Rate, m.Burst = band.uint32(), band.uint32()
		desc.Foreign = desc.Foreign || kind != bandDrop
	}
	if flags&meterFlagBurst == 0 {
		m.Burst = 0 // the switch shows the one that it chose
	}
	desc.Foreign = desc.Foreign || bands != 1 || flags != m.flags()
	return desc
}

// MeterStatsRequest asks for the counters of every meter.
type MeterStatsRequest struct{}

func (MeterStatsRequest) encode(b []byte, xid uint32) []byte {
	return appendMeterRequest(b, xid, multipartMeterStats)
}

// MeterStatsReply answers a MeterStatsRequest.
type MeterStatsReply struct {
	Part
	Meters []MeterStats
}

// MeterStats counts the packets that a meter has dropped.
type MeterStats struct {
	ID      uint32
	Dropped uint64
}

func (d *decoder) meterStats() (stats MeterStats) {
	const headerSize, bandStatsSize = 40, 16
	stats.ID = d.uint32()
	bands := (int(d.uint16()) - headerSize) / bandStatsSize
	d.skip(headerSize - 6)
	for range bands {
		stats.Dropped += d.uint64()
		d.skip(8)
	}
	return stats
}
