// Package scale holds the tests and benchmarks that run the engine and the
// compiler together on large inputs. docs/performance.md gives their figures.
package scale
