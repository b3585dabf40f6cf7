package store

import (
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
	pageSize    = 256
)

// pieceMark joins a key and the number of a piece.
const pieceMark = "#"

// etcd is the backend of a term's leader.
//
// A value's key holds the number of its further pieces, as a uvarint, and then its
// first piece. That key is written last, so a value is there whole or not at all.
type etcd struct {
	*Cluster
	// term is nil if the backend is only to be read.
	term *Term

	mu sync.Mutex
	// stale is to be dropped with the next write, which saves a request.
	stale []span
}

func (e *etcd) close() error { return nil }

func (e *etcd) key(key string) string { return e.prefix + "state/" + key }

// scan visits a span page by page, all at one revision of etcd.
func (e *etcd) scan(ctx context.Context, s span, visit func(key string, value []byte), options ...clientv3.OpOption) error {
	options = append(options, clientv3.WithRange(e.key(s.to)), clientv3.WithLimit(pageSize))
	for from, first := e.key(s.from), true; ; first = false {
		page, err := e.get(ctx, from, options...)
		if err != nil {
			return err
		}
		for _, kv := range page.Kvs {
			visit(string(kv.Key[len(e.key("")):]), kv.Value)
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

func (e *etcd) read(ctx context.Context, s span) ([]pair, error) {
	var pairs []pair
	var missing uint64
	whole := true
	err := e.scan(ctx, s, func(key string, value []byte) {
		if of, _, isPiece := strings.Cut(key, pieceMark); !isPiece {
			d := decoder{rest: value}
			whole = whole && missing == 0
			missing = d.number()
			pairs, whole = append(pairs, pair{key, d.rest}), whole && d.err == nil
		} else if last := len(pairs) - 1; missing > 0 && pairs[last].key == of {
			pairs[last].value = append(pairs[last].value, value...)
			missing--
		}
	})
	if err == nil && (!whole || missing > 0) {
		err = fmt.Errorf("a value under %s lacks a piece", e.key(s.from))
	}
	return pairs, err
}

func (e *etcd) keys(ctx context.Context, s span) (keys []string, err error) {
	err = e.scan(ctx, s, func(key string, _ []byte) { keys = append(keys, key) }, clientv3.WithKeysOnly())
	return keys, err
}

// puts returns the operations that write a value.
func (e *etcd) puts(p pair) []clientv3.Op {
	first := p.value[:min(len(p.value), pieceSize)]
	var ops []clientv3.Op
	for piece := range slices.Chunk(p.value[len(first):], pieceSize) {
		ops = append(ops, clientv3.OpPut(fmt.Sprintf("%s%s%04x", e.key(p.key), pieceMark, len(ops)), string(piece)))
	}
	return append(ops, clientv3.OpPut(e.key(p.key), string(append(binary.AppendUvarint(nil, uint64(len(ops))), first...))))
}

func (e *etcd) write(ctx context.Context, puts []pair, drops []span) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	now, later := slices.Clip(e.stale), drops
	if len(puts) == 0 {
		now, later = append(now, drops...), nil
	}
	var ops []clientv3.Op
	for _, s := range now {
		ops = append(ops, clientv3.OpDelete(e.key(s.from), clientv3.WithRange(e.key(s.to))))
	}
	for _, p := range puts {
		ops = append(ops, e.puts(p)...)
	}
	for len(ops) > 0 {
		n, size := 0, 0
		for ; n < min(len(ops), requestOps); n++ {
			if size += len(ops[n].KeyBytes()) + len(ops[n].ValueBytes()); size > requestSize {
				break
			}
		}
		if err := e.term.transact(ctx, ops[:n]...); err != nil {
			return err
		}
		ops = ops[n:]
	}
	e.stale = later
	return nil
}

func (e *etcd) replace(ctx context.Context, pairs []pair) error {
	if err := e.write(ctx, []pair{{formatKey, []byte(restoring)}}, nil); err != nil {
		return err
	}
	if err := e.write(ctx, nil, []span{{only(formatKey).to, everything.to}}); err != nil {
		return err
	}
	return e.write(ctx, append(slices.Clip(pairs), pair{formatKey, decimal(format)}), nil)
}
