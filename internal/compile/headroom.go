package compile

import "fmt"

// CheckHeadroom fails if p has more of something than before had, and so leaves
// less than a quarter of what a switch can hold. That is kept for an admin.
func (p *Program) CheckHeadroom(before *Program) error {
	for _, limit := range [...]struct {
		what  string
		most  int
		count func(*Program) int
	}{
		{"stages", MaxStages, func(p *Program) int { return len(p.stages) }},
		{"stages that translate or balance connections", maxTag, (*Program).taggedStages},
		{"rules with a meter", MaxMeters, func(p *Program) int { return p.metered.Len() }},
		{"named ports", MaxPorts, func(p *Program) int { return len(p.ports.ids) }},
	} {
		if n, share := limit.count(p), limit.most*3/4; n > share && n > limit.count(before) {
			return &LimitError{Message: fmt.Sprintf(
				"the chain would have %d %s, and a limited token may take it to %d of the %d that fit", n, limit.what, share, limit.most)}
		}
	}
	return nil
}

func (p *Program) taggedStages() (n int) {
	for _, s := range p.stages {
		if s.tag != 0 {
			n++
		}
	}
	return n
}
