package fair

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestGreedySendersLeaveAShareForTheOthers(t *testing.T) {
	for greedy, share := range map[int]int{1: 600, 2: 400, 5: 200, 59: 20} {
		pool, got := NewPool[int](600), make([]int, greedy)
		for i := range 1200 * greedy {
			if pool.Take(i%greedy, 1) {
				got[i%greedy]++
			}
		}
		for _, n := range got {
			require.InDelta(t, share, n, 1, greedy)
		}
		require.True(t, pool.Take(-1, share/2-1), greedy)
	}
}

func TestARateStartsAgainEachSecond(t *testing.T) {
	rate, now, allowed := NewRate[string](10), time.Now(), 0
	for range 300 {
		if rate.Allow("flood", now) {
			allowed++
		}
		now = now.Add(10 * time.Millisecond)
	}
	require.Equal(t, 30, allowed)
}

func TestSendersTakeTurnsInAQueue(t *testing.T) {
	q := NewQueue[string, int](4)
	for range 2 { // All room comes back.
		for i := range 9 {
			require.Equal(t, i < 4, q.Push("flood", i))
		}
		require.True(t, q.Push("quiet", 100))
		var order []int
		for item, ok := q.Pop(); ok; item, ok = q.Pop() {
			order = append(order, item)
		}
		require.Equal(t, []int{0, 100, 1, 2, 3}, order)
	}
}
