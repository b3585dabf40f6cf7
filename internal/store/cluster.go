package store

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
)

// An EtcdAddress is the members of an etcd, and where in it the state is.
type EtcdAddress struct {
	Endpoints []string
	Prefix    string
}

// ParseEtcd reads "etcd://HOST:PORT,HOST:PORT/PREFIX". The prefix defaults to flowpact.
func ParseEtcd(address string) (EtcdAddress, error) {
	rest, isEtcd := strings.CutPrefix(address, "etcd://")
	if strings.Contains(rest, "@") {
		return EtcdAddress{}, errors.New("the store's address takes no user or password: use a client certificate")
	}
	hosts, prefix, _ := strings.Cut(rest, "/")
	parsed := EtcdAddress{strings.Split(hosts, ","), "/" + cmp.Or(strings.Trim(prefix, "/"), "flowpact") + "/"}
	for _, endpoint := range parsed.Endpoints {
		host, port, err := net.SplitHostPort(endpoint)
		if _, notNumber := strconv.ParseUint(port, 10, 16); !isEtcd || err != nil || host == "" || notNumber != nil {
			return EtcdAddress{}, fmt.Errorf("store %q is not etcd://HOST:PORT[,HOST:PORT...][/PREFIX]", address)
		}
	}
	return parsed, nil
}

// A Cluster is a connection to the etcd that several controllers share. Under its
// prefix it has the keys "leader", "generation" and those below "state/".
type Cluster struct {
	members  *members
	prefix   string
	name     string
	leaseTTL time.Duration
}

// DialEtcd connects, with TLS unless that is nil, and fails unless etcd answers.
func DialEtcd(ctx context.Context, address EtcdAddress, security *tls.Config) (*Cluster, error) {
	c := &Cluster{leaseTTL: defaultLeaseTTL, prefix: address.Prefix, name: "etcd://" + strings.Join(address.Endpoints, ",") + strings.TrimSuffix(address.Prefix, "/")}
	var err error
	if c.members, err = dialMembers(address.Endpoints, security); err != nil {
		return nil, fmt.Errorf("%s: %w", c, err)
	}
	// The client would wait for a connection, and then blame the deadline. A bare call tells the cause.
	if _, err := persist(ctx, c.members, func(ctx context.Context, member *clientv3.Client) (*etcdserverpb.RangeResponse, error) {
		reply, err := etcdserverpb.NewKVClient(member.ActiveConnection()).Range(ctx, &etcdserverpb.RangeRequest{Key: []byte(c.leaderKey())})
		return reply, rpctypes.Error(err)
	}); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", c, err), c.Close())
	}
	return c, nil
}

func (c *Cluster) String() string { return c.name }

// Close ends the connection. Any term must have ended.
func (c *Cluster) Close() error { return c.members.close() }

func (c *Cluster) leaderKey() string     { return c.prefix + "leader" }
func (c *Cluster) generationKey() string { return c.prefix + "generation" }

func (c *Cluster) get(ctx context.Context, key string, options ...clientv3.OpOption) (*clientv3.GetResponse, error) {
	return persist(ctx, c.members, func(ctx context.Context, member *clientv3.Client) (*clientv3.GetResponse, error) {
		return member.Get(ctx, key, options...)
	})
}

func (c *Cluster) remedy() string {
	return fmt.Sprintf(`with all controllers stopped, run "flowpact restore BACKUP --store %s --replace"`, c)
}

// Verify fails if this flowpact could not lead, as the state is damaged or of a newer format.
func (c *Cluster) Verify(ctx context.Context) error {
	if _, _, err := verify(ctx, etcdRecords{Cluster: c}); err != nil {
		return failure("open", c, err)
	}
	return nil
}

// Enrol stores the record of a controller's admin token. It is the one write that
// takes no leader.
func (c *Cluster) Enrol(ctx context.Context, controller string, record []byte) error {
	p := pieces(pair{tokenPrefix + ControllerTokens + controller, record})[0]
	_, err := persist(ctx, c.members, func(ctx context.Context, member *clientv3.Client) (clientv3.OpResponse, error) {
		return member.Do(ctx, clientv3.OpPut(c.key(p.key), string(p.value)))
	})
	if err != nil {
		return fmt.Errorf("write %s: %w", c, err)
	}
	return nil
}

// A Leader says how the other controllers reach the one that leads.
type Leader struct {
	// Address is the HOST:PORT of its API. It is empty for a restore.
	Address string `json:"address"`
	// Certificate is the SHA-256 of that of its API, in hexadecimal, if it has TLS.
	Certificate string `json:"certificate,omitempty"`
	// Term is different for each election.
	Term int64 `json:"-"`
}

// Leader returns who leads, or else a Leader whose Term is zero.
func (c *Cluster) Leader(ctx context.Context) (leader Leader, err error) {
	// Followers poll, so they need not wait long.
	reply, err := attempt(ctx, c.members, attemptTimeout/2, func(ctx context.Context, member *clientv3.Client) (*clientv3.GetResponse, error) {
		return member.Get(ctx, c.leaderKey())
	})
	if err != nil {
		return leader, fmt.Errorf("%s: %w", c, err)
	}
	if len(reply.Kvs) > 0 && reply.Kvs[0].Lease != 0 {
		leader.Term, err = reply.Kvs[0].CreateRevision, json.Unmarshal(reply.Kvs[0].Value, &leader)
	}
	return leader, err
}

// RestoreEtcd makes the backup the state of a cluster, in which no controller may be running.
func (b *Backup) RestoreEtcd(ctx context.Context, c *Cluster, replace bool) error {
	// The lease of a controller that was killed has to run out.
	for deadline := time.Now().Add(2 * defaultLeaseTTL); time.Now().Before(deadline); time.Sleep(retryPause) {
		term, err := c.Campaign(ctx, Leader{})
		if err != nil {
			return err
		}
		if term != nil {
			defer term.Resign()
			return b.restoreEtcd(ctx, etcdRecords{c, term}, replace)
		}
	}
	return fmt.Errorf("%s is %w", c, ErrInUse)
}

func (b *Backup) restoreEtcd(ctx context.Context, into etcdRecords, replace bool) error {
	if !replace {
		s, err := guard(ctx, into)
		switch {
		case errors.Is(err, ErrUnavailable):
			return failure("read", into, err)
		case err != nil:
			return fmt.Errorf("%s %w", into, ErrNotEmpty)
		}
		if err := s.checkUnused(into); err != nil {
			return err
		}
	}
	if err := into.restore(ctx, b.pairs); err != nil {
		return failure("write", into, err)
	}
	return nil
}
