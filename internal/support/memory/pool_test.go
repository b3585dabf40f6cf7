package memory

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestRequestsShareAPool(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := NewPool(DefaultPool)
		admit := func(body int) *Meter {
			m, err := pool.Admit(t.Context(), pool.Usual(body))
			require.NoError(t, err)
			m.Allow(body)
			return m
		}
		largest := admit(pool.MaxBody())
		require.NoError(t, largest.Take(DefaultPool))
		require.Equal(t, &ExceededError{DefaultPool}, largest.Take(1))

		began := time.Now()
		first, second, urgent := admit(100), admit(100), admit(100)
		require.NoError(t, first.Take(200<<20))
		require.ErrorIs(t, second.Take(200<<20), ErrBusy)
		require.NoError(t, urgent.Take(trifle))
		require.Zero(t, time.Since(began), "a small request never waits")
		first.Close()

		_, err := pool.Admit(t.Context(), step)
		require.ErrorIs(t, err, ErrBusy)
		require.Equal(t, time.Minute, time.Since(began))
		gone, cancel := context.WithCancel(t.Context())
		cancel()
		_, err = pool.Admit(gone, step)
		require.ErrorIs(t, err, context.Canceled)

		time.AfterFunc(time.Second, largest.Close)
		waiter := admit(step)
		require.Equal(t, &ExceededError{256 << 20}, waiter.Take(256<<20+1))
		waiter.Close()
		require.Zero(t, pool.used)
	})
}
