package store

import (
	"encoding/binary"
	"encoding/json"
)

// An entry of the log is a sequence of edits. Each is one of these bytes, and
// then its strings, each after its length as a uvarint.
const (
	opStart  = 'S' // Forget all earlier entries.
	opTable  = 'T' // name: the table of the edits that follow.
	opClear  = 'C'
	opPut    = 'P' // key, value
	opDelete = 'D' // key
)

type entry []byte

func (e *entry) add(op byte, key string) {
	*e = append(binary.AppendUvarint(append(*e, op), uint64(len(key))), key...)
}

func (e *entry) table(name string) { e.add(opTable, name) }
func (e *entry) clear()            { *e = append(*e, opClear) }

// set deletes the key if the value is nil.
func (e *entry) set(key string, value []byte) {
	if value == nil {
		e.add(opDelete, key)
		return
	}
	e.add(opPut, key)
	*e = append(binary.AppendUvarint(*e, uint64(len(value))), value...)
}

func (e *entry) setAll(values map[string][]byte) {
	for key, value := range values {
		e.set(key, value)
	}
}

func setJSON[T Document | Owner | Event | switchJSON](e *entry, key string, value T) {
	text, _ := json.Marshal(value) // Only a time beyond the year 9999 fails.
	e.set(key, text)
}

// tables are what the log amounts to. Their values share the entries' memory.
type tables map[string]map[string][]byte

// checkpoint returns the one entry that can stand for the whole log.
func (t tables) checkpoint() entry {
	e := entry{opStart}
	for name, values := range t {
		if len(values) > 0 {
			e.table(name)
			e.setAll(values)
		}
	}
	return e
}

var errMalformed = damaged("a record is malformed")

func (t tables) play(e entry) error {
	var table map[string][]byte
	for d := (decoder{rest: e}); len(d.rest) > 0; {
		op := d.rest[0]
		d.rest = d.rest[1:]
		switch {
		case op == opStart:
			clear(t)
		case op == opTable:
			name := string(d.bytes())
			if t[name] == nil {
				t[name] = map[string][]byte{}
			}
			table = t[name]
		case table == nil:
			return errMalformed
		case op == opClear:
			clear(table)
		case op == opPut:
			key := string(d.bytes())
			table[key] = d.bytes()
		case op == opDelete:
			delete(table, string(d.bytes()))
		default:
			return errMalformed
		}
		if d.err != nil {
			return d.err
		}
	}
	return nil
}

// A decoder keeps its first error, and then has nothing left.
type decoder struct {
	rest []byte
	err  error
}

func (d *decoder) number() uint64 {
	n, size := binary.Uvarint(d.rest)
	if size <= 0 {
		*d = decoder{err: errMalformed}
		return 0
	}
	d.rest = d.rest[size:]
	return n
}

func (d *decoder) bytes() []byte {
	n := d.number()
	if n > uint64(len(d.rest)) {
		*d = decoder{err: errMalformed}
		return nil
	}
	value := d.rest[:n:n]
	d.rest = d.rest[n:]
	return value
}

// An extent is the part of the log that counts: its last checkpoint and what follows.
type extent struct {
	first, next uint64
	// base is the size of the checkpoint, and tail that of the rest.
	base, tail int
}

// The log is compacted when it is slow to replay, or mostly stale.
const (
	maxLogEntries = 4096
	maxLogSlack   = 16 << 20
)

func (x extent) isLong() bool { return x.next-x.first > maxLogEntries || x.tail > x.base+maxLogSlack }

func replay(log []pair) (tables, extent, error) {
	t, x := tables{}, extent{}
	start := 0
	for i, p := range log {
		if len(p.value) > 0 && p.value[0] == opStart {
			start, x.base = i, len(p.value)
		}
	}
	for i, p := range log[start:] {
		n, err := numberOf(p.key, logPrefix)
		if err != nil {
			return nil, x, err
		}
		if i == 0 && x.base > 0 {
			x.first, x.next, x.tail = n, n, -x.base
		}
		if n != x.next {
			return nil, x, damaged("entry %d of its log is missing", x.next)
		}
		if err := t.play(p.value); err != nil {
			return nil, x, damaged("entry %d of its log is malformed", n)
		}
		x.next, x.tail = n+1, x.tail+len(p.value)
	}
	return t, x, nil
}
