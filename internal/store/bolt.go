package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

const (
	fileName = "state.db"
	// lockWait lets a controller that is shutting down finish.
	lockWait = time.Second
	// largeValue is the size from which a value gets a bucket of its own. bbolt
	// rewrites a whole leaf, so beside a large value a small write would copy both.
	largeValue = 8 << 10
)

var (
	// metaBucket has all keys.
	metaBucket = []byte("meta")
	valueKey   = []byte("value")
)

// bolt is a backend in one local file. Its writes are atomic.
type bolt struct {
	db   *bbolt.DB
	path string

	// writing is held for a write, and guards inDoubt.
	writing sync.Mutex
	// inDoubt is set once the file may hold more than its DB knows of. A later entry of
	// the log would overwrite that, even if it is the checkpoint that stands for all others.
	inDoubt bool
}

// OpenBolt opens the store in dir, and creates both if need be.
func OpenBolt(dir string) (*DB, error) {
	b, err := openBolt(dir)
	if err != nil {
		return nil, err
	}
	return open(context.Background(), b)
}

func openBolt(dir string) (*bolt, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("state directory: %w", err)
	}
	path := filepath.Join(dir, fileName)
	// A stored list of free pages would make each commit as slow as the file is empty.
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{Timeout: lockWait, NoFreelistSync: true, FreelistType: bbolt.FreelistMapType})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, fmt.Errorf("state directory %s is %w", dir, ErrInUse)
	}
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	return &bolt{db: db, path: path}, nil
}

func (b *bolt) String() string { return b.path }
func (b *bolt) close() error   { return b.db.Close() }

// visit calls f for each key of a span. Its arguments last as long as the transaction.
func visit(bucket *bbolt.Bucket, s span, f func(key, value []byte)) {
	if bucket == nil {
		return
	}
	cursor := bucket.Cursor()
	for key, value := cursor.Seek([]byte(s.from)); key != nil && string(key) < s.to; key, value = cursor.Next() {
		if value == nil {
			if own := bucket.Bucket(key); own != nil {
				value = own.Get(valueKey)
			}
		}
		f(key, value)
	}
}

func (b *bolt) read(_ context.Context, s span) (pairs []pair, err error) {
	err = b.db.View(func(tx *bbolt.Tx) error {
		visit(tx.Bucket(metaBucket), s, func(key, value []byte) { pairs = append(pairs, pair{string(key), bytes.Clone(value)}) })
		return nil
	})
	return pairs, err
}

func (b *bolt) keys(_ context.Context, s span) (keys []string, err error) {
	err = b.db.View(func(tx *bbolt.Tx) error {
		keys = keysOf(tx.Bucket(metaBucket), s)
		return nil
	})
	return keys, err
}

func keysOf(bucket *bbolt.Bucket, s span) (keys []string) {
	visit(bucket, s, func(key, _ []byte) { keys = append(keys, string(key)) })
	return keys
}

func (b *bolt) write(_ context.Context, puts []pair, drops []span) error {
	return b.update(func(bucket *bbolt.Bucket) error { return errors.Join(put(bucket, puts), drop(bucket, drops...)) })
}

func (b *bolt) replace(_ context.Context, pairs []pair) error {
	return b.update(func(bucket *bbolt.Bucket) error {
		return errors.Join(drop(bucket, everything), put(bucket, []pair{{formatKey, decimal(format)}}), put(bucket, pairs))
	})
}

func (b *bolt) update(edit func(*bbolt.Bucket) error) error {
	b.writing.Lock()
	defer b.writing.Unlock()
	if b.inDoubt {
		return fmt.Errorf("%w: its disk has failed a write, so the controller must be restarted", ErrUnavailable)
	}
	err := b.db.Update(func(tx *bbolt.Tx) error {
		bucket, err := tx.CreateBucketIfNotExists(metaBucket)
		if err != nil {
			return err
		}
		return edit(bucket)
	})
	if err == nil {
		return nil
	}
	if errors.Is(err, syscall.EIO) { // It may be that only the last sync failed.
		b.inDoubt = true
		return fmt.Errorf("%w: %w", ErrUncertain, err)
	}
	for _, full := range []error{syscall.ENOSPC, syscall.EDQUOT, syscall.EFBIG} {
		if strings.Contains(err.Error(), full.Error()) { // bbolt does not wrap the error of growing its file.
			return fmt.Errorf("%w: %w", ErrFull, err)
		}
	}
	return err
}

func put(bucket *bbolt.Bucket, pairs []pair) error {
	for _, p := range pairs {
		into, key := bucket, []byte(p.key)
		err := remove(bucket, key)
		if err == nil && len(p.value) >= largeValue {
			into, err = bucket.CreateBucket(key)
			key = valueKey
		}
		if err == nil {
			err = into.Put(key, p.value)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func drop(bucket *bbolt.Bucket, spans ...span) error {
	for _, s := range spans {
		for _, key := range keysOf(bucket, s) {
			if err := remove(bucket, []byte(key)); err != nil {
				return err
			}
		}
	}
	return nil
}

func remove(bucket *bbolt.Bucket, key []byte) error {
	if bucket.Bucket(key) != nil {
		return bucket.DeleteBucket(key)
	}
	return bucket.Delete(key)
}
