package paste

import (
	"regexp"
	"slices"
	"strings"

	"github.com/google/shlex"
)

var (
	// ofctlCall also finds wrappers and variables, such as dpctl and $OFCTL.
	ofctlCall = regexp.MustCompile(`(?i)(?:ofctl|appctl|dpctl)\S*\s+(?:\S+\s+){0,8}?(?:bridge/)?(?:dump|add|mod|del|replace)-flows?\b`)
	// remoteHost finds the machine in a prompt.
	remoteHost = regexp.MustCompile(`@([\w.-]+)`)
	// redirection matches a word that the shell takes for itself.
	redirection = regexp.MustCompile(`^(?:\d?[<>]|\||&|;)`)
)

// isCommand reports whether the line runs a command on a switch's flows.
func isCommand(line string) bool {
	return strings.Contains(line, "-flow") && ofctlCall.MatchString(line)
}

// A call is one run of ovs-ofctl or ovs-appctl.
type call struct {
	verb, bridge, argument string
	strict                 bool
}

var verbs = []string{"dump-flows", "bridge/dump-flows", "add-flow", "add-flows", "replace-flows", "mod-flows", "del-flows"}

// readCommand takes in a command line, with the lines that continue it.
func (r *reader) readCommand(line string, number int) {
	start := ofctlCall.FindStringIndex(line)[0]
	prompt, command := line[:start], line[start:]
	// A leading "#" is root's prompt in a transcript, and a comment in a script.
	if strings.HasPrefix(prompt, "#") && r.script && !strings.Contains(command, "dump-flows") {
		return
	}
	host := ""
	if m := remoteHost.FindStringSubmatch(prompt); m != nil {
		host = m[1]
	}
	for _, c := range calls(r.words(command)) {
		r.run(c, host, number)
		if piped := unquote(prompt); piped != prompt && c.verb == "add-flows" {
			r.current.Entries = append(r.current.Entries, Entry{Line: number, Text: piped})
		}
	}
}

// words splits a command as a shell would, reading on while it is unfinished.
func (r *reader) words(command string) []string {
	first, whole := r.next, command
	for r.next-first < maxWraps {
		start, continued := strings.CutSuffix(strings.TrimRight(whole, " \t"), `\`)
		if !continued {
			if words, err := shlex.Split(whole); err == nil {
				return words
			}
			start = whole + " "
		}
		if r.next == len(r.lines) || isCommand(r.lines[r.next]) {
			break
		}
		whole = start + strings.TrimPrefix(r.lines[r.next], "> ")
		r.next++
	}
	// The quote never closes, as happens when a whole command is quoted for ssh.
	r.next = first
	return strings.Fields(strings.NewReplacer(`"`, "", "'", "", `\`, "").Replace(command))
}

// calls finds each verb among the words, with its options and arguments.
func calls(words []string) (found []call) {
	for len(words) > 0 {
		end := slices.IndexFunc(words, func(w string) bool { return redirection.MatchString(w) || strings.HasSuffix(w, ";") })
		if end < 0 {
			end = len(words) - 1
		}
		if c, ok := parseCall(words[:end+1]); ok {
			found = append(found, c)
		}
		words = words[end+1:]
	}
	return found
}

func parseCall(words []string) (c call, ok bool) {
	var arguments []string
	for i := 0; i < len(words); i++ {
		switch word := strings.TrimSuffix(words[i], ";"); {
		case word == "--strict":
			c.strict = true
		case word == "-O" || word == "-F" || word == "-t" || word == "--protocols":
			i++
		case strings.HasPrefix(word, "-") || redirection.MatchString(words[i]):
		case c.verb != "":
			arguments = append(arguments, word)
		case slices.Contains(verbs, word):
			c.verb = word
		}
	}
	// Mininet's dpctl names no bridge.
	if len(arguments) > 0 && !strings.Contains(arguments[0], "=") {
		c.bridge, arguments = arguments[0], arguments[1:]
	}
	c.argument = strings.Join(arguments, " ")
	return c, c.verb != ""
}

func (r *reader) run(c call, host string, line int) {
	name := host + " " + c.bridge
	entry := Entry{Line: line, Text: c.argument, Strict: c.strict}
	switch c.verb {
	case "dump-flows", "bridge/dump-flows":
		r.begin(c.bridge)
		return
	case "replace-flows":
		delete(r.typed, name)
		fallthrough
	case "add-flows":
		r.current = r.typedInto(name, c.bridge)
		return
	case "mod-flows":
		entry.Verb = Modify
	case "del-flows":
		if c.argument == "" {
			delete(r.typed, name)
			return
		}
		entry.Verb = Delete
	}
	if entry.Verb == Delete || strings.ContainsAny(entry.Text, "=$") {
		s := r.typedInto(name, c.bridge)
		s.Entries = append(s.Entries, entry)
	}
}

// typedInto returns the switch that the commands for one bridge build.
func (r *reader) typedInto(name, bridge string) *Switch {
	if r.typed[name] == nil {
		r.typed[name] = r.add(bridge)
	}
	return r.typed[name]
}

// isScript reports whether the text is a shell script, in which a leading "#" starts a comment
// and is not root's prompt.
func isScript(lines []string) bool {
	return slices.ContainsFunc(lines, func(line string) bool {
		return strings.HasPrefix(line, "#!") || isCommand(line) && !strings.HasPrefix(strings.TrimSpace(line), "#")
	})
}
