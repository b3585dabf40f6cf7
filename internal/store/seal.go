package store

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/cespare/xxhash/v2"
	"github.com/google/btree"

	"github.com/flowpact/flowpact/internal/support/cow"
)

// A seal is the number of a store's records and the sum of their checksums. Unlike
// a checksum in each record, it also shows one that is lost, added or out of date.
type seal struct{ records, sum uint64 }

func (s *seal) add(sum uint64)    { s.records, s.sum = s.records+1, s.sum+sum }
func (s *seal) remove(sum uint64) { s.records, s.sum = s.records-1, s.sum-sum }

func (s seal) pair() pair { return pair{sealKey, fmt.Appendf(nil, "%d %016x", s.records, s.sum)} }

// isSealed leaves out the tokens of controllers, which each writes for itself at every start.
func isSealed(key string) bool { return key != sealKey && !isControllerToken(key) }

func checksum(key string, value []byte) uint64 {
	var length [binary.MaxVarintLen64]byte
	d := xxhash.New()
	_, _ = d.Write(binary.AppendUvarint(length[:0], uint64(len(key)))) // A hash takes every write.
	_, _ = d.WriteString(key)
	_, _ = d.Write(value)
	return d.Sum64()
}

// withSeal returns sorted pairs with their seal among them.
func withSeal(pairs []pair) []pair {
	var s seal
	for _, p := range pairs {
		s.add(checksum(p.key, p.value))
	}
	return slices.Insert(slices.Clone(pairs), (&memory{pairs}).at(sealKey), s.pair())
}

// A ledger has the checksum of each sealed record.
type ledger struct {
	sums *btree.BTreeG[recordSum]
	seal seal
}

type recordSum struct {
	key string
	sum uint64
}

func newLedger() *ledger {
	return &ledger{sums: cow.New(func(a, b recordSum) bool { return a.key < b.key })}
}

func (l *ledger) in(s span) (sums []recordSum) {
	l.sums.AscendRange(recordSum{key: s.from}, recordSum{key: s.to}, func(r recordSum) bool {
		sums = append(sums, r)
		return true
	})
	return sums
}

func (l *ledger) put(key string, value []byte) {
	if !isSealed(key) {
		return
	}
	r := recordSum{key, checksum(key, value)}
	if old, replaced := l.sums.ReplaceOrInsert(r); replaced {
		l.seal.remove(old.sum)
	}
	l.seal.add(r.sum)
}

// after returns the ledger after a write, and leaves this one as it is.
func (l *ledger) after(puts []pair, drops []span) *ledger {
	next := &ledger{cow.Clone(l.sums), l.seal}
	for _, p := range puts {
		next.put(p.key, p.value)
	}
	for _, s := range drops {
		for _, r := range next.in(s) {
			next.sums.Delete(r)
			next.seal.remove(r.sum)
		}
	}
	return next
}

// compare fails unless some records are all that a span should hold.
func (l *ledger) compare(s span, records []pair) error {
	wanted := l.in(s)
	for _, p := range records {
		switch {
		case !isSealed(p.key):
			continue
		case len(wanted) == 0 || p.key < wanted[0].key:
			return damaged("it has a record %.60q that was never written", p.key)
		case p.key > wanted[0].key:
			return damaged("its record %q is missing", wanted[0].key)
		case checksum(p.key, p.value) != wanted[0].sum:
			return damaged("its record %q has changed", p.key)
		}
		wanted = wanted[1:]
	}
	if len(wanted) > 0 {
		return damaged("its record %q is missing", wanted[0].key)
	}
	return nil
}

type scanner interface {
	// scan visits a span as it was at one moment, in order. A value lasts as long as the call.
	scan(ctx context.Context, s span, visit func(key string, value []byte)) error
}

// A medium holds records, and vouches for none.
type medium interface {
	scanner
	// apply makes all of a write durable, or none. The drops take effect after the puts.
	apply(ctx context.Context, puts []pair, drops []span) error
	// confirm fails if the records may differ from what apply has acknowledged for a
	// reason other than damage: a write in doubt, or another leader.
	confirm(ctx context.Context) error
}

// sealed guards a medium. Each write stores the new seal with it, and each read is
// compared with what was written.
type sealed struct {
	medium medium
	ledger atomic.Pointer[ledger]
	// unsealed is set while the medium is in the format that had no seal.
	unsealed atomic.Bool
	// damage refuses writes once it is set, as the next start would not get to them.
	damage atomic.Pointer[error]
	// writing is held while the medium and the ledger may differ.
	writing sync.Mutex
}

func newSealed(m medium, l *ledger) *sealed {
	s := &sealed{medium: m}
	s.ledger.Store(l)
	return s
}

// guard verifies a medium, and returns its guard.
func guard(ctx context.Context, m medium) (*sealed, error) {
	l, unsealed, err := verify(ctx, m)
	if err != nil {
		return nil, err
	}
	s := newSealed(m, l)
	s.unsealed.Store(unsealed)
	return s, nil
}

// verify reads all records, and compares them with their seal, if their format has one.
func verify(ctx context.Context, from scanner) (l *ledger, unsealed bool, err error) {
	var storedFormat, storedSeal []byte
	l = newLedger()
	err = from.scan(ctx, everything, func(key string, value []byte) {
		switch key {
		case formatKey:
			storedFormat = append([]byte{}, value...)
		case sealKey:
			storedSeal = append([]byte{}, value...)
		}
		l.put(key, value)
	})
	fits := func(l *ledger) bool { return slices.Equal(storedSeal, l.seal.pair().value) }
	switch {
	case err != nil, storedSeal == nil && l.seal.records == 0:
		return l, false, err
	case storedFormat != nil && fits(l), string(storedFormat) == restoring:
		return l, false, checkFormat(storedFormat)
	case storedFormat == nil || fits(l.after([]pair{currentFormat()}, nil)):
		return nil, false, damaged("its format number is lost")
	}
	err = checkFormat(storedFormat)
	if err == nil && (storedSeal != nil || slices.Equal(storedFormat, currentFormat().value)) {
		err = damaged("its records do not match their checksum")
	}
	return l, true, err
}

func (s *sealed) read(ctx context.Context, wanted span) (records []pair, err error) {
	scan := func(begun func()) error {
		records = nil
		defer begun()
		return s.medium.scan(ctx, wanted, func(key string, value []byte) {
			begun()
			records = append(records, pair{key, append([]byte{}, value...)})
		})
	}
	l := s.ledger.Load()
	if err := scan(func() {}); err != nil || l.compare(wanted, records) == nil {
		return records, s.note(err)
	}
	// A write may have come in between. This time none can until the scan has its moment.
	s.writing.Lock()
	l = s.ledger.Load()
	if err := scan(sync.OnceFunc(s.writing.Unlock)); err != nil {
		return nil, s.note(err)
	}
	if err = l.compare(wanted, records); err == nil {
		return records, nil
	}
	if doubt := s.medium.confirm(ctx); doubt != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnavailable, doubt)
	}
	return nil, s.note(err)
}

func (s *sealed) keys(wanted span) (keys []string) {
	for _, r := range s.ledger.Load().in(wanted) {
		keys = append(keys, r.key)
	}
	return keys
}

// write is atomic. The first also brings the medium to the current format.
func (s *sealed) write(ctx context.Context, puts []pair, drops []span) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	if damage := s.damage.Load(); damage != nil {
		return *damage
	}
	if puts = slices.Clip(puts); s.unsealed.Load() {
		puts = append(puts, currentFormat())
	}
	next := s.ledger.Load().after(puts, drops)
	if err := s.medium.apply(ctx, append(puts, next.seal.pair()), drops); err != nil {
		return s.note(err)
	}
	s.ledger.Store(next)
	s.unsealed.Store(false)
	return nil
}

func (s *sealed) upgrade(ctx context.Context) error {
	if !s.unsealed.Load() {
		return nil
	}
	return s.write(ctx, nil, nil)
}

func (s *sealed) isEmpty() bool { return s.ledger.Load().seal.records == 0 }

// checkUnused fails if there is more than the format.
func (s *sealed) checkUnused(at place) error {
	if s.ledger.Load().seal.records > 1 {
		return fmt.Errorf("%s %w", at, ErrNotEmpty)
	}
	return nil
}

func (s *sealed) note(err error) error {
	if isDamage(err) {
		s.damage.CompareAndSwap(nil, &err)
	}
	return err
}
