package store

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
)

const (
	// slow is the wait for an answer after which other requests go to another member.
	slow = 400 * time.Millisecond
	// A request that has no answer within attemptTimeout is sent again, until patience has run out.
	attemptTimeout = 2 * time.Second
	patience       = 10 * time.Second
	retryPause     = 100 * time.Millisecond
)

// members has a client for each member of an etcd, and stays with one while it
// answers. A client of all would take them in turn, and so wait again and again
// for one whose host has died with the leader's.
type members struct {
	clients []*clientv3.Client
	current atomic.Int64
}

func dialMembers(endpoints []string, security *tls.Config) (*members, error) {
	reconnect := backoff.DefaultConfig
	reconnect.BaseDelay, reconnect.MaxDelay = retryPause, time.Second
	m := &members{}
	for _, endpoint := range endpoints {
		client, err := clientv3.New(clientv3.Config{
			Endpoints: []string{endpoint}, TLS: security, Logger: zap.NewNop(),
			DialKeepAliveTime: patience, DialKeepAliveTimeout: attemptTimeout,
			DialOptions: []grpc.DialOption{grpc.WithConnectParams(grpc.ConnectParams{Backoff: reconnect, MinConnectTimeout: patience})},
		})
		if err != nil {
			return nil, errors.Join(err, m.close())
		}
		m.clients = append(m.clients, client)
	}
	return m, nil
}

func (m *members) close() (errs error) {
	for _, client := range m.clients {
		if err := client.Close(); !errors.Is(err, context.Canceled) {
			errs = errors.Join(errs, err)
		}
	}
	return errs
}

// pick returns the current member, or the next that is connected, and a function that moves on from it.
func (m *members) pick() (client *clientv3.Client, moveOn func()) {
	current, n := m.current.Load(), int64(len(m.clients))
	chosen := current
	for i := current; i < current+n; i++ {
		conn := m.clients[i%n].ActiveConnection()
		if conn.GetState() == connectivity.Ready {
			chosen = i
			break
		}
		conn.Connect()
	}
	return m.clients[chosen%n], func() { m.current.CompareAndSwap(current, chosen+1) }
}

// A request is one call of a member.
type request[T any] func(context.Context, *clientv3.Client) (T, error)

// attempt makes a request once.
func attempt[T any](ctx context.Context, m *members, timeout time.Duration, call request[T]) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	client, moveOn := m.pick()
	defer time.AfterFunc(slow, moveOn).Stop()
	reply, err := call(ctx, client)
	if err != nil && !isRefusal(err) {
		moveOn()
		err = fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	return reply, err
}

// isRefusal reports whether an error is etcd's last word on a request.
func isRefusal(err error) bool {
	refusal, ok := errors.AsType[rpctypes.EtcdError](err)
	return ok && refusal.Code() != codes.Unavailable && refusal.Code() != codes.Unknown
}

// persist repeats a request that is safe to repeat. A slow one gets longer each time.
func persist[T any](ctx context.Context, m *members, call request[T]) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for timeout := attemptTimeout; ; timeout += attemptTimeout / 2 {
		reply, err := attempt(ctx, m, timeout, call)
		if !errors.Is(err, ErrUnavailable) {
			return reply, err
		}
		select {
		case <-time.After(retryPause):
		case <-ctx.Done():
			return reply, err
		}
	}
}
