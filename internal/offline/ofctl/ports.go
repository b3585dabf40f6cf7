package ofctl

import (
	"regexp"
	"strings"
)

var (
	portMention = regexp.MustCompile(`(?:in_port=|output[:=]|out_port=)"?([A-Za-z][\w.-]*)`)
	// interfaceName matches a word that cannot be an action's name: it has a dash or a dot, or
	// ends in a number.
	interfaceName = regexp.MustCompile(`^[A-Za-z](?:[\w.-]*[.-][\w.-]+|[A-Za-z\d]*\d[a-f\d]*)$`)
)

// NotePorts remembers the names that a flow gives to ports. Call it for all flows before [Parser.Parse].
func (p *Parser) NotePorts(flow string) {
	if hasStatistics(flow) {
		return // A switch writes "output:" before each name.
	}
	for _, m := range portMention.FindAllStringSubmatch(flow, -1) {
		p.portNames[m[1]] = true
	}
}

// isPort reports whether a bare word among the actions is a port to output to. ovs-ofctl takes
// any unknown word for a port, but unless the word looks like one it may be a misspelt or a
// newer action.
func (p *Parser) isPort(word string) bool {
	return kindOfPort(canonicalPort(word)) != NamedPort || strings.HasPrefix(word, `"`) || p.portNames[word] || interfaceName.MatchString(word)
}

func hasStatistics(flow string) bool {
	return strings.Contains(flow, "n_packets=") || strings.Contains(flow, "duration=")
}
