// Package actions holds tests that prove the rule language's actions by packets,
// from documents, on a real switch.
package actions
