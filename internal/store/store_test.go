package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"pgregory.net/rapid"

	"github.com/flowpact/flowpact/internal/testing/etcdtest"
	"github.com/flowpact/flowpact/module"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// inBolt returns a function that opens one store, after closing what it opened before.
func inBolt(t testing.TB, dir string) func() *DB {
	var db *DB
	closeLast := func() {
		if db != nil {
			require.NoError(t, db.Close())
		}
	}
	t.Cleanup(closeLast)
	return func() *DB {
		closeLast()
		var err error
		db, err = OpenBolt(dir)
		require.NoError(t, err)
		require.NoError(t, db.Upgrade(background))
		return db
	}
}

func inBoth(t *testing.T, test func(t *testing.T, reopen func() *DB)) {
	t.Parallel()
	t.Run("bbolt", func(t *testing.T) { test(t, inBolt(t, t.TempDir())) })
	t.Run("etcd", func(t *testing.T) { test(t, inEtcd(t, dial(t, etcdtest.Start(t, etcdtest.Options{}).URL()))) })
}

// load leaves out where the texts are.
func load(t require.TestingT, db *DB) *State {
	state, err := db.Load(background)
	require.NoError(t, err)
	for i := range state.Documents {
		state.Documents[i].Stored = TextRef{}
	}
	return state
}

// size is that of all that is stored.
func size(t require.TestingT, db *DB, s span) (total int) {
	pairs, err := db.backend.read(background, s)
	require.NoError(t, err)
	for _, p := range pairs {
		total += len(p.value)
	}
	return total
}

func change(revision uint64, name string, text []byte, splices ...Splice) Update {
	return Update{Revision: revision, Cause: &Cause{Author: "admin"}, Put: []Document{{Name: name, Text: text, Splices: splices, Revision: revision}}}
}

// large takes several requests of etcd, for its text and for its layout.
func large(revision uint64) Update {
	u := change(revision, "large", bytes.Repeat(fmt.Appendf(nil, "rule of %d\n", revision), 300_000))
	u.Layouts = []LayoutUpdate{{Chain: "default", Reset: true, Entries: Layout{}}}
	for i := range 20_000 {
		u.Layouts[0].Entries[fmt.Sprintf("rule/%0100d", i)] = decimal(revision)
	}
	return u
}

func TestUpdatesSurviveReopening(t *testing.T) {
	inBoth(t, func(t *testing.T, reopen func() *DB) {
		when := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
		fw := Document{Name: "fw", Text: []byte("name: fw\r\n\xff"), File: "fw.yaml", Line: 3, Revision: 1, Time: when}
		sw := Switch{ID: 1 << 63, Description: "edge-1", Zone: 40, Zones: map[string]uint16{"net": 42}, Released: []uint16{44},
			Ports: map[module.PortName]module.HostPort{"cut\xc3": {Up: true, Since: 3}}, Dead: true, Since: 2}

		db := reopen()
		require.NoError(t, db.Commit(t.Context(), Update{
			Revision: 1,
			Put:      []Document{fw, {Name: "lb"}},
			Switches: []Switch{sw, {ID: 7}},
			Owners:   map[string]Owner{"cloud": {Revision: 1, Records: map[string][]byte{"stays": {1}, "goes": {2}}}},
			Layouts: []LayoutUpdate{
				{Chain: "edited", Entries: Layout{"stays": {1}, "goes": {2}}},
				{Chain: "replaced", Entries: Layout{"old": {3}}},
				{Chain: "dropped", Entries: Layout{"old": {4}}},
			},
		}))
		require.NoError(t, db.Commit(t.Context(), Update{
			Revision: 2,
			Delete:   []string{"lb"},
			Forget:   []uint64{7},
			Owners:   map[string]Owner{"cloud": {Revision: 2, Time: when, Records: map[string][]byte{"goes": nil, "empty": {}}}},
			Layouts: []LayoutUpdate{
				{Chain: "edited", Entries: Layout{"goes": nil, "new": {5}}},
				{Chain: "replaced", Reset: true, Entries: Layout{"new": {6}}},
				{Chain: "dropped", Reset: true},
			},
		}))
		want := &State{
			Revision:  2,
			Documents: []Document{fw},
			Switches:  []Switch{sw},
			Owners:    map[string]Owner{"cloud": {Revision: 2, Time: when, Records: map[string][]byte{"stays": {1}, "empty": {}}}},
			Layouts:   map[string]Layout{"edited": {"stays": {1}, "new": {5}}, "replaced": {"new": {6}}},
		}
		db = reopen()
		require.Equal(t, want, load(t, db))
		require.NoError(t, db.compact(t.Context()))
		require.Equal(t, want, load(t, reopen()))

		db = reopen()
		u := large(3)
		require.NoError(t, db.Commit(t.Context(), u))
		state := load(t, reopen())
		require.True(t, bytes.Equal(u.Put[0].Text, state.Documents[1].Text))
		require.True(t, maps.EqualFunc(u.Layouts[0].Entries, state.Layouts["default"], bytes.Equal))
	})
}

func TestJournalsAndTokens(t *testing.T) {
	inBoth(t, func(t *testing.T, reopen func() *DB) {
		db := reopen()
		for i := range uint64(6) {
			if i == 4 {
				db = reopen()
			}
			require.NoError(t, db.Append(t.Context(), "a", decimal(i), 3))
		}
		entries, err := db.Journal(t.Context(), "a")
		require.NoError(t, err)
		require.Equal(t, [][]byte{{'3'}, {'4'}, {'5'}}, entries)

		for _, name := range []string{"ci", "ci-2", "ci.3"} {
			require.NoError(t, db.SetToken(t.Context(), name, []byte(name)))
		}
		require.NoError(t, db.SetToken(t.Context(), "ci", nil))
		db = reopen()
		tokens, err := db.Tokens(t.Context())
		require.NoError(t, err)
		require.Equal(t, map[string][]byte{"ci-2": []byte("ci-2"), "ci.3": []byte("ci.3")}, tokens)
		require.Equal(t, 3, size(t, db, under(journalPrefix)))
	})
}

// Whatever the edits, batches, undos and restarts, each kept revision has its text, and nothing else is kept.
func TestHistoryKeepsEveryText(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(r *rapid.T) {
		held := &memory{}
		db, err := open(background, held)
		require.NoError(r, err)
		retention := Retention{Changes: rapid.IntRange(1, 8).Draw(r, "changes"), Bytes: 10_000}
		db.Retention = retention
		texts := [][]byte{nil}
		edit := func(r *rapid.T) Update {
			old := texts[len(texts)-1]
			from := rapid.IntRange(0, len(old)).Draw(r, "from")
			to := min(from+rapid.IntRange(0, 300).Draw(r, "removed"), len(old))
			inserted := bytes.Repeat(decimal(uint64(len(texts))), rapid.SampledFrom([]int{0, 1, 20, 2000}).Draw(r, "inserted"))
			text := slices.Concat(old[:from], inserted, old[to:])
			texts = append(texts, text)
			u := change(uint64(len(texts)-1), "fw", text, Difference(old, text))
			if len(texts) > 2 && rapid.Bool().Draw(r, "only splices") {
				u.Put[0].Text = nil
			}
			return u
		}
		require.NoError(r, db.Commit(background, edit(r)))
		r.Repeat(map[string]func(*rapid.T){
			"edit": func(r *rapid.T) {
				var batch []Update
				for range rapid.IntRange(1, 4).Draw(r, "batch") {
					batch = append(batch, edit(r))
				}
				require.NoError(r, db.Commit(background, batch...))
			},
			"undo": func(r *rapid.T) {
				require.NoError(r, db.Commit(background, edit(r)))
				last := len(texts) - 2
				back := change(uint64(last), "fw", texts[last], Difference(texts[last+1], texts[last]))
				texts, back.Cause = texts[:last+1], nil
				require.NoError(r, db.Commit(background, back))
			},
			"compact": func(r *rapid.T) { require.NoError(r, db.compact(background)) },
			"restart": func(r *rapid.T) {
				db, err = open(background, held)
				require.NoError(r, err)
				db.Retention = retention
			},
			"": func(r *rapid.T) {
				require.Equal(r, string(texts[len(texts)-1]), string(load(r, db).Documents[0].Text))
				events, complete := db.History(math.MaxUint64)
				require.LessOrEqual(r, len(events), retention.Changes)
				require.Len(r, events, len(texts)-1-int(complete))
				for _, event := range events {
					for i, doc := range []*Document{event.Documents[0].After, event.Documents[0].Before} {
						if doc != nil {
							text, err := db.Text(background, doc)
							require.NoError(r, err)
							require.Equal(r, string(texts[int(event.Revision)-i]), string(text))
						}
					}
				}
				for _, key := range held.keys(under(textPrefix)) {
					require.True(r, db.index.Load().families[strings.Split(key, "/")[1]], "%s is of no use", key)
				}
			},
		})
	})
}

func TestSmallEditsTakeLittleRoom(t *testing.T) {
	t.Parallel()
	db, err := open(background, &memory{})
	require.NoError(t, err)
	db.Retention.Changes = 10
	text := bytes.Repeat([]byte("a rule\n"), 100_000)
	require.NoError(t, db.Commit(background, change(1, "fw", text)))
	for revision := uint64(2); revision < maxLogEntries+100; revision++ {
		require.NoError(t, db.Commit(background, change(revision, "fw", nil, Splice{Offset: 7, Inserted: []byte("more\n")})))
		if revision == 1000 {
			require.Less(t, size(t, db, under(textPrefix)), len(text)+10_000)
		}
	}
	require.Less(t, size(t, db, everything), len(text)+200_000)
	require.Equal(t, maxLogEntries+98, bytes.Count(load(t, db).Documents[0].Text, []byte("more\n")))
}

func TestRetention(t *testing.T) {
	t.Parallel()
	db := inBolt(t, t.TempDir())()
	db.Retention = Retention{Changes: 3, Bytes: 25_000}
	revision := uint64(0)
	kept := func(u Update) (revisions []uint64) {
		require.NoError(t, db.Commit(t.Context(), u))
		events, _ := db.History(math.MaxUint64)
		for _, event := range events {
			revisions = append(revisions, event.Revision)
		}
		return revisions
	}
	put := func(length int) []uint64 {
		revision++
		return kept(change(revision, "fw", make([]byte, length)))
	}
	byOwner := func() []uint64 {
		revision++
		return kept(Update{Revision: revision, Cause: &Cause{Owner: "cloud"}})
	}
	put(1)
	byOwner()
	byOwner()
	byOwner()
	require.Equal(t, []uint64{1, 3, 4, 5}, byOwner(), "an owner pushes out only its own")
	put(20_000)
	require.Equal(t, []uint64{1, 3, 4, 5, 6, 7}, put(30_000))
	require.Equal(t, []uint64{3, 4, 5, 8}, put(1), "the newest stays whatever its size")
	_, complete := db.History(math.MaxUint64)
	require.EqualValues(t, 7, complete)
}

// It limits the size of every file of the process, and so is not parallel.
func TestFullDiskKeepsTheOldState(t *testing.T) {
	reopen := inBolt(t, t.TempDir())
	db := reopen()
	require.NoError(t, db.Commit(t.Context(), change(1, "fw", []byte("old"))))
	before := load(t, db)

	var unlimited syscall.Rlimit
	require.NoError(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &unlimited))
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 2 << 20, Max: unlimited.Max}))
	defer func() { require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &unlimited)) }()

	require.ErrorIs(t, db.Commit(t.Context(), large(2)), ErrFull)
	require.Equal(t, before, load(t, db))
	require.NoError(t, db.Commit(t.Context(), change(2, "fw", []byte("what fits"))))
	state := load(t, reopen())
	require.Len(t, state.Documents, 1)
	require.Equal(t, "what fits", string(state.Documents[0].Text))
}

// failedSync is a disk that takes its next write, and reports that it has failed.
type failedSync struct {
	*bolt
	once sync.Once
}

func (f *failedSync) write(ctx context.Context, puts []pair, drops []span) error {
	err := f.bolt.write(ctx, puts, drops)
	f.once.Do(func() { err = f.file.classify(syscall.EIO) })
	return err
}

func TestCheckpointInDoubtIsNotOverwritten(t *testing.T) {
	reopen := inBolt(t, t.TempDir())
	db := reopen()
	require.NoError(t, db.Commit(t.Context(), change(1, "a", []byte("kept"))))
	before := load(t, db)

	db.backend, db.log.tail = &failedSync{bolt: db.backend.(*bolt)}, 2*maxLogSlack
	err := db.Commit(t.Context(), change(2, "b", []byte("refused")))
	require.Equal(t, before, load(t, reopen()))
	require.ErrorIs(t, err, ErrUnavailable)
	require.NoError(t, reopen().Commit(t.Context(), change(2, "b", []byte("taken"))))
}

func TestSecondControllerIsRefused(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	inBolt(t, dir)()
	_, err := OpenBolt(dir)
	require.ErrorIs(t, err, ErrInUse)
	require.ErrorContains(t, err, dir)
}

func TestNewerFormatIsRefused(t *testing.T) {
	eachStore(t, func(t *testing.T, s site) {
		newer := &Backup{pairs: []pair{{formatKey, decimal(99)}}}
		require.NoError(t, s.restore(newer, true))
		_, err := s.content()
		require.ErrorContains(t, err, "state format 99")
		var file bytes.Buffer
		require.NoError(t, newer.Write(&file))
		_, err = ReadBackup(t.Context(), &file)
		require.ErrorContains(t, err, "state format 99")
	})
}

func backUp(t *testing.T, db *DB) []byte {
	backup, err := db.Backup(t.Context())
	require.NoError(t, err)
	var file bytes.Buffer
	require.NoError(t, backup.Write(&file))
	return file.Bytes()
}

func TestDamagedBackupIsRefused(t *testing.T) {
	t.Parallel()
	db := inBolt(t, t.TempDir())()
	require.NoError(t, db.Commit(t.Context(), change(1, "fw", []byte("name: fw"))))
	file := backUp(t, db)
	for length := range len(file) {
		_, err := ReadBackup(t.Context(), bytes.NewReader(file[:length]))
		require.Error(t, err, "cut at %d", length)
	}
	file[len(file)-6]++
	_, err := ReadBackup(t.Context(), bytes.NewReader(file))
	require.ErrorContains(t, err, "damaged")
	_, err = ReadBackup(t.Context(), strings.NewReader("name: fw\n"))
	require.ErrorIs(t, err, errNoBackup)
}

func FuzzDamagedStateIsAnError(f *testing.F) {
	f.Add([]byte(tables{"a": {"b": {1}}}.checkpoint()))
	f.Add(encodeSplices([]Splice{{Offset: 2, Removed: 1, Inserted: []byte("x")}}))
	f.Fuzz(func(t *testing.T, value []byte) {
		if first := (tables{}); first.play(value) == nil {
			require.NoError(t, tables{}.play(first.checkpoint()))
		}
		if text, err := splice([]byte("a text"), []pair{{value: value}}); err == nil {
			require.LessOrEqual(t, len(text), len("a text")+len(value))
		}
	})
}

func BenchmarkCommit(b *testing.B) {
	const rules = 100_000
	whole := change(1, "fw", bytes.Repeat([]byte("x"), 120*rules))
	whole.Layouts = []LayoutUpdate{{Chain: "default", Reset: true, Entries: Layout{}}}
	for i := range rules {
		whole.Layouts[0].Entries[fmt.Sprintf("rule/fw/%d", i)] = []byte{1, 2, 3, 4, 5, 6}
	}
	b.Run("100,000 rules", func(b *testing.B) {
		for b.Loop() {
			b.StopTimer()
			dir := filepath.Join(b.TempDir(), "state")
			db, err := OpenBolt(dir)
			require.NoError(b, err)
			b.StartTimer()
			require.NoError(b, db.Commit(b.Context(), whole))
			b.StopTimer()
			require.NoError(b, errors.Join(db.Close(), os.RemoveAll(dir)))
			b.StartTimer()
		}
	})
	b.Run("one more", func(b *testing.B) {
		db, revision := inBolt(b, b.TempDir())(), uint64(1)
		require.NoError(b, db.Commit(b.Context(), whole))
		for b.Loop() {
			revision++
			u := change(revision, "fw", nil, Splice{Offset: 60 * rules, Inserted: make([]byte, 120)})
			u.Layouts = []LayoutUpdate{{Chain: "default", Entries: Layout{fmt.Sprint("rule/fw/new", revision): {1}}}}
			require.NoError(b, db.Commit(b.Context(), u))
		}
	})
}
