package api

import (
	"io"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
)

// streamedJSON sends a reply as it is encoded, where the standard library would first hold all of it.
var streamedJSON = huma.Format{
	Unmarshal: huma.DefaultJSONFormat.Unmarshal,
	Marshal: func(w io.Writer, reply any) error {
		if response, ok := w.(http.ResponseWriter); ok {
			// A client that does not read must not keep its request's memory.
			_ = http.NewResponseController(response).SetWriteDeadline(time.Now().Add(bodyTimeout))
		}
		out := &untilGone{w: w}
		return json.MarshalEncode(jsontext.NewEncoder(out, jsonv1.DefaultOptionsV1(), jsontext.EscapeForHTML(false)), reply)
	},
}

// untilGone drops what is written once the client has gone, as huma takes any error for a bug.
type untilGone struct {
	w    io.Writer
	gone bool
}

func (u *untilGone) Write(text []byte) (int, error) {
	if !u.gone {
		_, err := u.w.Write(text)
		u.gone = err != nil
	}
	return len(text), nil
}
