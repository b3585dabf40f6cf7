package ofconn

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/flowpact/flowpact/internal/ofconn/wire"
)

// A Term is a time in which this controller runs the switches.
type Term struct {
	Handler Handler
	// Generation is what the master role is claimed with. It must be greater than that
	// of every earlier term of any controller. Zero claims no role.
	Generation uint64
	// Confirm, if set, fails unless the term still holds. It is asked before each
	// claim, as a switch that restarts forgets the generations that it has seen.
	Confirm func(context.Context) error
}

// A reign is a term that is running.
type reign struct {
	Term
	life     context.Context
	switches sync.WaitGroup
}

// Lead gives every switch, now and later, to a term's handler. When ctx ends it
// disconnects them, and returns after the handler's last call. Calls must not overlap.
func (s *Server) Lead(ctx context.Context, term Term) {
	r := &reign{Term: term, life: ctx}
	s.setReign(r)
	<-ctx.Done()
	s.setReign(nil)
	r.switches.Wait()
}

func (s *Server) setReign(r *reign) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.reign = r; s.reignChanged != nil {
		close(s.reignChanged)
		s.reignChanged = nil
	}
}

// joinReign counts the caller among the switches of the running term. If there is
// none, it returns a channel that is closed when there may be.
func (s *Server) joinReign() (*reign, <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.reign != nil {
		s.reign.switches.Add(1)
		return s.reign, nil
	}
	if s.reignChanged == nil {
		s.reignChanged = make(chan struct{})
	}
	return nil, s.reignChanged
}

// awaitReign keeps a switch on standby until there is a term. To turn it away
// would make a failover wait for its backoff, which is up to eight seconds.
func (s *Server) awaitReign(sw *Switch) (*reign, error) {
	for {
		r, changed := s.joinReign()
		if r != nil {
			return r, nil
		}
		if err := sw.standBy(); err != nil {
			return nil, err
		}
		select {
		case <-changed:
		case <-sw.Done():
			return nil, sw.Err()
		}
	}
}

func (s *Switch) askRole(ctx context.Context, asked wire.RoleRequest) (reply wire.RoleReply, err error) {
	err = request(ctx, s.conn, func(r wire.RoleReply) { reply = r }, asked)
	return reply, err
}

// standBy makes the connection a slave, to which the switch sends no packets.
func (s *Switch) standBy() error {
	for {
		now, err := s.askRole(s.conn.life, wire.RoleRequest{})
		if err == nil {
			_, err = s.askRole(s.conn.life, wire.RoleRequest{Role: wire.RoleSlave, Generation: now.Generation})
		}
		if !errors.Is(err, wire.ErrStale) { // Another has just become master.
			s.standing = true
			return err
		}
	}
}

// claim takes the role that a term asks for.
func (s *Switch) claim(term Term) error {
	if term.Confirm != nil {
		if err := term.Confirm(s.conn.life); err != nil {
			return fmt.Errorf("confirm that this controller leads: %w", err)
		}
	}
	asked := wire.RoleRequest{Role: wire.RoleMaster, Generation: term.Generation}
	if s.master = term.Generation != 0; !s.master {
		if asked.Role = wire.RoleEqual; !s.standing {
			return nil
		}
	}
	if _, err := s.askRole(s.conn.life, asked); err != nil {
		return fmt.Errorf("claim the switch with generation %d: %w", term.Generation, err)
	}
	return nil
}

// checkRole comes before what the switch would do even for a slave.
func (s *Switch) checkRole(ctx context.Context) error {
	if !s.master {
		return nil
	}
	now, err := s.askRole(ctx, wire.RoleRequest{})
	if err == nil && now.Role != wire.RoleMaster {
		s.conn.close(errDeposed)
		return s.Err()
	}
	return err
}
