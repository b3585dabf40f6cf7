// Package offline judges the flows of other programs, with no switch and no
// controller. The package itself judges dumps of Open vSwitch bridges. Below it,
// paste finds the flows in a file, ofctl reads each one, and ovn judges OVN's
// logical flows.
//
// No error rests on a guess. To prove that a flow is never hit, the checker
// decides every doubt in the flow's favour. To find a witness, it decides every
// doubt against the packet.
package offline

import (
	"errors"
	"fmt"
	"strings"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/offline/paste"
)

// Limits on the input.
const (
	MaxFlows = 1_000_000
	// MaxTables bounds the tables of one switch. Only tables with names can exceed it.
	MaxTables = 1024
)

// Errors for a file that cannot be judged.
var (
	ErrNoFlows      = errors.New(`no flows found: expected the output of "ovs-ofctl dump-flows", or lines with "actions="`)
	ErrTooManyFlows = fmt.Errorf("more than %d flows", MaxFlows)
)

// Check judges each switch in a dump. It returns an error if the dump has no flow
// or exceeds a limit. A flow that cannot be read gets a finding instead.
func Check(file string, data []byte) (*client.Report, error) { return check(file, data, defaultBudget) }

func check(file string, data []byte, work budget) (*client.Report, error) {
	report, switches := new(client.Report), paste.Read(data)
	for _, s := range switches {
		for _, e := range s.Entries {
			if e.Verb != paste.Delete {
				report.Rules++
			}
		}
	}
	switch {
	case report.Rules == 0:
		return nil, ErrNoFlows
	case report.Rules > MaxFlows:
		return nil, ErrTooManyFlows
	}
	for _, s := range switches {
		if err := judgeSwitch(file, s, &work, report); err != nil {
			return nil, err
		}
	}
	Conclude(report)
	return report, nil
}

// notJudged ends the finding on a flow that has an unknown part.
const notJudged = ": this flow is not judged"

// NothingRead reports whether every flow of a file has an unknown part, so that
// accepting the file would mean nothing. It returns the first such part and its line.
func NothingRead(report *client.Report) (line int, unknown string, ok bool) {
	if report.Unread < report.Rules || !report.Accepted {
		return 0, "", false
	}
	first := report.Findings[0]
	return first.Sources[0].Line, strings.TrimSuffix(first.Message, notJudged), true
}
