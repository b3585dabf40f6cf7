package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
)

// A DB is a [Store] in bbolt or etcd. It is safe for concurrent use.
type DB struct {
	// Retention takes effect with the next commit. Set it before the first.
	Retention Retention
	// Repaired is set if one of the two meta pages of a file was unreadable, and was written anew from the other.
	Repaired bool

	backend backend
	index   atomic.Pointer[index]

	// writing is held for a commit, and guards what follows.
	writing sync.Mutex
	log     extent
	// opened saves the first Load from replaying the log again.
	opened tables

	appending sync.Mutex
	// journals has those that have been appended to.
	journals map[string]journalEnds
}

// An index is the part of the state that a commit has to know. It never changes.
type index struct {
	revision, complete uint64
	// documents have no texts.
	documents map[string]*Document
	events    []Event
	families  map[string]bool
}

// open closes the backend if it fails.
func open(ctx context.Context, b backend) (*DB, error) {
	db := &DB{Retention: DefaultRetention, backend: b, journals: map[string]journalEnds{}}
	if err := db.open(ctx); err != nil {
		return nil, errors.Join(failure("open", b, err), b.close())
	}
	return db, nil
}

func (db *DB) open(ctx context.Context) error {
	found, err := db.backend.read(ctx, only(formatKey))
	if err == nil && len(found) == 0 {
		err = db.backend.write(ctx, []pair{currentFormat()}, nil)
	}
	if err != nil {
		return err
	}
	if db.opened, db.log, err = db.replay(ctx); err != nil {
		return err
	}
	x, err := db.opened.index()
	if err != nil {
		return err
	}
	db.index.Store(x)
	return nil
}

// Upgrade brings the store to the current format, and drops what a crash has left in it. Call it
// once the state has proved usable: until then, the release that wrote it can still open it.
func (db *DB) Upgrade(ctx context.Context) error {
	db.writing.Lock()
	defer db.writing.Unlock()
	err := db.backend.upgrade(ctx)
	if err == nil {
		err = db.collect(ctx, db.index.Load())
	}
	if err != nil && !errors.Is(err, ErrFull) { // A full disk must not stop a start, and the next write upgrades too.
		return failure("write", db.backend, err)
	}
	return nil
}

func (db *DB) replay(ctx context.Context) (tables, extent, error) {
	log, err := db.backend.read(ctx, under(logPrefix))
	if err != nil {
		return nil, extent{}, err
	}
	return replay(log)
}

// collect drops the texts that a commit left behind as it was cut short.
func (db *DB) collect(ctx context.Context, x *index) error {
	var drops []span
	for _, key := range db.backend.keys(under(textPrefix)) {
		if family, _, _ := strings.Cut(key[len(textPrefix):], "/"); !x.families[family] {
			drops = append(drops, under(familyPrefix(family)))
		}
	}
	if len(drops) > 0 {
		return db.backend.write(ctx, nil, slices.Compact(drops))
	}
	return nil
}

func (t tables) index() (*index, error) {
	x := &index{documents: map[string]*Document{}, families: map[string]bool{}}
	for key, into := range map[string]*uint64{revisionKey: &x.revision, completeKey: &x.complete} {
		if value, found := t[metaTable][key]; found {
			var err error
			if *into, err = strconv.ParseUint(string(value), 10, 64); err != nil {
				return nil, damaged("its %s is no number", key)
			}
		}
	}
	for name, value := range t[documentsTable] {
		doc := &Document{Name: name}
		if err := json.Unmarshal(value, doc); err != nil {
			return nil, damaged("its record of document %q is malformed", name)
		}
		x.documents[name], x.families[doc.Stored.Family] = doc, true
	}
	for _, key := range slices.Sorted(maps.Keys(t[historyTable])) {
		var event Event
		if err := json.Unmarshal(t[historyTable][key], &event); err != nil {
			return nil, damaged("its event %q is malformed", key)
		}
		for _, change := range event.Documents {
			for _, doc := range [...]*Document{change.Before, change.After} {
				if doc != nil {
					doc.Name, x.families[doc.Stored.Family] = change.Name, true
				}
			}
		}
		x.events = append(x.events, event)
	}
	return x, nil
}

// Close lets another controller open the store.
func (db *DB) Close() error { return db.backend.close() }

// History implements [Store]. Callers share the events, and must not change them.
func (db *DB) History(live uint64) ([]Event, uint64) {
	x := db.index.Load()
	return slices.Clip(EventsUpTo(x.events, live)), x.complete
}

// Text implements [Store].
func (db *DB) Text(ctx context.Context, doc *Document) ([]byte, error) {
	text, err := readText(ctx, db.backend, doc.Stored, nil)
	if isDamage(err) {
		return nil, failure("read", db.backend, err)
	} else if err != nil {
		return nil, fmt.Errorf("document %s of revision %d: %w", doc.Name, doc.Revision, err)
	}
	return text, nil
}

// Load implements [Store].
func (db *DB) Load(ctx context.Context) (*State, error) {
	db.writing.Lock()
	defer db.writing.Unlock()
	state, err := db.load(ctx)
	if err != nil {
		return nil, failure("read", db.backend, err)
	}
	return state, nil
}

func (db *DB) load(ctx context.Context) (_ *State, err error) {
	t, x := db.opened, db.index.Load()
	if db.opened = nil; t == nil {
		if t, _, err = db.replay(ctx); err != nil {
			return nil, err
		}
	}
	state := &State{Revision: x.revision, Layouts: map[string]Layout{}, Owners: map[string]Owner{}, Dynamic: t[dynamicTable]}
	for _, name := range slices.Sorted(maps.Keys(x.documents)) {
		doc := *x.documents[name]
		if doc.Text, err = readText(ctx, db.backend, doc.Stored, nil); errors.Is(err, errNoText) {
			return nil, damaged("the text of document %q is missing", name)
		} else if err != nil {
			return nil, err
		}
		state.Documents = append(state.Documents, doc)
	}
	for name, values := range t {
		if chain, found := strings.CutPrefix(name, layoutTables); found && len(values) > 0 {
			state.Layouts[chain] = values
		}
	}
	for name, value := range t[ownersTable] {
		owner := Owner{Records: make(map[string][]byte, len(t[recordsTables+name]))}
		if err := json.Unmarshal(value, &owner); err != nil {
			return nil, damaged("its record of owner %q is malformed", name)
		}
		for key, record := range t[recordsTables+name] {
			owner.Records[key] = slices.Clone(record) // A record lives long, and must not pin its entry.
		}
		state.Owners[name] = owner
	}
	for _, key := range slices.Sorted(maps.Keys(t[switchesTable])) {
		sw, err := decodeSwitch(key, t[switchesTable][key])
		if err != nil {
			return nil, damaged("its record of switch %q is malformed", key)
		}
		state.Switches = append(state.Switches, sw)
	}
	return state, nil
}
