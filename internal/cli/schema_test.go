package cli_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v4"

	"github.com/flowpact/flowpact/internal/cli"
	"github.com/flowpact/flowpact/internal/document/build"
	"github.com/flowpact/flowpact/internal/modules"
	"github.com/flowpact/flowpact/internal/offline/paste"
	"github.com/flowpact/flowpact/internal/policy"
	"github.com/flowpact/flowpact/module"
)

// A sampler has a key of every kind that the decoder knows, and checks nothing more.
type sampler struct {
	Must    string           `json:"must" required:"true" doc:"Help for editors."`
	Choice  string           `json:"choice" enum:"a,1,true"`
	Flag    *bool            `json:"flag"`
	Small   uint8            `json:"small" minimum:"1"`
	Ratio   float64          `json:"ratio"`
	Grid    [][]int          `json:"grid"`
	Table   map[string][]int `json:"table"`
	Names   map[string]string
	Later   module.Spec      `json:"later"`
	Inner   *sampler         `json:"inner" doc:"It holds itself."`
	Short   []shortForm      `json:"short"`
	Hidden  int              `json:"-"`
	Port    module.Port      `json:"port"`
	Ports   module.PortRange `json:"ports"`
	Address module.Addr      `json:"address"`
	embedded
}

type embedded struct{ Deep int }

type shortForm struct {
	Long string `json:"long" required:"true"`
}

func (*shortForm) UnmarshalText([]byte) error { return nil }

// handMade declares no type, and reads no spec.
type handMade struct{}

func (handMade) Name() string                                   { return "hand-made" }
func (handMade) Build(module.Spec) (*module.Transaction, error) { return &module.Transaction{}, nil }

// judges returns two verdicts on a file: that of "flowpact schema", and that of the controller's reader.
func judges(t *testing.T) (bySchema, byReader func(string) error) {
	all := modules.All(
		// A wrapper, as a listener is, hides all but the interface.
		struct{ module.Module }{module.New("sampler", func(sampler) (*module.Transaction, error) { return &module.Transaction{}, nil })},
		module.NewService("extra", func(embedded) (module.Observer, error) { return module.Unconcerned{}, nil }),
		handMade{},
	)
	var out bytes.Buffer
	require.Zero(t, cli.Run(t.Context(), []string{"schema"}, cli.Streams{Out: &out, Err: t.Output()}, all))
	require.Contains(t, out.String(), `"description": "Help for editors."`)
	parsed, err := jsonschema.UnmarshalJSON(&out)
	require.NoError(t, err)
	compiler := jsonschema.NewCompiler()
	require.NoError(t, compiler.AddResource("flowpact.json", parsed))
	schema, err := compiler.Compile("flowpact.json")
	require.NoError(t, err)
	registry, err := build.NewRegistry(all...)
	require.NoError(t, err)

	bySchema = func(text string) error {
		for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
			var value any
			if err := decoder.Decode(&value); errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				return err
			}
			asJSON, err := json.Marshal(value)
			require.NoError(t, err)
			value, err = jsonschema.UnmarshalJSON(bytes.NewReader(asJSON))
			require.NoError(t, err)
			if err := schema.Validate(value); err != nil {
				return err
			}
		}
	}
	byReader = func(text string) error {
		_, err := policy.Read(registry, []policy.File{{Name: "test.yaml", Content: []byte(text)}})
		return err
	}
	return bySchema, byReader
}

var (
	yamlBlock     = regexp.MustCompile("(?s)```yaml\n(.*?)```")
	inOtherBinary = regexp.MustCompile("module: (knock|banlist)|dns-redirect:")
)

func TestSchemaAcceptsEveryExample(t *testing.T) {
	t.Parallel()
	bySchema, byReader := judges(t)
	checked := 0
	for _, root := range []string{"README.md", "docs", "examples"} {
		require.NoError(t, filepath.WalkDir(filepath.Join("../..", root), func(path string, _ fs.DirEntry, err error) error {
			ext := filepath.Ext(path)
			if err != nil || ext != ".yaml" && ext != ".md" {
				return err
			}
			content, err := os.ReadFile(path)
			texts := []string{string(content)}
			if ext == ".md" {
				texts = nil
				for _, block := range yamlBlock.FindAllStringSubmatch(string(content), -1) {
					texts = append(texts, block[1])
				}
			}
			for _, text := range texts {
				// Some blocks are only parts of a document.
				if strings.Contains(text, "module: ") && paste.FormatOf([]byte(text)) == paste.Documents && !inOtherBinary.MatchString(text) {
					require.NoError(t, byReader(text), "%s:\n%s", path, text)
					require.NoError(t, bySchema(text), "%s:\n%s", path, text)
					checked++
				}
			}
			return err
		}))
	}
	require.Greater(t, checked, 20)
}

func TestSchemaAgreesWithTheReaderOnDocuments(t *testing.T) {
	t.Parallel()
	bySchema, byReader := judges(t)
	const router = `module: router, priority: 1, spec: {interfaces: {name: a, address: 10.0.0.1/24, ports: p1}, services: `
	for keys, good := range map[string]bool{
		`module: l2, priority: 1`:                                      true,
		`module: l2, priority: "0x10", spec: , switches: 10, after: b`: true,
		`module: l2`:                                                         false,
		`module: l3, priority: 1`:                                            false,
		`module: l2, priority: high`:                                         false,
		`module: l2, priority: 3000000000`:                                   false,
		`module: l2, priority: 1, shadowed: hide`:                            false,
		`module: l2, priority: 1, rules: []`:                                 false,
		`module: l2, priority: 1, colour: red`:                               false,
		`module: l2, priority: 1, spec: {max_addresses: 0}`:                  false,
		`module: l2, priority: 1, expect: {drop: true}`:                      false,
		`module: l2, priority: 1, expect: {to: 10.0.0.1, reaches: [p1]}`:     true,
		`module: l2, priority: 1, expect: {reaches: {Port: p1}}`:             false,
		`module: firewall, priority: 1`:                                      false,
		`module: firewall, priority: 1, spec: {default: drop}`:               false,
		`module: flows, priority: 1, rules: {match: 1, actions: drop;}`:      true,
		`module: flows, priority: 1, rules: `:                                true,
		`module: flows, priority: 1`:                                         false,
		`module: flows, priority: 1, rules: [{match: 1}]`:                    false,
		`module: flows, priority: 1, rules: [], spec: {}`:                    false,
		`module: switch`:                                                     true,
		`module: switch, priority: 1`:                                        false,
		`module: switch, spec: {tunnel: {port: t}}`:                          false,
		`module: hand-made, priority: 1, spec: {whatever: [1]}`:              true,
		`module: extra, priority: 1`:                                         false,
		router + `{extra: }}`:                                                true,
		router + `{extra: {deep: 1}, firewall: {policy: {default: allow}}}}`: false,
		router + `{extra: {deep: 1}}}`:                                       true,
		router + `{extra: {deep: x}}}`:                                       false,
		router + `{unknown: {}}}`:                                            false,
	} {
		for _, text := range []string{"{name: a, " + keys + "}", "[{name: a, " + keys + "}]"} {
			require.Equal(t, good, byReader(text) == nil, "the reader on %s: %v", text, byReader(text))
			require.Equal(t, good, bySchema(text) == nil, "the schema on %s: %v", text, bySchema(text))
		}
	}
}

func TestSchemaAgreesWithTheReaderOnEveryKindOfValue(t *testing.T) {
	t.Parallel()
	bySchema, byReader := judges(t)
	keys := strings.Fields("must choice flag small ratio grid table names later inner short hidden port ports address deep")
	values := []string{
		"", "a", "b", "0", "1", `"1"`, "256", "70000", "-1", "1.5", "true", "Off", "1-2", "10.0.0.1", "fd00::1", "[]", "[1]", "[a]", "[null]", "[[1], null]",
		"{}", "{k: 1}", "{k: }", "{k: [1]}", "{must: x}", "{must: x, inner: {}}", "{long: x}", "[a, {long: x}]", "[{short: x}]",
	}
	for _, key := range keys {
		for _, value := range values {
			spec := key + ": " + value
			if key != "must" {
				spec += ", must: x"
			}
			text := "{name: a, module: sampler, priority: 1, spec: {" + spec + "}}"
			read, valid := byReader(text), bySchema(text)
			require.Equal(t, read == nil, valid == nil, "%s\nreader: %v\nschema: %v", text, read, valid)
		}
	}
}
