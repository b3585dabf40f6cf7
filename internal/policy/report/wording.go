package report

import (
	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/conflict"
)

// Findings words some findings of one chain.
func Findings(list []conflict.Finding) []client.Finding { return findings(list) }

// Rule words a rule.
func Rule(ref conflict.Ref) client.Rule { return rule(ref) }

// Table words the table of a stage, without its counts.
func Table(number uint8, stage int) client.Table {
	table := client.Table{Number: number, Stage: max(stage, 0)}
	table.Pipeline, table.LogicalTable = pipelineOf(stage)
	return table
}
