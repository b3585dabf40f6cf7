package flowspace

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"strings"
	"sync"
)

// MaxPortName is the most bytes that a port's name may have.
const MaxPortName = 255

// MaxPacked is the longest name that fits in a value beside a byte for its kind.
const MaxPacked = 15

// LongPort is the first byte of the value of a port whose name is longer than
// [MaxPacked]. That of a shorter name is 0.
const LongPort = 0x80

// PortValue returns the value of a port's name, which is the same in every run. A
// short name is packed into it, and a long one hashed. The empty name, zero, is no port.
func PortValue(name string) Value {
	if len(name) <= MaxPacked {
		return FromBytes([]byte(name))
	}
	sum := sha256.Sum256([]byte(name))
	sum[0] = LongPort
	v := FromBytes(sum[:MaxPacked+1])
	longNames.remember(v, name)
	return v
}

// PortName is the inverse of [PortValue].
func PortName(v Value) string {
	b := v.Bytes()
	if b[0] == LongPort {
		return longNames.spell(v)
	}
	return string(bytes.TrimLeft(b[:], "\x00"))
}

// longNames lets messages spell hashed names. Matching and forwarding use only values.
var longNames dictionary

// A dictionary holds the names that have been used of late, so that requests cannot make it grow for good.
type dictionary struct {
	mu            sync.Mutex
	recent, older map[Value]string
}

// generation is as many ports as a chain can name.
const generation = 1 << 16

func (d *dictionary) remember(v Value, name string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.recent == nil || len(d.recent) == generation {
		d.recent, d.older = map[Value]string{}, d.recent
	}
	if d.recent[v] == "" {
		d.recent[v] = strings.Clone(name) // The name may be a part of a whole document.
	}
}

func (d *dictionary) spell(v Value) string {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, names := range []map[Value]string{d.recent, d.older} {
		if name, known := names[v]; known {
			return name
		}
	}
	return fmt.Sprintf("#%016x%016x", v.Hi, v.Lo)
}
