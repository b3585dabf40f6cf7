package wire

const (
	// niciraHeaderSize is that of an action's type, length, experimenter and subtype.
	niciraHeaderSize = 10
	cloneHeaderSize  = 16
)

// Note does nothing to a packet. The switch gives data back with the flow, padded with zeros.
func Note(data []byte) Actions { return finishAction(append(new(actionRoom).nicira(nxNote), data...)) }

// CutNote parts the data of a leading [Note] from the other actions. It is nil if there is none.
func (a Actions) CutNote() (data []byte, rest Actions) {
	if first, rest := a.cut(); first.is(nxNote) {
		return []byte(first[niciraHeaderSize:]), rest
	}
	return nil, a
}

// Regroup returns a with some groups in place of others.
func (a Actions) Regroup(ids map[uint32]uint32) (edited Actions) {
	if len(ids) == 0 {
		return a
	}
	for a != "" {
		var action Actions
		switch action, a = a.cut(); {
		case len(action) == 8 && valueOf(action[:2]).Lo == actionGroup:
			if id, replaced := ids[uint32(valueOf(action[4:]).Lo)]; replaced {
				action = ToGroup(id)
			}
		case action.is(nxClone) && len(action) >= cloneHeaderSize:
			action = Clone(action[cloneHeaderSize:].Regroup(ids))
		}
		edited += action
	}
	return edited
}

// cut parts the first action from the others. What is malformed counts as one.
func (a Actions) cut() (first, rest Actions) {
	if len(a) >= 8 {
		if size := int(valueOf(a[2:4]).Lo); 8 <= size && size <= len(a) {
			return a[:size], a[size:]
		}
	}
	return a, ""
}

func (a Actions) is(subtype uint16) bool {
	return len(a) >= niciraHeaderSize && valueOf(a[:2]).Lo == actionExperimenter &&
		valueOf(a[4:niciraHeaderSize]).Lo == experimenterNicira<<16|uint64(subtype)
}
