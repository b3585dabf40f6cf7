package wire

import "encoding/binary"

var be = binary.BigEndian

// Experimenter ids: whose extension a message, action or field is.
const (
	experimenterNicira = 0x00002320
	experimenterONF    = 0x4f4e4600
)

// padded rounds n up to OpenFlow's alignment of 8 bytes.
func padded(n int) int { return (n + 7) &^ 7 }

func appendZeros(b []byte, n int) []byte { return append(b, make([]byte, n)...) }

// pad aligns the structure that begins at b[start].
func pad(b []byte, start int) []byte {
	n := len(b) - start
	return appendZeros(b, padded(n)-n)
}

// setLength fills in the length of the structure that begins at b[start].
// Messages, instructions and actions all keep it in their third and fourth bytes.
func setLength(b []byte, start int) []byte {
	be.PutUint16(b[start+2:], uint16(len(b)-start))
	return b
}
