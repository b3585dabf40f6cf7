package soak

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/testing/etcdtest"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

// patience bounds every wait. Only a failure reaches it.
const patience = 2 * time.Minute

const switchCount = 2

// A size without members is that of a controller on bbolt.
type size struct{ controllers, members int }

// A rig is all that can fail. Its methods belong on the test's goroutine.
type rig struct {
	t           *testing.T
	members     []*etcdtest.Member
	controllers []*controller
	switches    []vswitch
}

// A vswitch has an ovs-vswitchd to itself, so that it can die alone.
type vswitch struct {
	*ovstest.Bridge
	lab *ovstest.Lab
}

func switchName(n int) string { return fmt.Sprint("sw", n) }

func startRig(t *testing.T, s size) *rig {
	r := &rig{t: t}
	for n := range switchCount {
		options := ovstest.BridgeOptions{DatapathID: uint64(n + 1), Description: switchName(n), Ports: append([]string{entrance}, exits...)}
		if n == tenantSwitch {
			options.Ports = append(options.Ports, sender.port, receiver.port)
		}
		lab := ovstest.Start(t)
		r.switches = append(r.switches, vswitch{lab.Bridge(switchName(n), options), lab})
	}
	if s.members > 0 {
		flags := []string{"--auto-compaction-mode", "revision", "--auto-compaction-retention", "1000"}
		r.members = etcdtest.Start(t, etcdtest.Options{Members: s.members, Flags: flags}).Members
	}
	for range s.controllers {
		r.controllers = append(r.controllers, newController(t, switchCount, r.members))
	}
	r.startControllers()
	r.leader()
	for n, sw := range r.switches {
		var targets []string
		for _, c := range r.controllers {
			targets = append(targets, "tcp:"+c.openFlow[n].address)
		}
		sw.Connect(targets...)
	}
	return r
}

func (r *rig) startControllers() {
	for _, c := range r.controllers {
		c.start()
	}
}

// eventually repeats a check until it passes, and fails the test with its last error if it never does.
func (r *rig) eventually(what string, check func() error) {
	r.t.Helper()
	for began := time.Now(); ; time.Sleep(20 * time.Millisecond) {
		for _, c := range r.controllers {
			c.tend()
		}
		if err := check(); err == nil || time.Since(began) > patience {
			require.NoError(r.t, err, "waiting for %s", what)
			return
		}
	}
}

func (r *rig) leader() (leader *controller) {
	r.eventually("a leader", func() error {
		n := slices.IndexFunc(r.controllers, (*controller).leads)
		if n < 0 {
			return errors.New("no controller leads")
		}
		leader = r.controllers[n]
		return nil
	})
	return leader
}

// awaitSync waits until every controller says that every switch holds its flows.
func (r *rig) awaitSync() {
	r.t.Helper()
	r.eventually("the switches", func() error {
		for _, c := range r.controllers {
			list, err := c.Switches(r.t.Context())
			if err != nil {
				return err
			}
			if len(list.Switches) < switchCount {
				return errors.New("one has never connected")
			}
			for _, sw := range list.Switches {
				if !sw.InSync {
					return fmt.Errorf("%s is not in sync: connected %v, %s", sw.Description, sw.Connected, sw.Reason)
				}
			}
		}
		return nil
	})
}
