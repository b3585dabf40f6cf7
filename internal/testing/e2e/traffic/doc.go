// Package traffic tests, with real hosts, what the kernel's datapath does
// otherwise than the userspace one. Every test runs on both.
package traffic
