package flowspace

// A Pool is work, in probes, that many searches share. It bounds both the work of
// one hard question and the work of all of them together.
type Pool struct {
	// Each question adds Share to the pool, and may spend that and up to Most of the Reserve.
	Share, Most, Reserve int
	// Least is what a question may spend even when the pool is empty.
	Least int
}

// An Answer is the outcome of a search for a packet.
type Answer uint8

// The answers.
const (
	No Answer = iota
	Yes
	Unknown // the search ran out of work
)

// Ask gives s a budget from the pool, and runs a question that uses s.
func (p *Pool) Ask(s *Search, question func() (found bool)) Answer {
	granted := max(p.Least, p.Share+min(p.Most, p.Reserve))
	s.Budget = granted
	found := question()
	p.Reserve = max(0, p.Reserve+p.Share-(granted-s.Budget))
	switch {
	case found:
		return Yes
	case s.Exhausted():
		return Unknown
	}
	return No
}
