package store

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"sync"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// These stay within etcd's default limits on a request: 1.5 MiB and 128 operations.
const (
	pieceSize   = 512 << 10
	requestSize = 1 << 20
	requestOps  = 100
	// pageSize keeps a reply that is all large pieces to 32 MiB, which comes in time over a slow link too.
	pageSize = 64
)

// pieceMark joins a key and the number of a piece.
const pieceMark = "#"

// etcd is the backend of a term's leader.
//
// A value's key holds the number of its further pieces, as a uvarint, and then its
// first piece. That key is written last, so a value is there whole or not at all.
// The seal is that of the pieces, and each request carries it.
type etcd struct {
	*sealed
	term *Term

	mu sync.Mutex
	// stale is to be dropped with the next write, which saves a request.
	stale []span
}

func (e *etcd) close() error   { return nil }
func (e *etcd) String() string { return e.term.cluster.String() }
func (e *etcd) remedy() string { return e.term.cluster.remedy() }

// etcdRecords is the medium of an [etcd]: the keys below "state/".
type etcdRecords struct {
	*Cluster
	// term is nil if they are only to be read.
	term *Term
}

func (c *Cluster) key(key string) string { return c.prefix + "state/" + key }

// scan visits a span page by page, all at one revision of etcd.
func (e etcdRecords) scan(ctx context.Context, s span, visit func(key string, value []byte)) error {
	options := []clientv3.OpOption{clientv3.WithRange(e.key(s.to)), clientv3.WithLimit(pageSize)}
	for from, first := e.key(s.from), true; ; first = false {
		page, err := e.get(ctx, from, options...)
		if err != nil {
			return err
		}
		for _, kv := range page.Kvs {
			if key := string(kv.Key[len(e.key("")):]); key == formatKey {
				visit(key, unframeFormat(kv.Value))
			} else {
				visit(key, kv.Value)
			}
			from = string(kv.Key) + "\x00"
		}
		if !page.More {
			return nil
		}
		if first {
			options = append(options, clientv3.WithRev(page.Header.Revision))
		}
	}
}

func (e etcdRecords) apply(ctx context.Context, puts []pair, drops []span) error {
	var ops []clientv3.Op
	for _, s := range drops {
		ops = append(ops, clientv3.OpDelete(e.key(s.from), clientv3.WithRange(e.key(s.to))))
	}
	for _, p := range puts {
		// etcd refuses a request that both puts and deletes a key.
		if !slices.ContainsFunc(drops, func(s span) bool { return s.from <= p.key && p.key < s.to }) {
			if p.key == formatKey {
				p.value = append([]byte{0}, p.value...)
			}
			ops = append(ops, clientv3.OpPut(e.key(p.key), string(p.value)))
		}
	}
	return e.term.transact(ctx, ops...)
}

// unframeFormat takes the count of pieces off the format, so that it reads as in any other medium.
func unframeFormat(value []byte) []byte {
	if number, whole := bytes.CutPrefix(value, []byte{0}); whole {
		return number
	}
	return nil
}

func (e etcdRecords) confirm(ctx context.Context) error { return e.term.Confirm(ctx) }

func (e *etcd) read(ctx context.Context, s span) ([]pair, error) {
	records, err := e.sealed.read(ctx, s)
	if err != nil {
		return nil, err
	}
	var pairs []pair
	for len(records) > 0 {
		first := records[0]
		if records = records[1:]; first.key == formatKey || first.key == sealKey {
			pairs = append(pairs, first)
			continue
		} else if strings.Contains(first.key, pieceMark) {
			continue // Such a piece is of a value that was never written whole.
		}
		d := decoder{rest: first.value}
		more := d.number()
		if d.err != nil || more > uint64(len(records)) || more > 0 && records[more-1].key != pieceKey(first.key, more-1) {
			if isControllerToken(first.key) {
				continue
			}
			return nil, damaged("its record %q lacks a piece", first.key)
		}
		for _, piece := range records[:more] {
			d.rest = append(d.rest, piece.value...)
		}
		pairs = append(pairs, pair{first.key, d.rest})
	}
	return pairs, nil
}

func pieceKey(key string, n uint64) string { return fmt.Sprintf("%s%s%04x", key, pieceMark, n) }

// pieces returns the records that hold a value, in the order in which to write them.
func pieces(p pair) (records []pair) {
	if p.key == formatKey {
		return []pair{p}
	}
	first := p.value[:min(len(p.value), pieceSize)]
	for piece := range slices.Chunk(p.value[len(first):], pieceSize) {
		records = append(records, pair{pieceKey(p.key, uint64(len(records))), piece})
	}
	return append(records, pair{p.key, append(binary.AppendUvarint(nil, uint64(len(records))), first...)})
}

func (e *etcd) write(ctx context.Context, puts []pair, drops []span) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	now, later := slices.Clip(e.stale), drops
	if len(puts) == 0 {
		now, later = append(now, drops...), nil
	}
	var records []pair
	for _, p := range puts {
		records = append(records, pieces(p)...)
	}
	for len(now)+len(records) > 0 {
		dropped, n, size := min(len(now), requestOps), 0, 0
		for ; n < min(len(records), requestOps-dropped); n++ {
			if size += len(e.term.cluster.key(records[n].key)) + len(records[n].value); size > requestSize {
				break
			}
		}
		if err := e.sealed.write(ctx, records[:n], now[:dropped]); err != nil {
			return err
		}
		now, records = now[dropped:], records[n:]
	}
	e.stale = later
	return nil
}

// restore makes pairs the whole content. It reads nothing, so no damage can stop it.
func (e etcdRecords) restore(ctx context.Context, pairs []pair) error {
	others := []span{{everything.from, formatKey}, {formatKey + "\x00", everything.to}}
	if err := e.apply(ctx, pieces(pair{formatKey, []byte(restoring)}), others); err != nil {
		return err
	}
	// The format goes last, in place of the mark.
	return (&etcd{sealed: newSealed(e, newLedger()), term: e.term}).write(ctx, append(slices.Clip(pairs[1:]), pairs[0]), nil)
}
