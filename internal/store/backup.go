package store

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"
)

// A Backup is all of a store at one moment. Its file is a tar.gz with a member for each key.
type Backup struct {
	// Revision and Documents are set by [ReadBackup].
	Revision  uint64
	Documents int

	// pairs are sorted, and the first is the format. The seal is not among them.
	pairs []pair
}

// maxBackup bounds what a backup may unpack to, as it is held in memory.
const maxBackup = 4 << 30

// Backup copies the store, and fails if any of it differs from what was written. Commits go on meanwhile.
func (db *DB) Backup(ctx context.Context) (*Backup, error) {
	pairs, err := db.backend.read(ctx, everything)
	if err != nil {
		return nil, failure("read", db.backend, err)
	}
	pairs = slices.DeleteFunc(pairs, func(p pair) bool { return !isSealed(p.key) })
	pairs[0] = currentFormat()
	return &Backup{pairs: pairs}, nil
}

func isControllerToken(key string) bool { return strings.HasPrefix(key, tokenPrefix+ControllerTokens) }

// Write writes the backup's file.
func (b *Backup) Write(w io.Writer) error {
	packed, _ := gzip.NewWriterLevel(w, gzip.BestSpeed) // The level is valid.
	archive, now := tar.NewWriter(packed), time.Now()
	for _, p := range withSeal(b.pairs) {
		if err := archive.WriteHeader(&tar.Header{Name: p.key, Size: int64(len(p.value)), Mode: 0o600, ModTime: now}); err != nil {
			return err
		}
		if _, err := archive.Write(p.value); err != nil {
			return err
		}
	}
	return errors.Join(archive.Close(), packed.Close())
}

// ReadBackup reads a backup's file, and checks that it is whole.
func ReadBackup(ctx context.Context, r io.Reader) (*Backup, error) {
	pairs, err := unpack(r)
	if err != nil {
		return nil, err
	}
	held := &memory{pairs}
	db := &DB{backend: held}
	var state *State
	if _, _, err = verify(ctx, held); err == nil {
		err = db.open(ctx)
	}
	if err == nil {
		state, err = db.load(ctx)
	}
	if isDamage(err) {
		return nil, fmt.Errorf("it is %w", err)
	}
	if err == nil {
		err = db.Upgrade(ctx)
	}
	if err != nil {
		return nil, err
	}
	return &Backup{Revision: state.Revision, Documents: len(state.Documents), pairs: held.pairs}, nil
}

var errNoBackup = errors.New("it is not a backup of flowpact")

func unpack(r io.Reader) (pairs []pair, err error) {
	unpacked, err := gzip.NewReader(r)
	if err != nil {
		return nil, errNoBackup
	}
	archive, size := tar.NewReader(unpacked), int64(0)
	for {
		header, err := archive.Next()
		if len(pairs) == 0 && (err != nil || header.Name != formatKey) {
			return nil, errNoBackup
		}
		if errors.Is(err, io.EOF) {
			if _, err = io.Copy(io.Discard, unpacked); err == nil { // The checksum is at the very end.
				return pairs, nil
			}
		}
		var value []byte
		if err == nil {
			if size += header.Size + versionCost; header.Size > maxBackup || size > maxBackup {
				return nil, fmt.Errorf("it unpacks to more than %d GiB", maxBackup>>30)
			}
			value, err = io.ReadAll(archive)
		}
		if err != nil {
			return nil, fmt.Errorf("it is damaged or cut short: %w", err)
		}
		if len(pairs) > 0 && header.Name <= pairs[len(pairs)-1].key || header.Name >= everything.to || isControllerToken(header.Name) {
			return nil, fmt.Errorf("its member %.100q is out of place", header.Name)
		}
		pairs = append(pairs, pair{header.Name, value})
	}
}

// ErrNotEmpty means that a restore would replace some state, and was not told to.
var ErrNotEmpty = errors.New("holds state already")
