package ofctl

import (
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	fs "github.com/flowpact/flowpact/internal/flowspace"
	"github.com/flowpact/flowpact/internal/lang"
)

// untrack clears the connection's fields, as ct_clear does, and as every ct does to the packet
// that goes on to the next action.
func (r *actionReader) untrack() {
	var edits fs.Edits
	for f := range Tracked.All() {
		edits = append(edits, fs.SetTo(f, fs.Value{}))
	}
	r.edit(edits...)
}

// A ctAction holds the arguments of a ct action while they are read.
type ctAction struct {
	table   Table
	zone    string
	options []string
	commit  lang.Step
	nat     bool
	exec    *actionList
}

func (r *actionReader) conntrack(arguments string) error {
	r.require("ct", anyIP)
	ct := ctAction{zone: "0", commit: lang.Step{Op: lang.OpCommit}, exec: new(actionList)}
	for key, value := range pairs(arguments) {
		if err := r.readCtOption(&ct, key, value); err != nil {
			return err
		}
	}
	setZone, err := r.zone(ct.zone)
	if err != nil {
		return err
	}
	ct.commit.OneWay = r.matched&(fs.FieldsOf(fs.InPort, CtState)|ct.commit.Edits.Written()) != 0
	slices.Sort(ct.options)
	r.does(effect{text: "ct " + strings.Join(ct.options, ",") + canonical(ct.zone), to: reference{table: ct.table}})
	r.nest("exec", ct.exec)
	if ct.table == "" {
		r.actions.Translates = r.actions.Translates || ct.nat
	} else {
		r.jump(ct.table, slices.Concat(r.steps, lang.Script{{Op: lang.OpTrack, Unknown: Tracked}, setZone, ct.commit}))
	}
	r.untrack()
	return nil
}

func (r *actionReader) readCtOption(ct *ctAction, key, value string) (err error) {
	switch key {
	case "table":
		ct.table, err = parseTable(value)
	case "zone":
		ct.zone = value
	case "commit", "force", "alg":
		ct.options = append(ct.options, key+value)
	case "nat":
		ct.nat = true
		ct.options = append(ct.options, key+canonical(value))
		err = translate(&ct.commit, value)
	case "exec":
		if ct.exec, err = r.readNested(value, nil); err != nil {
			return err
		}
		for _, step := range ct.exec.steps {
			ct.commit.Edits = ct.commit.Edits.Then(step.Edits)
			r.actions.Commits = append(r.actions.Commits, step.Edits)
			ct.commit.Unknown |= step.Written()
		}
	default:
		err = unknownf("argument %q of ct", key)
	}
	return err
}

func (r *actionReader) zone(text string) (lang.Step, error) {
	zone := fieldNamed["ct_zone"]
	if n, err := strconv.ParseUint(text, 0, 16); err == nil {
		return lang.Step{Op: lang.OpEdit, Edits: fs.Edits{fs.SetBits(CtZone, shifted(exactly(n, 16), zone.offset))}}, nil
	}
	if text == "" || isDigit(text[0]) {
		return lang.Step{}, fmt.Errorf("zone %q is not a number from 0 to 65535", text)
	}
	from, err := parseSubfield(text)
	if err != nil {
		return lang.Step{}, err
	}
	// The tracker has overwritten its own fields by the time that the copy is made.
	if edits, ok := r.copies(from, zone.whole()); ok && !Tracked.Has(from.home) {
		return lang.Step{Op: lang.OpEdit, Edits: edits}, nil
	}
	return lang.Step{Op: lang.OpOpaque, Unknown: fs.FieldsOf(CtZone)}, nil
}

// translate adds to a commit what nat(arguments) does.
func translate(commit *lang.Step, arguments string) error {
	commit.Unknown |= Addresses
	for key, target := range pairs(arguments) {
		if key != "src" && key != "dst" || target == "" {
			continue
		}
		// A range leaves the choice to the tracker.
		if strings.Contains(target, "-") {
			return nil
		}
		to, err := netip.ParseAddrPort(target)
		if err != nil {
			addr, err := netip.ParseAddr(strings.Trim(target, "[]"))
			if err != nil {
				return unknownf("address %q in nat", target)
			}
			to = netip.AddrPortFrom(addr, 0)
		}
		address, port := fs.IP4Src, fs.SrcPort
		if to.Addr().Is6() {
			address = fs.IP6Src
		}
		if key == "dst" {
			address, port = address+1, fs.DstPort
		}
		// An address of all zeros asks only for a free port.
		if !to.Addr().IsUnspecified() {
			commit.Edits = append(commit.Edits, fs.SetTo(address, fs.FromBytes(to.Addr().AsSlice())))
		}
		if to.Port() != 0 {
			commit.Edits = append(commit.Edits, fs.SetTo(port, fs.V(uint64(to.Port()))))
		}
	}
	return nil
}
