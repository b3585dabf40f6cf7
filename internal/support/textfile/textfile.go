// Package textfile turns the bytes of a user's file into text.
package textfile

import (
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode returns a copy of data without its byte order mark, converted to UTF-8
// if the mark says UTF-16. Other bytes stay as they are, valid or not.
func Decode(data []byte) []byte {
	// Neither conversion can fail: the decoder replaces what is not UTF-16.
	text, _, _ := transform.Append(unicode.BOMOverride(transform.Nop), make([]byte, 0, len(data)), data)
	return text
}
