package store

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
)

const (
	// defaultLeaseTTL is the shortest that etcd grants with its default timing.
	defaultLeaseTTL = 2 * time.Second
	renewalPause    = defaultLeaseTTL / 8
)

var (
	errDeposed = errors.New("its lease ran out")
	errInDoubt = errors.New("a write went unanswered, so the state has to be read again")
	errResign  = errors.New("it resigned")
)

// A Term is one controller's time as the leader.
//
// Invariant: etcd takes a write only while the key "leader" is the one that the
// term created. Nothing else that is stored depends on clocks.
type Term struct {
	cluster *Cluster
	lease   clientv3.LeaseID
	// created is the revision at which the term made the leader's key.
	created    int64
	generation uint64

	life     context.Context
	end      context.CancelCauseFunc
	renewing sync.WaitGroup
	// expiry is the earliest that the lease can run out.
	expiry  atomic.Pointer[time.Time]
	inDoubt atomic.Bool

	// writing is held for a request, and guards version.
	writing sync.Mutex
	// version is that of the leader's key, which each request touches. So a request
	// that is sent twice is done once, and the key tells whether it was.
	version int64
}

// Campaign makes this controller the leader, and returns nil if another is.
// A term must be followed by [Term.Resign].
func (c *Cluster) Campaign(ctx context.Context, self Leader) (*Term, error) {
	asked := time.Now()
	lease, err := attempt(ctx, c.members, attemptTimeout, func(ctx context.Context, member *clientv3.Client) (*clientv3.LeaseGrantResponse, error) {
		return member.Grant(ctx, int64(c.leaseTTL/time.Second))
	})
	if err != nil {
		return nil, c.noElection(err)
	}
	t := &Term{cluster: c, lease: lease.ID, version: 1}
	t.life, t.end = context.WithCancelCause(context.Background())
	t.expiry.Store(new(asked.Add(c.leaseTTL)))
	t.renewing.Go(t.renew)

	value, _ := json.Marshal(self) // It has only strings.
	reply, err := attempt(ctx, c.members, attemptTimeout, func(ctx context.Context, member *clientv3.Client) (*clientv3.TxnResponse, error) {
		return member.Txn(ctx).
			If(clientv3.Compare(clientv3.CreateRevision(c.leaderKey()), "=", 0)).
			Then(clientv3.OpPut(c.leaderKey(), string(value), clientv3.WithLease(lease.ID)), clientv3.OpGet(c.generationKey())).
			// A copy of the keys has a claim without its lease, which would never run out.
			Else(clientv3.OpTxn([]clientv3.Cmp{clientv3.Compare(clientv3.LeaseValue(c.leaderKey()), "=", clientv3.NoLease)}, []clientv3.Op{clientv3.OpDelete(c.leaderKey())}, nil)).
			Commit()
	})
	if err == nil && reply.Succeeded {
		t.created = reply.Header.Revision
		var last uint64
		for _, kv := range reply.Responses[1].GetResponseRange().Kvs {
			if n, err := strconv.ParseUint(string(kv.Value), 10, 62); err == nil {
				last = n
			}
		}
		// The clock keeps it rising if the state moves to another etcd, or the last one is damaged.
		t.generation = max(last+1, uint64(time.Now().UnixMilli()))
		if err = t.transact(ctx, clientv3.OpPut(c.generationKey(), string(decimal(t.generation)))); err == nil {
			return t, nil
		}
	}
	t.Resign()
	if err != nil {
		return nil, c.noElection(err)
	}
	return nil, nil
}

// noElection makes any cause a passing one: even a full etcd may be mended.
func (c *Cluster) noElection(cause error) error {
	if !errors.Is(cause, ErrUnavailable) {
		cause = fmt.Errorf("%w: %w", ErrUnavailable, cause)
	}
	return fmt.Errorf("%s: %w", c, cause)
}

// renew goes on while etcd is silent: only etcd can say that the lease is gone.
func (t *Term) renew() {
	for {
		select {
		case <-time.After(renewalPause):
		case <-t.life.Done():
			return
		}
		// Each is on its own, so that a member that hangs does not delay the next.
		t.renewing.Go(func() {
			expiry := time.Now().Add(t.cluster.leaseTTL)
			_, err := attempt(t.life, t.cluster.members, attemptTimeout, func(ctx context.Context, member *clientv3.Client) (*clientv3.LeaseKeepAliveResponse, error) {
				return member.KeepAliveOnce(ctx, t.lease)
			})
			switch {
			case errors.Is(err, rpctypes.ErrLeaseNotFound):
				t.end(errDeposed)
			case err != nil:
			case t.inDoubt.Load():
				t.end(errInDoubt)
			case expiry.After(*t.expiry.Load()):
				t.expiry.Store(&expiry)
			}
		})
	}
}

// Context ends with the term, and its cause says why.
func (t *Term) Context() context.Context { return t.life }

// Sure reports whether no other controller can be the leader now, and the state
// in this one is known to be the stored one.
func (t *Term) Sure() bool {
	return t.life.Err() == nil && !t.inDoubt.Load() && time.Now().Before(*t.expiry.Load())
}

// Resign ends the term, and lets another controller lead at once.
func (t *Term) Resign() {
	t.end(errResign)
	t.renewing.Wait()
	_, _ = attempt(context.Background(), t.cluster.members, attemptTimeout, func(ctx context.Context, member *clientv3.Client) (*clientv3.LeaseRevokeResponse, error) {
		return member.Revoke(ctx, t.lease) // If this fails, it runs out.
	})
}

// Open returns the store, which takes writes for as long as the term lasts.
func (t *Term) Open(ctx context.Context) (*DB, error) {
	s, err := guard(ctx, etcdRecords{t.cluster, t})
	if err != nil {
		return nil, failure("open", t.cluster, err)
	}
	return open(ctx, &etcd{sealed: s, term: t})
}

// Generation is what the leader claims switches with. It is higher than that of any earlier term.
func (t *Term) Generation() uint64 { return t.generation }

// Confirm asks etcd whether the term still lasts.
func (t *Term) Confirm(ctx context.Context) error {
	reply, err := t.cluster.get(ctx, t.cluster.leaderKey())
	if err == nil && (len(reply.Kvs) == 0 || reply.Kvs[0].CreateRevision != t.created) {
		t.end(errDeposed)
	}
	if err == nil && t.inDoubt.Load() {
		t.end(errInDoubt)
	}
	return cmp.Or(context.Cause(t.life), err)
}

// transact does some operations at once, if the term still lasts.
func (t *Term) transact(ctx context.Context, ops ...clientv3.Op) error {
	t.writing.Lock()
	defer t.writing.Unlock()
	if !t.Sure() {
		return fmt.Errorf("%w: this controller is not sure that it leads", ErrUnavailable)
	}
	// Giving up early would leave it in doubt.
	ctx, key, attempts := context.WithoutCancel(ctx), t.cluster.leaderKey(), 0
	reply, err := persist(ctx, t.cluster.members, func(ctx context.Context, member *clientv3.Client) (*clientv3.TxnResponse, error) {
		attempts++
		return member.Txn(ctx).
			If(clientv3.Compare(clientv3.CreateRevision(key), "=", t.created), clientv3.Compare(clientv3.Version(key), "=", t.version)).
			Then(append([]clientv3.Op{clientv3.OpPut(key, "", clientv3.WithIgnoreValue(), clientv3.WithIgnoreLease())}, ops...)...).
			Else(clientv3.OpGet(key)).
			Commit()
	})

	var leader []*mvccpb.KeyValue
	switch {
	case err == nil && reply.Succeeded:
		t.version++
		return nil
	case err == nil && attempts == 1:
		t.end(errDeposed)
		return fmt.Errorf("%w: this controller no longer leads", ErrUnavailable)
	case err == nil:
		leader = reply.Responses[0].GetResponseRange().Kvs
	case !errors.Is(err, ErrUnavailable):
		// etcd can do a request and still refuse it, if that is what fills its quota.
		if now, err := t.cluster.get(ctx, key); err == nil {
			leader = now.Kvs
		}
	}
	ours := len(leader) > 0 && leader[0].CreateRevision == t.created
	switch {
	case ours && leader[0].Version == t.version+1:
		t.version++
		return nil
	case ours && attempts == 1 && errors.Is(err, rpctypes.ErrNoSpace):
		return fmt.Errorf("%w: %w", ErrFull, err)
	case ours && attempts == 1:
		return err
	}
	t.inDoubt.Store(true)
	return fmt.Errorf("%w: %w", ErrUncertain, cmp.Or(err, errDeposed))
}
