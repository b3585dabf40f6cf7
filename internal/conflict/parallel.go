package conflict

import (
	"github.com/flowpact/flowpact/internal/support/halt"
	"github.com/flowpact/flowpact/internal/support/parallel"
)

// inParallel calls do for each number below n, with a walker of its own, on all
// processors if n is large. The calls must not depend on each other, and then the
// result does not depend on how they are scheduled.
func inParallel(signal halt.Signal, n int, do func(w *walker, i int)) {
	// A rule among few may have a long path through the chain.
	parallel.Each(n, min(max(n/64, 4), 256), func() func(int) {
		w := new(walker)
		w.Halt = signal
		return func(i int) {
			signal.Check()
			do(w, i)
		}
	})
}

// decideAll answers n independent questions. Nearly all are easy, and are done in
// parallel on a small budget; the others are then asked again in order, so that
// they share the pool in the same way in every run. settle gets each answer in order.
func decideAll[T any](a *admission, n int, ask func(w *walker, i int) T, settle func(i int, answer T, decided bool)) {
	answers, easy := make([]T, n), make([]bool, n)
	inParallel(a.Halt, n, func(w *walker, i int) {
		w.Budget = leastWork
		answers[i] = ask(w, i)
		easy[i] = !w.Exhausted()
	})
	for i := range n {
		a.Halt.Check()
		decided := easy[i] || a.pool > leastWork && a.decide(func() { answers[i] = ask(&a.walker, i) })
		settle(i, answers[i], decided)
	}
}
