package migrate

import (
	"bytes"
	"errors"
	"io"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/flowpact/flowpact/internal/neutron/attr"
)

// maxWrapping is how deep the rows may lie.
const maxWrapping = 8

// A jsonReader finds rows: objects that name a column. They may be in a list,
// one to a line, or wrapped as database tools and the API wrap them.
type jsonReader struct {
	text []byte
	in   *jsontext.Decoder
	rows []row
	// line is that of text[counted].
	line, counted int
}

var errTooMany = errors.New("too many rows")

func readJSON(text []byte) ([]row, *fileError) {
	j := &jsonReader{text: text, in: jsontext.NewDecoder(bytes.NewReader(text)), line: 1}
	for {
		err := j.value()
		switch syntax, isSyntax := errors.AsType[*jsontext.SyntacticError](err); {
		case err == nil:
		case isSyntax:
			return nil, &fileError{j.lineAt(syntax.ByteOffset), "this is not valid JSON: " + syntax.Err.Error()}
		case errors.Is(err, io.EOF):
			return j.rows, nil
		case errors.Is(err, errTooMany):
			return nil, tooMany(j.line)
		default:
			return nil, &fileError{j.lineAt(j.in.InputOffset()), err.Error()}
		}
	}
}

func (j *jsonReader) lineAt(offset int64) int {
	if end := min(int(offset), len(j.text)); end > j.counted {
		j.line, j.counted = j.line+bytes.Count(j.text[j.counted:end], []byte("\n")), end
	}
	return j.line
}

func (j *jsonReader) value() error {
	token, err := j.in.ReadToken()
	if err != nil {
		return err
	}
	r := row{line: j.lineAt(j.in.InputOffset()), cells: map[string]string{}, thousands: ","}
	switch kind := token.Kind(); {
	case j.in.StackDepth() > maxWrapping:
		return errors.New("the JSON is nested too deeply to be an export")
	case kind == '{':
		return j.object(r)
	case kind != '[':
		r.err = errors.New("expected an object with the columns as keys")
		return j.add(r)
	}
	for j.in.PeekKind() != ']' {
		if err := j.value(); err != nil {
			return err
		}
	}
	_, err = j.in.ReadToken()
	return err
}

func (j *jsonReader) object(r row) error {
	named, isWrapper := map[string]bool{}, false
	for j.in.PeekKind() != '}' {
		token, err := j.in.ReadToken()
		if err != nil {
			return err
		}
		key := token.String()
		name := column(key)
		if kind := j.in.PeekKind(); len(named) == 0 && name == "" && wraps(key, kind) {
			isWrapper, err = true, j.value()
		} else if value, readErr := j.in.ReadValue(); readErr != nil {
			err = readErr
		} else if named[name] {
			r.err = errors.New("the column " + name + " appears twice")
		} else if text := attr.Text(value); name != "" {
			named[name] = true
			r.set(name, text)
		} else if key == "type" && (text == "header" || text == "database") { // phpMyAdmin's preamble.
			isWrapper = true
		}
		if err != nil {
			return err
		}
	}
	if _, err := j.in.ReadToken(); err != nil || isWrapper && len(named) == 0 {
		return err
	}
	return j.add(r)
}

// wraps reports whether a member holds rows. Tools differ in what they call their list.
func wraps(key string, kind jsontext.Kind) bool {
	if key == "port_forwardings_links" || key == "port_forwarding_links" || key == "warnings" {
		return false
	}
	return kind == '[' || kind == '{' && key == "port_forwarding"
}

func (j *jsonReader) add(r row) error {
	r.item = len(j.rows) + 1
	if j.rows = append(j.rows, r); len(j.rows) > maxRows {
		return errTooMany
	}
	return nil
}
