package store

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// format is the version of the layout below. Raise it when an older controller
// would misread the file; a bucket or JSON key that it can ignore needs none.
//
//	meta/format             decimal
//	meta/revision           decimal
//	documents/NAME/header   JSON of a Document
//	documents/NAME/text     its text
//	layouts/CHAIN/KEY       the compiler's value
//	switches/ID             JSON of a Switch; ID is 8 bytes, big-endian
//	owners/NAME/header      JSON of an Owner
//	owners/NAME/records/KEY the owner's value
//
// Each document has its own bucket because bbolt rewrites a whole leaf: beside
// a large text, a change to a small one would copy both.
const format = 1

var (
	metaBucket      = []byte("meta")
	documentsBucket = []byte("documents")
	layoutsBucket   = []byte("layouts")
	switchesBucket  = []byte("switches")
	ownersBucket    = []byte("owners")
	recordsBucket   = []byte("records")

	formatKey   = []byte("format")
	revisionKey = []byte("revision")
	headerKey   = []byte("header")
	textKey     = []byte("text")
)

const (
	fileName = "state.db"
	// lockWait lets a controller that is shutting down finish.
	lockWait = time.Second
)

// ErrInUse means that another controller has the state directory open.
var ErrInUse = errors.New("in use by another controller")

// Bolt is a [Store] in one local file.
type Bolt struct{ db *bbolt.DB }

// OpenBolt opens the store in dir, and creates both if need be.
func OpenBolt(dir string) (*Bolt, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("state directory: %w", err)
	}
	path := filepath.Join(dir, fileName)
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{Timeout: lockWait, FreelistType: bbolt.FreelistMapType})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, fmt.Errorf("state directory %s is %w", dir, ErrInUse)
	}
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	if err := db.Update(prepare); err != nil {
		return nil, errors.Join(fmt.Errorf("open %s: %w", path, err), db.Close())
	}
	return &Bolt{db}, nil
}

// prepare checks the format of an old file, or lays out a new one.
func prepare(tx *bbolt.Tx) error {
	if meta := tx.Bucket(metaBucket); meta != nil {
		found, err := number(meta, formatKey)
		if err == nil && found > format {
			err = fmt.Errorf("it has state format %d, and this flowpact reads formats up to %d: run a newer flowpact", found, format)
		}
		if err == nil {
			_, err = tx.CreateBucketIfNotExists(ownersBucket)
		}
		return err
	}
	for _, name := range [][]byte{metaBucket, documentsBucket, layoutsBucket, switchesBucket, ownersBucket} {
		if _, err := tx.CreateBucket(name); err != nil {
			return err
		}
	}
	meta := tx.Bucket(metaBucket)
	return errors.Join(putNumber(meta, formatKey, format), putNumber(meta, revisionKey, 0))
}

// Close releases the file.
func (b *Bolt) Close() error { return b.db.Close() }

// Load returns everything that is stored.
func (b *Bolt) Load(context.Context) (*State, error) {
	state := &State{Layouts: map[string]Layout{}}
	err := b.db.View(func(tx *bbolt.Tx) (err error) {
		state.Revision, err = number(tx.Bucket(metaBucket), revisionKey)
		return errors.Join(err,
			state.loadDocuments(tx.Bucket(documentsBucket)),
			state.loadLayouts(tx.Bucket(layoutsBucket)),
			state.loadOwners(tx.Bucket(ownersBucket)),
			state.loadSwitches(tx.Bucket(switchesBucket)))
	})
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", b.db.Path(), err)
	}
	return state, nil
}

func (s *State) loadDocuments(documents *bbolt.Bucket) error {
	return documents.ForEachBucket(func(name []byte) error {
		bucket := documents.Bucket(name)
		doc := Document{Name: string(name), Text: string(bucket.Get(textKey))}
		if err := json.Unmarshal(bucket.Get(headerKey), &doc); err != nil {
			return fmt.Errorf("document %s: %w", name, err)
		}
		s.Documents = append(s.Documents, doc)
		return nil
	})
}

func (s *State) loadLayouts(layouts *bbolt.Bucket) error {
	return layouts.ForEachBucket(func(chain []byte) error {
		layout := Layout{}
		s.Layouts[string(chain)] = layout
		return layouts.Bucket(chain).ForEach(func(key, value []byte) error {
			layout[string(key)] = bytes.Clone(value)
			return nil
		})
	})
}

// Commit writes an update and waits for the disk.
func (b *Bolt) Commit(_ context.Context, u Update) error {
	err := b.db.Update(func(tx *bbolt.Tx) error {
		return errors.Join(
			putNumber(tx.Bucket(metaBucket), revisionKey, u.Revision),
			u.writeDocuments(tx.Bucket(documentsBucket)),
			u.writeLayouts(tx.Bucket(layoutsBucket)),
			u.writeOwners(tx.Bucket(ownersBucket)),
			u.writeSwitches(tx.Bucket(switchesBucket)))
	})
	if err != nil {
		return fmt.Errorf("write %s: %w", b.db.Path(), err)
	}
	return nil
}

func (u Update) writeDocuments(documents *bbolt.Bucket) error {
	for _, name := range u.Delete {
		if err := dropBucket(documents, name); err != nil {
			return err
		}
	}
	for _, doc := range u.Put {
		header, err := json.Marshal(doc)
		if err != nil {
			return err
		}
		bucket, err := documents.CreateBucketIfNotExists([]byte(doc.Name))
		if err != nil {
			return err
		}
		if err := errors.Join(bucket.Put(headerKey, header), bucket.Put(textKey, []byte(doc.Text))); err != nil {
			return err
		}
	}
	return nil
}

func (u Update) writeLayouts(layouts *bbolt.Bucket) error {
	for _, update := range u.Layouts {
		if err := update.write(layouts); err != nil {
			return fmt.Errorf("layout %s: %w", update.Chain, err)
		}
	}
	return nil
}

func (u LayoutUpdate) write(layouts *bbolt.Bucket) error {
	if u.Reset {
		if err := dropBucket(layouts, u.Chain); err != nil {
			return err
		}
	}
	if len(u.Entries) == 0 {
		return nil
	}
	bucket, err := layouts.CreateBucketIfNotExists([]byte(u.Chain))
	if err != nil {
		return err
	}
	return writeEntries(bucket, u.Entries)
}

// writeEntries deletes the keys whose value is nil.
func writeEntries(bucket *bbolt.Bucket, entries map[string][]byte) (err error) {
	// bbolt splits a leaf only at commit, so keys out of order take quadratic time.
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		if value := entries[key]; value == nil {
			err = bucket.Delete([]byte(key))
		} else {
			err = bucket.Put([]byte(key), value)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func dropBucket(parent *bbolt.Bucket, name string) error {
	if parent.Bucket([]byte(name)) == nil {
		return nil
	}
	return parent.DeleteBucket([]byte(name))
}

func number(b *bbolt.Bucket, key []byte) (uint64, error) {
	n, err := strconv.ParseUint(string(b.Get(key)), 10, 64)
	if err != nil {
		return 0, fmt.Errorf("its %s %q is not a number", key, b.Get(key))
	}
	return n, nil
}

func putNumber(b *bbolt.Bucket, key []byte, n uint64) error {
	return b.Put(key, strconv.AppendUint(nil, n, 10))
}
