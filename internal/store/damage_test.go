package store

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"go.etcd.io/bbolt"

	"github.com/flowpact/flowpact/internal/testing/etcdtest"
)

// A site is a place for a store, with a way round its seal.
type site struct {
	// use opens the store for the length of a call.
	use     func(func(*DB) error) error
	restore func(b *Backup, replace bool) error
	// tamper sets a record as it is stored, or deletes it if the value is nil.
	tamper  func(key string, value []byte)
	records func() []pair
}

func (s site) content() (pairs []pair, err error) {
	err = s.use(func(db *DB) error {
		backup, err := db.Backup(background)
		if err == nil {
			pairs = backup.pairs
		}
		return err
	})
	return pairs, err
}

func boltSite(t *testing.T, dir string) site {
	raw := func(use func(*bbolt.Tx) error) {
		db, err := bbolt.Open(filepath.Join(dir, fileName), 0, &bbolt.Options{NoSync: true, NoFreelistSync: true})
		require.NoError(t, err)
		require.NoError(t, errors.Join(db.Update(use), db.Close()))
	}
	return site{
		use: func(use func(*DB) error) error {
			db, err := OpenBolt(dir)
			if err != nil {
				return err
			}
			return errors.Join(use(db), db.Close())
		},
		restore: func(b *Backup, replace bool) error { return b.RestoreBolt(background, dir, replace) },
		tamper: func(key string, value []byte) {
			raw(func(tx *bbolt.Tx) error {
				if value == nil {
					return remove(tx.Bucket(metaBucket), []byte(key))
				}
				return edit(tx, []pair{{key, value}}, nil)
			})
		},
		records: func() (pairs []pair) {
			raw(func(tx *bbolt.Tx) error {
				visit(tx.Bucket(metaBucket), everything, func(key, value []byte) { pairs = append(pairs, pair{string(key), bytes.Clone(value)}) })
				return nil
			})
			return pairs
		},
	}
}

func etcdSite(t *testing.T, c *Cluster) site {
	c.leaseTTL = 30 * defaultLeaseTTL
	member := c.members.clients[0]
	return site{
		use: func(use func(*DB) error) error {
			term := elect(t, c)
			defer term.Resign()
			db, err := term.Open(background)
			if err != nil {
				return err
			}
			return use(db)
		},
		restore: func(b *Backup, replace bool) error { return b.RestoreEtcd(background, c, replace) },
		tamper: func(key string, value []byte) {
			var err error
			if value == nil {
				_, err = member.Delete(background, c.key(key))
			} else {
				_, err = member.Put(background, c.key(key), string(value))
			}
			require.NoError(t, err)
		},
		records: func() (pairs []pair) {
			require.NoError(t, etcdRecords{Cluster: c}.scan(background, everything, func(key string, value []byte) {
				if key == formatKey {
					value = append([]byte{0}, value...)
				}
				pairs = append(pairs, pair{key, value})
			}))
			return pairs
		},
	}
}

func eachStore(t *testing.T, test func(*testing.T, site)) {
	t.Parallel()
	t.Run("bbolt", func(t *testing.T) { test(t, boltSite(t, t.TempDir())) })
	t.Run("etcd", func(t *testing.T) { test(t, etcdSite(t, dial(t, etcdtest.Start(t, etcdtest.Options{}).URL()))) })
}

// fill writes every kind of record, with one text of a given size, and returns a backup.
func fill(t *testing.T, s site, size int) (backup *Backup) {
	require.NoError(t, s.use(func(db *DB) (err error) {
		require.NoError(t, errors.Join(
			db.SetToken(background, "ci", []byte(`{"sha256": "00"}`)),
			db.Append(background, "rejections", []byte("no"), 5),
			db.Commit(background, change(1, "fw", []byte("deny 10.6.6.1"))),
			db.Commit(background, change(2, "long", bytes.Repeat([]byte("x"), size))),
			db.Commit(background, change(3, "long", nil, Splice{Offset: 2, Inserted: []byte("y")})),
			db.Commit(background, change(4, "fw", []byte("deny 10.6.6.6")))))
		backup, err = db.Backup(background)
		return err
	}))
	return backup
}

func requireDamage(t *testing.T, err error, what string) {
	t.Helper()
	require.ErrorIs(t, err, ErrDamaged, what)
	require.Regexp(t, `^\S+ is damaged \(.+\): with .* stopped, run "flowpact restore BACKUP --st\w+ \S+ --replace"[^\n]*$`, err.Error(), what)
}

func requireContent(t *testing.T, s site, backup *Backup, what string) {
	t.Helper()
	found, err := s.content()
	require.NoError(t, err, what)
	require.True(t, slices.EqualFunc(backup.pairs, found, func(a, b pair) bool { return a.key == b.key && bytes.Equal(a.value, b.value) }), what)
}

func flipped(value []byte, at int) []byte {
	value = bytes.Clone(value)
	value[at] ^= 1
	return value
}

func TestEveryChangedRecordIsDamage(t *testing.T) {
	eachStore(t, func(t *testing.T, s site) {
		backup := fill(t, s, pieceSize+100)
		isDamage := func(what string) {
			requireDamage(t, s.use(func(*DB) error { return nil }), what)
		}
		for _, p := range s.records() {
			s.tamper(p.key, flipped(p.value, len(p.value)-1))
			isDamage("a bit of " + p.key)
			s.tamper(p.key, nil)
			isDamage("without " + p.key)
			renamed := string(flipped([]byte(p.key), 1))
			s.tamper(renamed, p.value)
			isDamage(p.key + " under another key")
			s.tamper(p.key, p.value)
			isDamage("a copy of " + p.key)
			s.tamper(renamed, nil)
		}
		requireContent(t, s, backup, "with all undone")

		s.tamper("Stray", []byte{0})
		require.ErrorIs(t, s.restore(backup, false), ErrNotEmpty)
		require.NoError(t, s.restore(backup, true))
		requireContent(t, s, backup, "after a restore")
	})
}

func TestRecordThatIsOutOfDateIsDamage(t *testing.T) {
	eachStore(t, func(t *testing.T, s site) {
		fill(t, s, 1000)
		before := s.records()
		require.NoError(t, s.use(func(db *DB) error { return db.SetToken(background, "ci", []byte("fewer rights")) }))
		token := before[len(before)-1]
		s.tamper(token.key, token.value)
		requireDamage(t, s.use(func(*DB) error { return nil }), token.key)
	})
}

// wreck is the file of a store with several levels of pages.
func wreck(t *testing.T) (s site, backup *Backup, path string, whole []byte) {
	dir := t.TempDir()
	s, path = boltSite(t, dir), filepath.Join(dir, fileName)
	require.NoError(t, s.use(func(db *DB) (err error) {
		for n := range uint64(30) {
			err = errors.Join(err, db.Append(background, "many", bytes.Repeat(decimal(n), 200), 100))
		}
		return err
	}))
	backup = fill(t, s, 2*largeValue)
	whole, err := os.ReadFile(path)
	require.NoError(t, err)
	return s, backup, path, whole
}

func TestDamagedFileIsRefusedOrWhole(t *testing.T) {
	t.Parallel()
	s, backup, path, whole := wreck(t)
	m, err := readMetas(bytes.NewReader(whole))
	require.NoError(t, err)
	size, pages := int(m.current.pageSize()), int(m.current.pages())
	whole = whole[:size*pages]
	refused := 0
	try := func(what string, content []byte) {
		require.NoError(t, os.WriteFile(path, content, 0o600))
		err := s.use(func(*DB) error { return nil })
		if err == nil {
			requireContent(t, s, backup, what)
			return
		}
		requireDamage(t, err, what)
		refused++
		after, err := os.ReadFile(path)
		require.NoError(t, err)
		require.True(t, bytes.Equal(content, after), "%s: the file was written to", what)
	}
	random := rand.New(rand.NewPCG(1, 1))
	for page := range pages {
		at := page * size
		try(fmt.Sprint("cut at page ", page), whole[:at])
		try(fmt.Sprint("cut in page ", page), whole[:at+100])
		try(fmt.Sprint("zeros in page ", page), slices.Concat(whole[:at], make([]byte, size), whole[at+size:]))
		try(fmt.Sprint("another page in ", page), slices.Concat(whole[:at], whole[random.IntN(pages)*size:][:size], whole[at+size:]))
		for offset := range pageHeaderSize + 3*elementSize {
			try(fmt.Sprint("byte ", at+offset), flipped(whole, at+offset))
		}
		for range 20 {
			offset := at + random.IntN(size)
			try(fmt.Sprint("byte ", offset), flipped(whole, offset))
		}
	}
	require.Greater(t, refused, 10*pages)
}

func TestLostMetaPageLosesNothing(t *testing.T) {
	t.Parallel()
	s, backup, path, whole := wreck(t)
	size := os.Getpagesize()
	require.NoError(t, os.WriteFile(path, whole, 0o600))
	for _, page := range []int64{0, 1, 0} { // Each start must have mended the one before.
		overwrite(t, path, page*int64(size), make([]byte, size))
		require.NoError(t, s.use(func(db *DB) error {
			require.True(t, db.Repaired)
			return nil
		}))
		requireContent(t, s, backup, fmt.Sprint("page ", page))
	}
	overwrite(t, path, 0, make([]byte, 2*size))
	_, err := s.content()
	requireDamage(t, err, "both")
}

func overwrite(t *testing.T, path string, at int64, content []byte) {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	require.NoError(t, err)
	_, err = file.WriteAt(content, at)
	require.NoError(t, errors.Join(err, file.Close()))
}

// The power fails after a commit's pages are on the disk, and while its meta page is being written.
func TestTornCommitIsNoDamage(t *testing.T) {
	t.Parallel()
	s, backup, path, before := wreck(t)
	require.NoError(t, s.use(func(db *DB) error { return db.Commit(background, change(5, "fw", []byte("never acknowledged"))) }))
	after, err := os.ReadFile(path)
	require.NoError(t, err)
	m, err := readMetas(bytes.NewReader(after))
	require.NoError(t, err)
	size := int(m.current.pageSize())
	slot := int(m.current.txid()%2) * size
	for written := range pageHeaderSize + metaSize - 2 {
		torn := slices.Concat(before[:2*size], after[2*size:])
		copy(torn[slot:], after[slot:][:written])
		require.NoError(t, os.WriteFile(path, torn, 0o600))
		requireContent(t, s, backup, fmt.Sprint(written, " bytes of the meta page"))
	}
}

func TestRestoreReplacesAnyWreck(t *testing.T) {
	t.Parallel()
	s, backup, path, whole := wreck(t)
	for name, content := range map[string][]byte{"empty": {}, "cut": whole[:len(whole)/8], "text": []byte("name: fw\n"), "zeros": make([]byte, len(whole))} {
		require.NoError(t, errors.Join(os.WriteFile(path, content, 0o600), os.WriteFile(path+".new", content, 0o600)))
		_, err := s.content()
		requireDamage(t, err, name)
		require.ErrorIs(t, s.restore(backup, false), ErrNotEmpty, name)
		require.NoError(t, s.restore(backup, true), name)
		requireContent(t, s, backup, name)
	}
	require.ErrorIs(t, s.use(func(*DB) error { return s.restore(backup, true) }), ErrInUse)
}

func TestLinkToTheFileIsKept(t *testing.T) {
	t.Parallel()
	dir, elsewhere := t.TempDir(), t.TempDir()
	require.NoError(t, os.Symlink(filepath.Join(elsewhere, fileName), filepath.Join(dir, fileName)))
	backup := fill(t, boltSite(t, dir), 1000)
	require.NoError(t, os.Truncate(filepath.Join(elsewhere, fileName), 0))
	require.NoError(t, boltSite(t, dir).restore(backup, true))
	requireContent(t, boltSite(t, elsewhere), backup, "where the link leads")
}

func TestRestoreIntoEtcdPassesDamagedElectionKeys(t *testing.T) {
	t.Parallel()
	c := dial(t, etcdtest.Start(t, etcdtest.Options{}).URL())
	s := etcdSite(t, c)
	backup := fill(t, s, 1000)
	for _, key := range []string{c.leaderKey(), c.generationKey()} {
		_, err := c.members.clients[0].Put(t.Context(), key, "\xffjunk")
		require.NoError(t, err)
	}
	leader, err := c.Leader(t.Context())
	require.NoError(t, err)
	require.Zero(t, leader)
	require.NoError(t, s.restore(backup, true))
	requireContent(t, s, backup, "after a restore")
}

func TestDamageUnderARunningController(t *testing.T) {
	t.Parallel()
	stopsAll := func(t *testing.T, db *DB) {
		_, err := db.Backup(t.Context())
		requireDamage(t, err, "backup")
		requireDamage(t, db.Commit(t.Context(), change(5, "fw", []byte("would be lost"))), "commit")
	}
	for name, harm := range map[string]func(t *testing.T, path string, whole []byte){
		"changed": func(t *testing.T, path string, whole []byte) {
			overwrite(t, path, 0, bytes.ReplaceAll(whole, []byte("10.6.6.6"), []byte("10.6.6.7")))
		},
		"emptied": func(t *testing.T, path string, _ []byte) { require.NoError(t, os.Truncate(path, 0)) },
		"removed": func(t *testing.T, path string, _ []byte) { require.NoError(t, os.Remove(path)) },
		"zeroed":  func(t *testing.T, path string, whole []byte) { overwrite(t, path, 0, make([]byte, len(whole))) },
		"zeroed but for the meta pages": func(t *testing.T, path string, whole []byte) {
			overwrite(t, path, int64(2*os.Getpagesize()), make([]byte, len(whole)))
		},
	} {
		t.Run(name, func(t *testing.T) {
			s, _, path, whole := wreck(t)
			require.NoError(t, s.use(func(db *DB) error {
				harm(t, path, whole)
				stopsAll(t, db)
				return nil
			}))
		})
	}
	t.Run("an old copy", func(t *testing.T) {
		s, _, path, whole := wreck(t)
		require.NoError(t, s.use(func(db *DB) error {
			require.NoError(t, db.SetToken(t.Context(), "ci", nil))
			overwrite(t, path, 0, whole)
			requireDamage(t, db.SetToken(t.Context(), "new", []byte("{}")), "write")
			return nil
		}))
	})
	t.Run("etcd", func(t *testing.T) {
		s := etcdSite(t, dial(t, etcdtest.Start(t, etcdtest.Options{}).URL()))
		fill(t, s, 1000)
		require.NoError(t, s.use(func(db *DB) error {
			s.tamper("token/ci", []byte("\x00{}"))
			_, err := db.Tokens(t.Context())
			requireDamage(t, err, "tokens")
			stopsAll(t, db)
			return nil
		}))
	})
}

func TestWritesBesideABackupAreNoDamage(t *testing.T) {
	inBoth(t, func(t *testing.T, reopen func() *DB) {
		db := reopen()
		var writers sync.WaitGroup
		var failures [2]error
		writers.Go(func() {
			for n := uint64(1); n < 100 && failures[0] == nil; n++ {
				failures[0] = db.Commit(background, change(n, "fw", decimal(n)))
			}
		})
		writers.Go(func() {
			for n := uint64(1); n < 100 && failures[1] == nil; n++ {
				failures[1] = db.Append(background, "rejections", decimal(n), 3)
			}
		})
		for range 50 {
			_, err := ReadBackup(t.Context(), bytes.NewReader(backUp(t, db)))
			require.NoError(t, err)
		}
		writers.Wait()
		require.NoError(t, errors.Join(failures[:]...))
	})
}

func TestDeposedLeaderSeesNoDamage(t *testing.T) {
	t.Parallel()
	url := etcdtest.Start(t, etcdtest.Options{}).URL()
	old, second := inEtcd(t, dial(t, url))(), dial(t, url)
	_, err := second.members.clients[0].Delete(t.Context(), second.leaderKey())
	require.NoError(t, err)
	require.NoError(t, inEtcd(t, second)().SetToken(t.Context(), "ci", []byte("{}")))
	_, err = old.Tokens(t.Context())
	require.ErrorIs(t, err, ErrUnavailable)
	require.NotErrorIs(t, err, ErrDamaged)
}

// The archive is sound, as when it has been unpacked, harmed and packed again.
func TestRepackedBackupIsRefused(t *testing.T) {
	t.Parallel()
	members := withSeal(fill(t, boltSite(t, t.TempDir()), 1000).pairs)
	read := func(members []pair) error {
		var file bytes.Buffer
		packed := gzip.NewWriter(&file)
		archive := tar.NewWriter(packed)
		for _, p := range members {
			require.NoError(t, archive.WriteHeader(&tar.Header{Name: p.key, Size: int64(len(p.value))}))
			_, err := archive.Write(p.value)
			require.NoError(t, err)
		}
		require.NoError(t, errors.Join(archive.Close(), packed.Close()))
		_, err := ReadBackup(t.Context(), &file)
		return err
	}
	require.NoError(t, read(members))
	for i, p := range members {
		require.ErrorIs(t, read(slices.Replace(slices.Clone(members), i, i+1, pair{p.key, flipped(p.value, 0)})), ErrDamaged, p.key)
		if p.key != formatKey {
			require.ErrorIs(t, read(slices.Delete(slices.Clone(members), i, i+1)), ErrDamaged, p.key)
		}
	}
}
