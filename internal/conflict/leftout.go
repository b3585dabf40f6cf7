package conflict

import "iter"

// LeftOut yields the rules that have no flows of their own, each with the reason:
// [Shared], [Merged] or [Dormant].
func (c *Chain) LeftOut() iter.Seq2[*Entry, Resolution] {
	return func(yield func(*Entry, Resolution) bool) {
		for _, txn := range c.txns {
			for _, rec := range txn.records {
				if !rec.installed() && !yield(rec.Entry, rec.whyLeftOut()) {
					return
				}
			}
		}
	}
}

// whyLeftOut follows the cases of [Chain.standIns].
func (rec *record) whyLeftOut() Resolution {
	switch {
	case rec.feeders != nil:
		return Merged
	case rec.stage.leansOn != nil, rec.stage.row == redundant && !rec.stage.live(), rec.chain.facts()&fates == servedEarlier:
		return Shared
	}
	return Dormant
}
