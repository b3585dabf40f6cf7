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
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
)

const (
	// A request that a member has not answered within attemptTimeout is sent again,
	// mostly to another, until patience has run out.
	attemptTimeout = 2 * time.Second
	patience       = 10 * time.Second
	retryPause     = 100 * time.Millisecond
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
	client   *clientv3.Client
	prefix   string
	name     string
	leaseTTL time.Duration
}

// DialEtcd connects, with TLS unless that is nil, and fails unless etcd answers.
func DialEtcd(ctx context.Context, address EtcdAddress, security *tls.Config) (*Cluster, error) {
	c := &Cluster{leaseTTL: defaultLeaseTTL, prefix: address.Prefix, name: "etcd://" + strings.Join(address.Endpoints, ",") + strings.TrimSuffix(address.Prefix, "/")}
	reconnect := backoff.DefaultConfig
	reconnect.BaseDelay, reconnect.MaxDelay = retryPause, time.Second
	var err error
	c.client, err = clientv3.New(clientv3.Config{
		Endpoints: address.Endpoints, TLS: security, Logger: zap.NewNop(),
		DialKeepAliveTime: patience, DialKeepAliveTimeout: attemptTimeout,
		DialOptions: []grpc.DialOption{grpc.WithConnectParams(grpc.ConnectParams{Backoff: reconnect, MinConnectTimeout: patience})},
	})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", c, err)
	}
	// The client would wait for a connection, and then blame the deadline. A bare call tells the cause.
	bare := etcdserverpb.NewKVClient(c.client.ActiveConnection())
	if _, err := persist(ctx, func(ctx context.Context) (*etcdserverpb.RangeResponse, error) {
		reply, err := bare.Range(ctx, &etcdserverpb.RangeRequest{Key: []byte(c.leaderKey())})
		return reply, rpctypes.Error(err)
	}); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", c, err), c.Close())
	}
	return c, nil
}

func (c *Cluster) String() string { return c.name }

// Close ends the connection. Any term must have ended.
func (c *Cluster) Close() error {
	if err := c.client.Close(); !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}

func (c *Cluster) leaderKey() string     { return c.prefix + "leader" }
func (c *Cluster) generationKey() string { return c.prefix + "generation" }

// persist repeats a request that is safe to repeat. A slow one gets longer each time.
func persist[T any](ctx context.Context, request func(context.Context) (T, error)) (reply T, err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for timeout := attemptTimeout; ; timeout += attemptTimeout / 2 {
		attempt, cancel := context.WithTimeout(ctx, timeout)
		reply, err = request(attempt)
		cancel()
		if refusal, ok := errors.AsType[rpctypes.EtcdError](err); err == nil || ok && refusal.Code() != codes.Unavailable && refusal.Code() != codes.Unknown {
			return reply, err
		}
		select {
		case <-time.After(retryPause):
		case <-ctx.Done():
			return reply, fmt.Errorf("%w: %w", ErrUnavailable, err)
		}
	}
}

func (c *Cluster) get(ctx context.Context, key string, options ...clientv3.OpOption) (*clientv3.GetResponse, error) {
	return persist(ctx, func(ctx context.Context) (*clientv3.GetResponse, error) { return c.client.Get(ctx, key, options...) })
}

// CheckFormat fails if this flowpact could not lead, as the state is not in its format.
func (c *Cluster) CheckFormat(ctx context.Context) error {
	found, err := (&etcd{Cluster: c}).read(ctx, only(formatKey))
	if err == nil && len(found) > 0 {
		err = checkFormat(found[0].value)
	}
	if err != nil {
		return fmt.Errorf("open %s: %w", c, err)
	}
	return nil
}

// Enrol stores the record of a controller's admin token. It is the one write that
// takes no leader.
func (c *Cluster) Enrol(ctx context.Context, controller string, record []byte) error {
	e := &etcd{Cluster: c}
	key := tokenPrefix + ControllerTokens + controller
	_, err := persist(ctx, func(ctx context.Context) (clientv3.OpResponse, error) {
		return c.client.Do(ctx, e.puts(pair{key, record})[0])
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
	// Followers poll, so a member that is slow is better passed over.
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout/2)
	defer cancel()
	reply, err := c.client.Get(ctx, c.leaderKey())
	if err != nil {
		return leader, fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	if len(reply.Kvs) > 0 {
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
			return b.restore(ctx, &etcd{Cluster: c, term: term}, replace)
		}
	}
	return fmt.Errorf("%s is %w", c, ErrInUse)
}
