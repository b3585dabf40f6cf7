package lang

// Fork returns a parser of rules of the chain with the same sets and groups, for another goroutine.
func (p *Parser) Fork() *Parser {
	return &Parser{library: p.library, Names: Names{}, actions: map[actionsKey]*Actions{}}
}
