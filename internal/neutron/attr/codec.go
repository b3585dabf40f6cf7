package attr

import (
	"errors"
	"fmt"
	"net/netip"
	"reflect"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/flowpact/flowpact/internal/neutron/fault"
	"github.com/flowpact/flowpact/module"
)

// Codec is how values are spelt in JSON. Like Neutron it takes "true" for true
// and "80" for 80, as clients send both.
var Codec = json.JoinOptions(
	json.RejectUnknownMembers(true),
	json.Deterministic(true),
	json.WithUnmarshalers(json.JoinUnmarshalers(
		scalar(parseBool), scalar(parseInt), scalar(parseAddr), scalar(parsePrefix),
	)),
	json.WithMarshalers(json.MarshalToFunc(func(out *jsontext.Encoder, mac module.MAC) error {
		return out.WriteToken(jsontext.String(mac.String()))
	})),
)

// scalar reads a type from a value's text, quoted or not. Null is the zero value.
func scalar[T any](parse func(string) (T, error)) *json.Unmarshalers {
	return json.UnmarshalFunc(func(raw []byte, into *T) (err error) {
		if jsontext.Value(raw).Kind() != 'n' {
			*into, err = parse(Text(raw))
		}
		return err
	})
}

// Text returns the content of a JSON string, and any other value as it was written.
func Text(raw []byte) string {
	if text, err := jsontext.AppendUnquote(nil, raw); err == nil {
		return string(text)
	}
	return string(raw)
}

func parseBool(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "1":
		return true, nil
	case "false", "0":
		return false, nil
	}
	return false, fmt.Errorf("%.60q is neither true nor false", text)
}

func parseInt(text string) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil {
		return 0, fmt.Errorf("%.60q is not an integer", text)
	}
	return n, nil
}

func parseAddr(text string) (netip.Addr, error) {
	addr, err := netip.ParseAddr(text)
	if err != nil || addr.Zone() != "" || addr.Is4In6() {
		return netip.Addr{}, fmt.Errorf("%.60q is not an IP address", text)
	}
	return addr, nil
}

func parsePrefix(text string) (netip.Prefix, error) {
	prefix, err := netip.ParsePrefix(text)
	if err != nil || prefix.Addr().Is4In6() {
		return netip.Prefix{}, fmt.Errorf("%.60q is not a CIDR, such as 10.0.0.0/24", text)
	}
	return prefix, nil
}

// Unmarshal reads one value of a request. A type may refuse its text with a
// [fault.Error] of its own; any other mistake is a malformed request.
func Unmarshal(name string, raw []byte, into any) error {
	err := json.Unmarshal(raw, into, Codec)
	if err == nil {
		return nil
	}
	if refusal, ok := errors.AsType[*fault.Error](err); ok {
		return refusal
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return fault.Malformed("Invalid JSON in %s after %d bytes: %v.", name, syntax.ByteOffset, syntax.Err)
	}
	if wrong, ok := errors.AsType[*json.SemanticError](err); ok {
		name += string(wrong.JSONPointer)
		if err = wrong.Err; err == nil || wrong.JSONKind != '"' && wrong.GoType.Kind() == reflect.String {
			err = errors.New("expected " + expected(wrong.GoType))
		}
	}
	return fault.Malformed("Invalid input for %.200s: %v.", name, err)
}

func expected(typ reflect.Type) string {
	switch typ.Kind() {
	case reflect.Slice:
		return "a list"
	case reflect.Struct, reflect.Map:
		return "an object"
	}
	return "a string"
}

// Marshal writes a value as a request would have it.
func Marshal(value any) (jsontext.Value, error) { return json.Marshal(value, Codec) }
