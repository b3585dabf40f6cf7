package parallel_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/flowpact/flowpact/internal/support/parallel"
)

func TestEachNumberComesOnce(t *testing.T) {
	for _, n := range []int{0, 1, 7, 8, 9, 1000} {
		calls := make([]int, n)
		parallel.Each(n, 8, func() func(int) { return func(i int) { calls[i]++ } })
		assert.Equal(t, slices.Repeat([]int{1}, n), calls)
	}
}

func TestAPanicReachesTheCaller(t *testing.T) {
	defer func() { assert.Contains(t, recover(), "broken") }()
	parallel.Do(func() {}, func() { panic("broken") })
}
