package policy

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/flowpact/flowpact/internal/compile"
	"github.com/flowpact/flowpact/module"
)

// Learn returns a module's learnt rule as the compiler takes it, unless the chain cannot have it.
func (c *Chain) Learn(b *compile.Binding, txn string, rule module.Learnt) (compile.Learnt, error) {
	idle, idleErr := seconds(rule.Idle)
	hard, hardErr := seconds(rule.Life)
	learnt := compile.Learnt{Refines: rule.Refines, Match: string(rule.Match), Actions: string(rule.Actions), Idle: idle, Hard: hard}
	if rule.IsMemo() {
		learnt.Match = rule.Key
	} else if rule.Refines == "" {
		return learnt, fmt.Errorf("learn %s: it has a match or actions, and refines no rule", rule.Key)
	}
	_, err := c.Program.Learnt(b, txn, learnt)
	if err := errors.Join(idleErr, hardErr, err); err != nil {
		return learnt, fmt.Errorf("learn %s: %w", rule.Key, err)
	}
	return learnt, nil
}

// seconds rounds up, as zero would mean never.
func seconds(timeout time.Duration) (uint16, error) {
	if timeout < 0 || timeout > math.MaxUint16*time.Second {
		return 0, fmt.Errorf("timeout %v is not within 0 to %d seconds", timeout, math.MaxUint16)
	}
	return uint16((timeout + time.Second - 1) / time.Second), nil
}
