package build

import (
	"regexp"

	"github.com/flowpact/flowpact/internal/lang"
)

// ofctlHabits are what someone who knows ovs-ofctl writes in each part of a
// rule, and what the same looks like here.
var ofctlHabits = map[string]struct {
	pattern *regexp.Regexp
	example string
}{
	"match": {
		regexp.MustCompile(`\b(in_port|(dl|nw|tp|ip|ipv6|tcp|udp|eth)_(src|dst|type|proto))=[^=]`),
		`inport == "p1" && ip4.dst == 10.0.0.1 && tcp.dst == 80`,
	},
	"actions": {
		regexp.MustCompile(`\b(output|set_field|load|goto_table|resubmit|mod_[a-z_]+):`),
		`ip4.dst = 10.0.0.1; outport = "p1"; output;`,
	},
}

// Describe returns the message of a mistake in text, the match or the actions that has it.
func Describe(mistake *lang.Error, text string) string {
	if habit, ok := ofctlHabits[mistake.Part]; ok && habit.pattern.MatchString(text) {
		return "this is the syntax of ovs-ofctl; flowpact takes OVN's, as in: " + habit.example
	}
	return mistake.Message
}
