package wording

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/flowpact/flowpact/internal/conflict/ruleset"
	"github.com/flowpact/flowpact/internal/lang"
)

// Advice is a way out of a finding.
type Advice struct {
	Text string
	// Edit is the same as a change that the engine can try. It is zero if the text leaves the change to the reader.
	Edit Edit
}

// An Edit is a change to one key of a transaction, or of one of its rules. Its zero fields change nothing.
type Edit struct {
	Txn      string
	Priority int
	After    string
	Keep     bool
	// Fallback and Override are the ids of the rules that get that key.
	Fallback, Override string
}

func plain(texts ...string) []Advice {
	advice := make([]Advice, len(texts))
	for i, text := range texts {
		advice[i].Text = text
	}
	return advice
}

func runBefore(txn, other *ruleset.Header) Advice {
	return Advice{fmt.Sprintf("give %s a priority above %d, so that it runs before %s", txn.Name, other.Priority, other.Name), Edit{Txn: txn.Name, Priority: other.Priority + 1}}
}

func runAfter(txn, other *ruleset.Header) Advice {
	return Advice{fmt.Sprintf("give %s a priority below %d, so that it runs after %s", txn.Name, other.Priority, other.Name), Edit{Txn: txn.Name, Priority: other.Priority - 1}}
}

func expectEdits(txn, other *ruleset.Header) Advice {
	return Advice{fmt.Sprintf(`add "after: [%s]" to %s if it is meant to see the packets as edited`, other.Name, txn.Name), Edit{Txn: txn.Name, After: other.Name}}
}

// isRaw reports whether the operator wrote the rule itself, and so can add a key to it.
func isRaw(r ruleset.Ref) bool { return r.Txn.Module == "flows" }

// Advice returns ways out. Nothing that it offers for a drop lets a packet through, but for a copy that is meant.
func (w Conflict) Advice() (ways []Advice) {
	if len(w.By) == 0 {
		return nil
	}
	rule, other := w.Rule, w.By[0]
	offer := func(applies bool, advice ...Advice) {
		if applies {
			ways = append(ways, advice...)
		}
	}
	isDrop := rule.Rule.Actions.End == lang.Drop
	// To a filter, a pass is as much part of the policy as a drop.
	mayExpect := !isDrop && !rule.Rule.Actions.IsPass() && !rule.Txn.Expects(other.Txn.Name)
	first := runBefore(rule.Txn, slices.MaxFunc(w.By, func(a, b ruleset.Ref) int { return a.Txn.Priority - b.Txn.Priority }).Txn)
	override := func(meaning string) Advice {
		return Advice{fmt.Sprintf(`add "override: true" to %s if it is meant to %s`, other, meaning), Edit{Txn: other.Txn.Name, Override: other.Rule.ID}}
	}
	switch w.Cause {
	case Contradicts:
		return plain("remove one of the two, or narrow its match")
	case Hidden:
		return plain(fmt.Sprintf("put %s ahead of %s, or remove it", rule, listRefs(w.By)))
	case Crosses, Ties:
		return plain("give one of the two a higher priority, to say which is meant to win")
	case Promoted:
		offer(true, Advice{fmt.Sprintf(`set "shadowed: keep" on %s if the priorities are meant as written`, rule.Txn.Name), Edit{Txn: rule.Txn.Name, Keep: true}})
	case DivertedAway, Led:
		offer(mayExpect, expectEdits(rule.Txn, other.Txn))
		offer(true, first)
	case RewrittenAway, LostAll, LostSome, Unguarded:
		offer(true, first)
	case Escaped:
		offer(true, runBefore(rule.Txn, cmp.Or(w.First, other.Txn)))
	case Copied:
		offer(true, first)
		offer(isRaw(other), override("see dropped packets too"))
	case AllTaken, SomeTaken:
		offer(!isDrop && isRaw(rule), Advice{
			fmt.Sprintf(`add "fallback: true" to %s so that it takes only what %s leaves`, rule, other.Txn.Name), Edit{Txn: rule.Txn.Name, Fallback: rule.Rule.ID},
		})
		offer(!isDrop && len(w.By) == 1 && isRaw(other), override("win"))
		offer(true, first, Advice{Text: "narrow one of the matches"})
	case LedByRegister:
		offer(true, Advice{Text: "use another register in one of the two"})
		offer(mayExpect, expectEdits(rule.Txn, other.Txn))
	case Bypass:
		return plain(fmt.Sprintf("also drop what %s takes from this source, if it is not meant to get through", other))
	}
	return ways
}
