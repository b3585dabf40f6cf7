package store

import (
	"context"
	"slices"
	"strings"
)

// memory is a backend of sorted pairs, in which a backup is checked. It is for one goroutine.
type memory struct{ pairs []pair }

func (m *memory) at(key string) int {
	i, _ := slices.BinarySearchFunc(m.pairs, key, func(p pair, key string) int { return strings.Compare(p.key, key) })
	return i
}

func (m *memory) read(_ context.Context, s span) ([]pair, error) {
	return slices.Clone(m.pairs[m.at(s.from):m.at(s.to)]), nil
}

func (m *memory) keys(s span) (keys []string) {
	for _, p := range m.pairs[m.at(s.from):m.at(s.to)] {
		keys = append(keys, p.key)
	}
	return keys
}

func (m *memory) write(_ context.Context, puts []pair, drops []span) error {
	for _, p := range puts {
		m.pairs = slices.Replace(m.pairs, m.at(p.key), m.at(only(p.key).to), p)
	}
	for _, s := range drops {
		m.pairs = slices.Delete(m.pairs, m.at(s.from), m.at(s.to))
	}
	return nil
}

func (m *memory) scan(_ context.Context, s span, visit func(key string, value []byte)) error {
	for _, p := range m.pairs[m.at(s.from):m.at(s.to)] {
		visit(p.key, p.value)
	}
	return nil
}

func (m *memory) upgrade(ctx context.Context) error {
	return m.write(ctx, []pair{currentFormat()}, []span{only(sealKey)})
}

func (m *memory) remedy() string { return "use another" }
func (m *memory) close() error   { return nil }
func (m *memory) String() string { return "the backup" }
