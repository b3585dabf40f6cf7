package switchd

import (
	"encoding/binary"
	"slices"
	"time"

	"github.com/flowpact/flowpact/internal/compile"
	"github.com/flowpact/flowpact/internal/ofconn/wire"
	"github.com/flowpact/flowpact/internal/policy"
	"github.com/flowpact/flowpact/module"
)

// A learntSpec is a learnt rule as its module gave it. The rule's first flow has it in
// a note, so the switch is all the store that it needs:
//
//	format:1 version:4, then key, refines, match, actions and memo, each after its length as a varint
type learntSpec struct {
	compile.Learnt
	memo string
	// version tells the spec of the reactor that learnt it.
	version version
}

type version [4]byte

func versionOf(entry *policy.Entry) version { return version(entry.ReactsAs[:]) }

const noteFormat = 1

// annotate puts a learnt rule in its first flow, unless that would be too large for the switch.
func annotate(flows []wire.Flow, key string, l learntSpec) {
	if len(flows) == 0 {
		return
	}
	data := append([]byte{noteFormat}, l.version[:]...)
	for _, text := range []string{key, l.Refines, l.Match, l.Actions, l.memo} {
		data = append(binary.AppendUvarint(data, uint64(len(text))), text...)
	}
	if flows[0].Size()+len(data) < wire.MaxSize/2 {
		flows[0].Actions = wire.Note(data) + flows[0].Actions
	}
}

// readNote undoes annotate.
func readNote(flow wire.Flow) (key string, l learntSpec, ok bool) {
	data, _ := flow.Actions.CutNote()
	if len(data) <= len(l.version) || data[0] != noteFormat {
		return "", l, false
	}
	data = data[1+copy(l.version[:], data[1:]):]
	for _, text := range []*string{&key, &l.Refines, &l.Match, &l.Actions, &l.memo} {
		size, n := binary.Uvarint(data)
		if n <= 0 || size > uint64(len(data)-n) {
			return "", l, false
		}
		*text, data = string(data[n:][:size]), data[n:][size:]
	}
	l.Idle, l.Hard = flow.IdleTimeout, flow.HardTimeout
	return key, l, !slices.ContainsFunc(data, func(b byte) bool { return b != 0 })
}

// asLearnt returns the rule with what is left of its life.
func (l learntSpec) asLearnt(key string, age time.Duration) module.Learnt {
	rule := module.Learnt{
		Key: key, Refines: l.Refines, Match: module.Match(l.Match), Actions: module.Actions(l.Actions), Memo: l.memo,
		Idle: time.Duration(l.Idle) * time.Second,
	}
	if l.Refines == "" {
		rule.Match = ""
	}
	if l.Hard != 0 {
		rule.Life = max(time.Duration(l.Hard)*time.Second-age, time.Nanosecond)
	}
	return rule
}
