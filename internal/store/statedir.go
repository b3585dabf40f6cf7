package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"go.etcd.io/bbolt"
)

const (
	fileName = "state.db"
	// lockWait lets a controller that is shutting down finish.
	lockWait = time.Second
)

// A stateFile is the path of a lone controller's store.
type stateFile string

func (f stateFile) String() string { return string(f) }

func (f stateFile) remedy() string {
	return fmt.Sprintf(`with the controller stopped, run "flowpact restore BACKUP --state %s --replace", or move the file away to start empty`, filepath.Dir(string(f)))
}

// lockDir makes a state directory if need be, and keeps others from creating or
// replacing its file until the result is closed.
func lockDir(dir string) (*os.File, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("state directory: %w", err)
	}
	return openLocked(dir, dir, os.O_RDONLY)
}

// openLocked opens a state directory or its file with the lock that bbolt takes.
func openLocked(dir, path string, flag int) (*os.File, error) {
	file, err := os.OpenFile(path, flag, 0)
	if err != nil {
		return nil, err
	}
	for deadline := time.Now().Add(lockWait); time.Now().Before(deadline); time.Sleep(lockWait / 20) {
		if err = syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err == nil {
			return file, nil
		} else if !errors.Is(err, syscall.EWOULDBLOCK) {
			return nil, errors.Join(fmt.Errorf("lock %s: %w", path, err), file.Close())
		}
	}
	return nil, errors.Join(fmt.Errorf("state directory %s is %w", dir, ErrInUse), file.Close())
}

// unlock closes a locked file. A child that is being started may have it open too.
func unlock(file *os.File) {
	_ = syscall.Flock(int(file.Fd()), syscall.LOCK_UN)
	_ = file.Close() // Nothing was written through it.
}

// OpenBolt opens the store in dir, and creates both if need be.
func OpenBolt(dir string) (*DB, error) {
	lock, err := lockDir(dir)
	if err != nil {
		return nil, err
	}
	defer unlock(lock)
	ctx, path := context.Background(), stateFile(filepath.Join(dir, fileName))
	if _, err := os.Stat(string(path)); errors.Is(err, fs.ErrNotExist) {
		if err := path.install([]pair{currentFormat()}); err != nil {
			return nil, failure("create", path, err)
		}
	}
	file, err := openLocked(dir, string(path), os.O_RDWR)
	if err != nil {
		return nil, err
	}
	b, err := openBolt(ctx, path, file)
	if err != nil {
		return nil, failure("open", path, err)
	}
	db, err := open(ctx, b)
	if err == nil {
		db.Repaired = b.file.repaired
	}
	return db, err
}

// RestoreBolt makes the backup the state in dir, which no controller may have open.
// With replace it does not read what is there, so no damage can stop it.
func (b *Backup) RestoreBolt(ctx context.Context, dir string, replace bool) error {
	lock, err := lockDir(dir)
	if err != nil {
		return err
	}
	defer unlock(lock)
	path := stateFile(filepath.Join(dir, fileName))
	if !replace {
		if err := path.checkVacant(ctx); err != nil {
			return err
		}
	}
	switch old, err := openLocked(dir, string(path), os.O_RDONLY); {
	case err == nil:
		defer unlock(old)
	case !errors.Is(err, fs.ErrNotExist):
		return err
	}
	if err := path.install(b.pairs); err != nil {
		return failure("write", path, err)
	}
	return nil
}

// checkVacant fails unless the file is absent, or a store to which nothing was written.
func (f stateFile) checkVacant(ctx context.Context) error {
	file, err := openLocked(filepath.Dir(string(f)), string(f), os.O_RDWR)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	b, err := openBolt(ctx, f, file)
	if err != nil {
		return fmt.Errorf("%s %w", f, ErrNotEmpty)
	}
	return errors.Join(b.checkUnused(f), b.close())
}

// install writes a new file beside the old one and then renames it, so a crash leaves
// one or the other, and never an empty file. The directory must be locked.
func (f stateFile) install(pairs []pair) error {
	path := string(f)
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	} else if target, err := os.Readlink(path); err == nil { // The link leads to no file yet.
		if !filepath.IsAbs(target) {
			target = filepath.Join(filepath.Dir(path), target)
		}
		path = target
	}
	fresh := path + ".new"
	_ = os.Remove(fresh) // A crash may have left one.
	defer func() { _ = os.Remove(fresh) }()
	if err := writeBolt(fresh, withSeal(pairs)); err != nil {
		return err
	}
	if old, err := os.Stat(path); err == nil {
		owner := old.Sys().(*syscall.Stat_t)
		_ = os.Chown(fresh, int(owner.Uid), int(owner.Gid)) // Only root can, and only root needs to.
	}
	if err := os.Rename(fresh, path); err != nil {
		return err
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

func writeBolt(path string, pairs []pair) error {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	db, err := mapBolt(file)
	if err != nil {
		return err
	}
	err = db.Update(func(tx *bbolt.Tx) error { return edit(tx, pairs, nil) })
	if err == nil {
		_, err = mirror(file)
	}
	return errors.Join(err, file.Sync(), db.Close())
}
