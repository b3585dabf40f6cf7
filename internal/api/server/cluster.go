package server

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"net"
	"os"
	"strconv"
	"time"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/api/access"
	"github.com/flowpact/flowpact/internal/ofconn"
	"github.com/flowpact/flowpact/internal/store"
)

// pollPause is the time between a follower's looks at who leads. A watch would
// go silent with the member of etcd that it is on.
const pollPause = 100 * time.Millisecond

// outage is how many failures in a row are more than one member's, or an election in etcd.
const outage = 3

// join connects to etcd, and makes this controller's admin token good on all.
func (s *Server) join(ctx context.Context) (err error) {
	if s.self.Address = s.config.Advertise; s.self.Address == "" {
		bound := s.APIAddr()
		host := bound.Addr().String()
		if bound.Addr().IsUnspecified() {
			if host, err = os.Hostname(); err != nil {
				return err
			}
		}
		s.self.Address = net.JoinHostPort(host, strconv.Itoa(int(bound.Port())))
	}
	if s.apiTLS != nil {
		s.self.Certificate = fingerprint(s.apiTLS.Certificates[0].Certificate[0])
	}
	if s.cluster, err = s.config.Etcd.Dial(ctx); err != nil {
		return err
	}
	if err = s.cluster.Verify(ctx); err == nil {
		token := client.Token{Name: store.ControllerTokens + s.self.Address, Role: client.TokenAdmin}
		err = s.cluster.Enrol(ctx, s.self.Address, access.Record(token, s.token))
	}
	if err != nil {
		return errors.Join(err, s.cluster.Close())
	}
	return nil
}

func fingerprint(certificate []byte) string {
	sum := sha256.Sum256(certificate)
	return hex.EncodeToString(sum[:])
}

// contend follows the leader, and leads when there is none, until ctx ends. It
// fails only if this controller is elected and cannot use the state.
func (s *Server) contend(ctx context.Context) error {
	defer s.front.follow(store.Leader{})
	for failures := 0; ; {
		err := s.contendOnce(ctx)
		switch {
		case ctx.Err() != nil:
			return nil
		case err != nil && !errors.Is(err, store.ErrUnavailable) && !errors.Is(err, store.ErrUncertain):
			return err
		case err != nil:
			if failures++; failures == outage {
				s.config.Log.Warn("etcd is unavailable", "reason", err)
			}
		default:
			if failures >= outage {
				s.config.Log.Info("etcd is available again")
			}
			failures = 0
		}
		select {
		case <-time.After(pollPause):
		case <-ctx.Done():
		}
	}
}

func (s *Server) contendOnce(ctx context.Context) error {
	leader, err := s.cluster.Leader(ctx)
	if err != nil {
		return err
	}
	if leader.Address == s.self.Address && leader.Term != 0 {
		s.front.follow(store.Leader{}) // It is this controller's own last term, which has to run out.
		return nil
	}
	if s.front.follow(leader) && leader.Address != "" {
		s.config.Log.Info("following", "leader", leader.Address)
	}
	if leader.Term != 0 {
		return nil
	}
	term, err := s.cluster.Campaign(ctx, s.self)
	if term == nil {
		return err
	}
	defer term.Resign()
	return s.lead(ctx, term)
}

// lead runs the switches and answers requests until the term or ctx ends.
func (s *Server) lead(ctx context.Context, term *store.Term) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(term.Context(), cancel)()
	db, err := term.Open(ctx)
	if err != nil {
		return err
	}
	c, err := s.openState(ctx, db, term)
	if err != nil {
		return err
	}
	s.config.Log.Info("leading", "generation", term.Generation(), "revision", c.writer.Policy().Revision)
	s.front.core.Store(c)
	s.switches.Lead(ctx, ofconn.Term{Handler: c.writer.Fleet(), Generation: term.Generation(), Confirm: term.Confirm})
	s.front.core.Store(nil)
	if cause := context.Cause(term.Context()); cause != nil {
		s.config.Log.Warn("no longer leading", "reason", cause)
	}
	return c.close()
}
