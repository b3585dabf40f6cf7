package store

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/testing/certtest"
	"github.com/flowpact/flowpact/internal/testing/etcdtest"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

var background = context.Background()

func dial(t *testing.T, url string) *Cluster {
	address, err := ParseEtcd(url)
	require.NoError(t, err)
	c, err := DialEtcd(t.Context(), address, nil)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, c.Close()) })
	return c
}

// elect waits for any leader to go. The lease is long, so that a busy machine deposes nobody.
func elect(t *testing.T, c *Cluster) (term *Term) {
	c.leaseTTL = 30 * defaultLeaseTTL
	ovstest.WaitFor(t, "the election", func() bool {
		term, _ = c.Campaign(t.Context(), Leader{Address: "127.0.0.1:1"})
		return term != nil
	})
	t.Cleanup(term.Resign)
	return term
}

// inEtcd is inBolt for a cluster, with a new term each time.
func inEtcd(t *testing.T, c *Cluster) func() *DB {
	var term *Term
	return func() *DB {
		if term != nil {
			term.Resign()
		}
		term = elect(t, c)
		db, err := term.Open(t.Context())
		require.NoError(t, err)
		require.NoError(t, db.Upgrade(t.Context()))
		return db
	}
}

// sizeIn is size for a state that another leads.
func sizeIn(t *testing.T, c *Cluster, s span) (total int) {
	require.NoError(t, etcdRecords{Cluster: c}.scan(background, s, func(_ string, value []byte) { total += len(value) }))
	return total
}

func termOf(db *DB) *Term { return db.backend.(*etcd).term }

func TestDeposedLeaderCannotWrite(t *testing.T) {
	t.Parallel()
	url := etcdtest.Start(t, etcdtest.Options{}).URL()
	first, second := dial(t, url), dial(t, url)
	old := inEtcd(t, first)()
	lost, err := second.Campaign(t.Context(), Leader{})
	require.NoError(t, err)
	require.Nil(t, lost)

	// Its lease goes while its own clock says that there is time left.
	_, err = second.members.clients[0].Delete(t.Context(), second.leaderKey())
	require.NoError(t, err)
	reopen := inEtcd(t, second)
	db := reopen()
	require.Greater(t, termOf(db).Generation(), termOf(old).Generation())
	require.NoError(t, db.Commit(t.Context(), change(1, "fw", []byte("new"))))

	require.True(t, termOf(old).Sure())
	require.ErrorIs(t, old.Commit(t.Context(), change(1, "fw", []byte("old"))), ErrUnavailable)
	require.ErrorIs(t, termOf(old).Confirm(t.Context()), errDeposed)
	require.Equal(t, "new", string(load(t, reopen()).Documents[0].Text))
}

// A cable carries connections to etcd, and can be cut.
type cable struct {
	address string
	// budget is how many more bytes reach etcd; deaf loses its answers.
	budget atomic.Int64
	deaf   atomic.Bool
}

const endless = 1 << 60

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func lay(t *testing.T, to string) *cable {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	c := &cable{address: l.Addr().String()}
	c.budget.Store(endless)
	var running sync.WaitGroup
	carry := func(from, to net.Conn, passes func([]byte) (pass, cut bool)) {
		running.Go(func() {
			_, _ = io.Copy(writerFunc(func(p []byte) (int, error) {
				switch pass, cut := passes(p); {
				case cut:
					return 0, io.ErrClosedPipe
				case !pass:
					return len(p), nil
				}
				return to.Write(p)
			}), from)
			_, _ = from.Close(), to.Close()
		})
	}
	running.Go(func() {
		for {
			near, err := l.Accept()
			if err != nil {
				return
			}
			if far, err := net.Dial("tcp", to); err != nil {
				_ = near.Close()
			} else {
				carry(near, far, func(p []byte) (pass, cut bool) { return true, c.budget.Add(-int64(len(p))) <= 0 })
				lossy := false
				carry(far, near, func([]byte) (pass, cut bool) {
					deaf := c.deaf.Load()
					lossy = lossy || deaf
					return !deaf, lossy && !deaf
				})
			}
		}
	})
	t.Cleanup(func() {
		require.NoError(t, l.Close())
		running.Wait()
	})
	return c
}

func TestCommitThatGoesUnansweredIsDoneOnce(t *testing.T) {
	t.Parallel()
	cluster := etcdtest.Start(t, etcdtest.Options{})
	wire, direct := lay(t, cluster.Members[0].Address), dial(t, cluster.URL())
	reopen := inEtcd(t, dial(t, "etcd://"+wire.address))
	db := reopen()

	wire.deaf.Store(true)
	done := make(chan error, 1)
	go func() { done <- db.Commit(t.Context(), change(1, "fw", []byte("first"))) }()
	ovstest.WaitFor(t, "the commit", func() bool { return sizeIn(t, direct, under(logPrefix)) > 0 })
	wire.deaf.Store(false)
	require.NoError(t, <-done)
	require.Equal(t, "first", string(load(t, db).Documents[0].Text))
	require.NoError(t, db.Commit(t.Context(), change(2, "fw", []byte("later"))))
	require.Equal(t, "later", string(load(t, reopen()).Documents[0].Text))
}

func TestLargeCommitThatIsCutShortLeavesNothing(t *testing.T) {
	t.Parallel()
	cluster := etcdtest.Start(t, etcdtest.Options{})
	wire := lay(t, cluster.Members[0].Address)
	reopen := inEtcd(t, dial(t, "etcd://"+wire.address))
	db := reopen()
	require.NoError(t, db.Commit(t.Context(), change(1, "fw", []byte("old"))))
	before := load(t, db)

	wire.budget.Store(4_600_000) // All of the text, and a part of the layout.
	require.ErrorIs(t, db.Commit(t.Context(), large(2)), ErrUncertain)
	require.False(t, termOf(db).Sure())
	require.Greater(t, sizeIn(t, dial(t, cluster.URL()), under(textPrefix)), 1<<20)
	wire.budget.Store(endless)
	<-termOf(db).Context().Done()

	db = reopen()
	require.Equal(t, before, load(t, db))
	require.Equal(t, len("old"), size(t, db, under(textPrefix)))
	require.NoError(t, db.Commit(t.Context(), change(2, "fw", []byte("new"))))
	require.Equal(t, "new", string(load(t, reopen()).Documents[0].Text))
}

func TestFullEtcdKeepsTheOldState(t *testing.T) {
	t.Parallel()
	// The quota counts only what etcd has written out, which it otherwise does ten times a second.
	flags := []string{"--quota-backend-bytes", "1500000", "--backend-batch-limit", "1"}
	db := inEtcd(t, dial(t, etcdtest.Start(t, etcdtest.Options{Flags: flags}).URL()))()
	require.NoError(t, db.Commit(t.Context(), change(1, "fw", []byte("old"))))
	before := load(t, db)
	require.ErrorIs(t, db.Commit(t.Context(), large(2)), ErrFull)
	require.Equal(t, before, load(t, db))
	require.True(t, termOf(db).Sure())
}

func TestBackupMovesBetweenBoltAndEtcd(t *testing.T) {
	t.Parallel()
	source := inBolt(t, t.TempDir())()
	require.NoError(t, errors.Join(
		source.Commit(t.Context(), large(1), change(2, "fw", []byte("a")), change(3, "fw", []byte("b"))),
		source.Append(t.Context(), "rejections", []byte("no"), 5),
		source.SetToken(t.Context(), "ci", []byte("hash"))))
	content := func(db *DB) []pair {
		backup, err := db.Backup(t.Context())
		require.NoError(t, err)
		return backup.pairs
	}
	backup, err := ReadBackup(t.Context(), bytes.NewReader(backUp(t, source)))
	require.NoError(t, err)
	require.EqualValues(t, 3, backup.Revision)

	authority := certtest.New(t)
	address, err := ParseEtcd(etcdtest.Start(t, etcdtest.Options{Authority: authority}).URL() + "/a/b")
	require.NoError(t, err)
	c, err := DialEtcd(t.Context(), address, authority.Client())
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, c.Close()) })
	c.leaseTTL = 30 * defaultLeaseTTL
	require.NoError(t, backup.RestoreEtcd(t.Context(), c, false))
	require.ErrorIs(t, backup.RestoreEtcd(t.Context(), c, false), ErrNotEmpty)
	reopen := inEtcd(t, c)
	db := reopen()
	require.NoError(t, db.Commit(t.Context(), change(4, "after", []byte("the backup"))))
	require.ErrorIs(t, backup.RestoreEtcd(t.Context(), c, true), ErrInUse)
	termOf(db).Resign()
	require.NoError(t, backup.RestoreEtcd(t.Context(), c, true))
	require.NoError(t, c.Enrol(t.Context(), "host:9696", []byte("not for backups")))

	back, err := ReadBackup(t.Context(), bytes.NewReader(backUp(t, reopen())))
	require.NoError(t, err)
	dir := t.TempDir()
	require.NoError(t, back.RestoreBolt(t.Context(), dir, false))
	require.True(t, slices.EqualFunc(content(source), content(inBolt(t, dir)()), func(a, b pair) bool { return a.key == b.key && bytes.Equal(a.value, b.value) }))

	_, err = DialEtcd(t.Context(), address, certtest.New(t).Client())
	require.ErrorContains(t, err, "unknown authority")
}

func TestParseEtcd(t *testing.T) {
	address, err := ParseEtcd("etcd://a:2379,[::1]:2379/site/one/")
	require.NoError(t, err)
	require.Equal(t, EtcdAddress{[]string{"a:2379", "[::1]:2379"}, "/site/one/"}, address)
	for _, bad := range strings.Fields("a:2379 etcd:// etcd://a etcd://a:2379, http://a:2379 etcd://a:x etcd://user:secret@a:2379") {
		_, err := ParseEtcd(bad)
		require.Error(t, err, bad)
		require.NotContains(t, err.Error(), "secret")
	}
}
