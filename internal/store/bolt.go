package store

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"strings"
	"sync/atomic"
	"syscall"

	"go.etcd.io/bbolt"
)

// largeValue is the size from which a value gets a bucket of its own. bbolt
// rewrites a whole leaf, so beside a large value a small write would copy both.
const largeValue = 8 << 10

var (
	// metaBucket has all keys.
	metaBucket = []byte("meta")
	valueKey   = []byte("value")
)

// bolt is a backend in one local file. Its writes are atomic.
type bolt struct {
	*sealed
	stateFile
	file *boltFile
}

// A boltFile is the medium of a [bolt].
type boltFile struct {
	db   *bbolt.DB
	file *os.File
	// repaired is set if a meta page had to be written anew as the file was opened.
	repaired bool
	// last is the meta page of the last commit.
	last atomic.Pointer[meta]
	// inDoubt is set once the file may hold more than its DB knows of. A later entry of
	// the log would overwrite that, even if it is the checkpoint that stands for all others.
	inDoubt atomic.Bool
	// crash is set once bbolt has panicked, after which it may hold its locks for good.
	crash atomic.Pointer[error]
}

// openBolt checks a file that is locked, and closes it if that fails.
func openBolt(ctx context.Context, path stateFile, file *os.File) (*bolt, error) {
	found, err := checkPages(file)
	if err != nil {
		unlock(file)
		return nil, err
	}
	f := &boltFile{file: file, repaired: !found.spare.isValid()}
	f.last.Store(found.current)
	if f.db, err = mapBolt(file); err != nil {
		return nil, err
	}
	s, err := guard(ctx, f)
	switch {
	case err != nil:
	case s.isEmpty() && found.current.txid() > 1:
		err = damaged("its records are lost")
	case (s.isEmpty() || s.unsealed.Load()) && !found.spare.hasMagic():
		// Nothing mirrored this file's commits, and a torn write would have left the magic number.
		err = damaged("a meta page is lost, and perhaps the last change with it")
	case *found.spare != *found.current:
		err = errors.Join(found.current.write(file, found.sparePage), file.Sync())
	}
	if err != nil {
		return nil, errors.Join(err, f.close())
	}
	return &bolt{s, path, f}, nil
}

// mapBolt hands a file over to bbolt, which closes it.
func mapBolt(file *os.File) (*bbolt.DB, error) {
	return bbolt.Open(file.Name(), 0, &bbolt.Options{
		OpenFile: func(string, int, os.FileMode) (*os.File, error) { return file, nil },
		// A stored list of free pages would make each commit as slow as the file is empty.
		NoFreelistSync: true, FreelistType: bbolt.FreelistMapType,
	})
}

// mirror copies the current meta page over the other. bbolt keeps the commit before there,
// and falls back to it without a word if the current page is damaged. The copy needs no sync,
// as the original has had one, and the next commit overwrites the copy.
func mirror(file *os.File) (*meta, error) {
	found, err := readMetas(file)
	if err != nil {
		return nil, err
	}
	return found.current, found.current.write(file, found.sparePage)
}

func (b *bolt) close() error { return b.file.close() }

func (f *boltFile) close() error {
	if f.crash.Load() != nil {
		unlock(f.file)
		return nil
	}
	return f.db.Close()
}

// transact calls use with a transaction. It turns what has happened to the file since
// it was opened into an error, where bbolt would die of it or not notice.
func (f *boltFile) transact(writable bool, use func(*bbolt.Tx) error) (err error) {
	if crash := f.crash.Load(); crash != nil {
		return *crash
	}
	last := f.last.Load()
	switch info, err := f.file.Stat(); {
	case err != nil:
		return err
	case info.Sys().(*syscall.Stat_t).Nlink == 0:
		return damaged("it has been removed or replaced")
	case uint64(info.Size()/last.pageSize()) < last.pages():
		return damaged("it is cut short")
	}
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = damaged("it cannot be read: %.100s", fmt.Sprint(cause))
			f.crash.Store(new(err))
		}
	}()
	tx, err := f.db.Begin(writable) // After a panic, Update would walk the damaged pages in a goroutine.
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // It fails after a commit.
	base := uint64(tx.ID())
	if writable {
		base--
	}
	if base < last.txid() {
		return damaged("it has lost its last changes")
	}
	return use(tx)
}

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

func (f *boltFile) scan(_ context.Context, s span, each func(key string, value []byte)) error {
	return f.transact(false, func(tx *bbolt.Tx) error {
		visit(tx.Bucket(metaBucket), s, func(key, value []byte) { each(string(key), value) })
		return nil
	})
}

func keysOf(bucket *bbolt.Bucket, s span) (keys []string) {
	visit(bucket, s, func(key, _ []byte) { keys = append(keys, string(key)) })
	return keys
}

func (f *boltFile) confirm(context.Context) error {
	if f.inDoubt.Load() {
		return errors.New("its disk has failed a write, so the controller must be restarted")
	}
	return nil
}

func (f *boltFile) apply(ctx context.Context, puts []pair, drops []span) error {
	if err := f.confirm(ctx); err != nil {
		return fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	var txid uint64
	err := f.transact(true, func(tx *bbolt.Tx) error {
		txid = uint64(tx.ID())
		if err := edit(tx, puts, drops); err != nil {
			return err
		}
		return tx.Commit()
	})
	if err != nil {
		return f.classify(err)
	}
	last, err := mirror(f.file)
	if err == nil && last.txid() != txid {
		err = errors.New("its meta page does not read back")
	}
	if err != nil {
		f.inDoubt.Store(true)
		return fmt.Errorf("%w: %v", ErrUncertain, err) //nolint:errorlint // Damage would mean that it has not happened.
	}
	f.last.Store(last)
	return nil
}

// classify says what a failed commit means.
func (f *boltFile) classify(err error) error {
	if errors.Is(err, syscall.EIO) { // It may be that only the last sync failed.
		f.inDoubt.Store(true)
		return fmt.Errorf("%w: %w", ErrUncertain, err)
	}
	for _, full := range []error{syscall.ENOSPC, syscall.EDQUOT, syscall.EFBIG} {
		if strings.Contains(err.Error(), full.Error()) { // bbolt does not wrap the error of growing its file.
			return fmt.Errorf("%w: %w", ErrFull, err)
		}
	}
	return err
}

func edit(tx *bbolt.Tx, puts []pair, drops []span) error {
	bucket, err := tx.CreateBucketIfNotExists(metaBucket)
	if err != nil {
		return err
	}
	return errors.Join(put(bucket, puts), drop(bucket, drops...))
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
