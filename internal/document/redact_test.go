package document

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/module"
)

type guarded struct {
	Note  string                 `json:"note"`
	Key   string                 `json:"key" secret:"true"`
	Pins  []int                  `json:"pins" secret:"true"`
	Peers []guarded              `json:"peers"`
	Parts map[string]module.Spec `json:"parts"`
}

func redact(t *testing.T, text string) string {
	docs, err := Read("f", []byte(text))
	require.NoError(t, err, text)
	spec := docs[0].Spec()
	var into guarded
	require.NoError(t, spec.Decode(&into), text)
	for _, part := range into.Parts {
		require.NoError(t, part.Decode(new(guarded)))
	}
	return string(docs[0].Redacted(spec.Secrets()))
}

func TestSecretsAreRedactedHoweverTheyAreWritten(t *testing.T) {
	const head = "name: a\nmodule: m\npriority: 1\nspec:\n"
	for spec, want := range map[string]string{
		" note: é # fine\n key: s3 # why\n":                 " note: é # fine\n key: X # why\n",
		" {note: é, key: 's''3', pins: [1, 2]}":             " {note: é, key: X, pins: [X, X]}",
		" key: \"s\\\"\n  3\"\n note: n\n":                  " key: X\n\n note: n\n",
		" key: s\n  3\n note: n\n":                          " key: X\n\n note: n\n",
		" key: |- # why\n  s\n  # 3\n note: n\n":            " key: X\n\n\n note: n\n",
		" key: !!str &k s3\r\n note: *k\r\n":                " key: !!str &k X\r\n note: *k\r\n",
		" note: &k s3\n key: *k\n":                          " note: &k X\n key: *k\n",
		" peers: [&p {key: s3}, *p, {<<: *p, key: s4}]":     " peers: [&p {key: X}, *p, {<<: *p, key: X}]",
		" <<: {key: old}\n key: s3\n":                       " <<: {key: X}\n key: X\n",
		" parts: {later: {key: s3}}":                        " parts: {later: {key: X}}",
		" note: http://me:s3@example.net/\n":                " note: X\n",
		" note: long-secret\n key: long-secret\n":           " note: X\n key: X\n",
		" # key: old\n key: long-secret # is long-secret\n": " # key: (redacted)\n key: X # is (redacted)\n",
		" note: p1\n key: p1\n":                             " note: p1\n key: X\n",
	} {
		require.Equal(t, head+strings.ReplaceAll(want, "X", `"(redacted)"`), redact(t, head+spec))
	}
	const object = `{"name":"a","module":"m","priority":1,"spec":{"k\u0065y":%s}}`
	for _, value := range []string{`"s\u0033\/"`, "1234"} {
		require.Equal(t, strings.Replace(object, "%s", `"(redacted)"`, 1), redact(t, " ["+strings.Replace(object, "%s", value, 1)+"]"))
	}
	require.NotContains(t, redact(t, "- {name: a, module: m, priority: 1, spec: {key: &k s3}}"), "s3")
	// YAML takes a lone carriage return for the end of a line.
	require.NotContains(t, redact(t, head+" note: n\r key: s3\n"), "s3")
}

func TestMistakeDoesNotQuoteASecret(t *testing.T) {
	docs, err := Read("f", []byte("{name: a, module: m, priority: 1, spec: {pins: s3}}"))
	require.NoError(t, err)
	require.EqualError(t, docs[0].Spec().Decode(new(guarded)), "f:1:48: pins: this secret is not of the form that the module takes")
}
