package attach

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strings"

	"github.com/flowpact/flowpact/internal/ofconn/wire"
)

// tables are what a bridge holds outside its database, in the words of ovs-ofctl,
// which alone knows every field and action of its switch.
type tables struct {
	// Protocol is the newest version that the bridge spoke, and that these were read in.
	Protocol string   `json:"protocol"`
	Flows    []string `json:"flows"`
	// Flows10 were added by OpenFlow 1.0, and go back that way. Later versions refuse a
	// strip_vlan that matches no tag, and turn mod_vlan_vid into a push.
	Flows10   []string `json:"openflow10_flows,omitempty"`
	Groups    []string `json:"groups,omitempty"`
	Meters    []string `json:"meters,omitempty"`
	Fragments string   `json:"fragments"`
}

func (t *tables) allFlows() []string { return slices.Concat(t.Flows, t.Flows10) }

var (
	// normalFlow gives every packet to the switch's own learning switch.
	normalFlow  = regexp.MustCompile(`^(cookie=\w+, )?(reset_counts )?(priority=\d+ )?actions=NORMAL$`)
	tableOfFlow = regexp.MustCompile(`\btable=\d+`)
	usesNormal  = regexp.MustCompile(`\bNORMAL\b`)
	// beyond10 finds what OpenFlow 1.0 cannot say, which a later modification may have put in.
	beyond10 = regexp.MustCompile(`\b(goto_table|write_actions|clear_actions|write_metadata|meter|importance)\b`)
)

// ownFlows are those that an l2 does not stand in for.
func (t *tables) ownFlows() []string { return slices.DeleteFunc(t.allFlows(), normalFlow.MatchString) }

func (t *tables) onlyNormal() bool { return len(t.allFlows()) > 0 && len(t.ownFlows()) == 0 }

func (t *tables) String() string {
	return fmt.Sprintf("%s, %s and %s", count(len(t.allFlows()), "flow"), count(len(t.Groups), "group"), count(len(t.Meters), "meter"))
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

func (b *bridge) newestProtocol() string {
	if len(b.Protocols) == 0 {
		return "OpenFlow15"
	}
	return slices.Max(b.Protocols)
}

func (b *bridge) readTables(ctx context.Context) (*tables, error) {
	t := &tables{Protocol: b.newestProtocol()}
	var failure error
	read := func(protocol, command string) (lines []string) {
		if failure == nil {
			lines, failure = ofctl(ctx, nil, "-O", protocol, "--no-names", "--no-stats", command, "unix:"+b.socket())
		}
		return lines
	}
	t.Flows = read(t.Protocol, "dump-flows")
	if t.Protocol == openFlow10 {
		t.Flows, t.Flows10 = nil, t.Flows
	} else if b.settings().speaks(openFlow10) {
		b.setAside(ctx, t)
	}
	t.Groups = read(t.Protocol, "dump-groups")
	if t.Protocol >= openFlow13 {
		for _, meter := range strings.Split(strings.Join(read(t.Protocol, "dump-meters"), " "), "meter=")[1:] {
			t.Meters = append(t.Meters, "meter="+strings.TrimSpace(meter))
		}
	}
	t.Fragments = strings.Join(read(t.Protocol, "get-frags"), "")
	return t, failure
}

// from10 is how the switch marks a flow that OpenFlow 1.0 has added, for which it implies this flag.
const from10 = "reset_counts "

// setAside moves those flows to Flows10, as that version shows them.
func (b *bridge) setAside(ctx context.Context, t *tables) {
	byMatch, seen := map[string]string{}, map[string]bool{}
	for _, flow := range t.Flows {
		match, _, _ := strings.Cut(flow, "actions=")
		table := cmp.Or(tableOfFlow.FindString(match), "table=0")
		if seen[table] || !strings.Contains(flow, from10) {
			continue
		}
		seen[table] = true
		// Some newer flows make their table unreadable in 1.0. It then keeps the newer words, which check tries.
		flows10, _ := ofctl(ctx, nil, "-O", openFlow10, "--no-names", "--no-stats", "dump-flows", "unix:"+b.socket(), table)
		for _, flow10 := range flows10 {
			match, _, _ := strings.Cut(flow10, "actions=")
			byMatch[match] = flow10
		}
	}
	t.Flows = slices.DeleteFunc(t.Flows, func(flow string) bool {
		match, _, _ := strings.Cut(flow, "actions=")
		before, after, marked := strings.Cut(match, from10)
		flow10, found := byMatch[before+after]
		if !marked || !found || beyond10.MatchString(flow) {
			return false
		}
		t.Flows10 = append(t.Flows10, flow10)
		return true
	})
}

// check finds flows that ovs-ofctl prints but does not read.
func (t *tables) check(ctx context.Context) error {
	_, err := ofctl(ctx, t.Flows, "-O", t.Protocol, "parse-flows", "-")
	if err == nil {
		_, err = ofctl(ctx, t.Flows10, "-O", openFlow10, "parse-flows", "-")
	}
	return err
}

func (b *bridge) clearGroupsAndMeters(ctx context.Context) error {
	_, err := ofctl(ctx, nil, "-O", openFlow13, "del-groups", "unix:"+b.socket())
	if err == nil {
		_, err = ofctl(ctx, nil, "-O", openFlow13, "del-meters", "unix:"+b.socket())
	}
	return err
}

// writeTables needs a bridge with no group and no meter.
func (b *bridge) writeTables(ctx context.Context, t *tables) (failure error) {
	write := func(protocol string, input []string, command, argument string) {
		if failure == nil {
			_, failure = ofctl(ctx, input, "-O", protocol, command, "unix:"+b.socket(), argument)
		}
	}
	for _, meter := range t.Meters {
		write(t.Protocol, nil, "add-meter", meter)
	}
	if len(t.Groups) > 0 {
		write(t.Protocol, t.Groups, "add-groups", "-")
	}
	if failure == nil {
		_, failure = ofctl(ctx, t.Flows, "-O", max(t.Protocol, openFlow13), "--bundle", "replace-flows", "unix:"+b.socket(), "-")
	}
	if len(t.Flows10) > 0 {
		write(openFlow10, t.Flows10, "add-flows", "-")
	}
	write(openFlow13, nil, "set-frags", t.Fragments)
	return failure
}

// describe asks the running switch, as the version in the database is whatever a script put there.
func (b *bridge) describe(ctx context.Context) (description wire.Description, err error) {
	lines, err := ofctl(ctx, nil, "-O", b.newestProtocol(), "dump-desc", "unix:"+b.socket())
	if err != nil {
		return description, fmt.Errorf("%s does not answer; is ovs-vswitchd running?\n%w", b.Name, err)
	}
	for _, line := range lines {
		switch name, value, _ := strings.Cut(line, ": "); name {
		case "Hardware":
			description.Hardware = value
		case "Software":
			description.Software = value
		}
	}
	return description, nil
}

var replyHeader = regexp.MustCompile(`^(OFP|NX)ST_\w+ reply`)

// ofctl runs ovs-ofctl, and returns the lines that it prints, without headers.
func ofctl(ctx context.Context, input []string, args ...string) (lines []string, err error) {
	ctx, cancel := context.WithTimeout(ctx, switchTimeout)
	defer cancel()
	var complaint bytes.Buffer
	command := exec.CommandContext(ctx, "ovs-ofctl", append([]string{"-vsyslog:off"}, args...)...)
	command.Stdin, command.Stderr = strings.NewReader(strings.Join(input, "\n")), &complaint
	output, err := command.Output()
	if err != nil {
		return nil, fmt.Errorf("ovs-ofctl %s: %s", strings.Join(args, " "), cmp.Or(strings.TrimSpace(complaint.String()), err.Error()))
	}
	for line := range strings.Lines(string(output)) {
		if line = strings.TrimSpace(line); line != "" && !replyHeader.MatchString(line) {
			lines = append(lines, line)
		}
	}
	return lines, nil
}
