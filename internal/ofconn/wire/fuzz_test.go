package wire

import (
	"bytes"
	"errors"
	"io"
	"testing"

	"github.com/stretchr/testify/require"
)

// dumpOf returns a flow dump that holds flow.
func dumpOf(flow Flow) []byte {
	matchAndInstructions := Append(nil, 0, AddFlow(flow))[flowModSize:]
	b := appendZeros(be.AppendUint16(appendHeader(nil, typeMultipartReply, 1), multipartFlows), 6)
	b = appendZeros(be.AppendUint16(b, uint16(flow.Size())), flowModSize-2)
	return setLength(append(b, matchAndInstructions...), 0)
}

func FuzzRead(f *testing.F) {
	for _, message := range malformedMessages {
		f.Add(unhex(f, message))
	}
	for _, flow := range sampleFlows() {
		f.Add(dumpOf(flow))
	}
	for kind := range uint8(typeBarrierReply + 1) {
		f.Add(setLength(appendZeros(appendHeader(nil, kind, 1), 80), 0))
	}
	f.Add(unhex(f, "04 13 0028 00000001 0007 0000 00000000 0018 01 00 00000001 0010 0001 ffffffff ffffffff 00000000"))
	f.Add(unhex(f, "04 13 0028 00000001 000a 0000 00000000 0018 000a 00000001 0001 0010 00000064 00000000 00000000"))

	for message := range reports {
		f.Add(unhex(f, message))
	}

	f.Fuzz(func(t *testing.T, data []byte) {
		_, m, err := Read(bytes.NewReader(data))
		if err != nil {
			require.True(t, errors.Is(err, ErrMalformed) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF), err)
			return
		}
		switch m := m.(type) {
		case FlowsReply:
			for _, held := range m.Flows {
				require.NotEmpty(t, held.Flow.String())
				require.Len(t, held.Flow.Actions.Regroup(map[uint32]uint32{1: 2}), len(held.Flow.Actions))
				note, rest := held.Flow.Actions.CutNote()
				require.LessOrEqual(t, len(note)+len(rest), len(held.Flow.Actions))
				require.Equal(t, held.Flow.Match, held.Flow.Match.canonical())
			}
		case GroupsReply:
			for _, held := range m.Groups {
				require.NotEmpty(t, held.Group.String())
			}
		}
	})
}
