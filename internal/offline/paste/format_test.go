package paste_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/flowpact/flowpact/internal/offline/paste"
)

func TestDocumentsAreToldFromFlows(t *testing.T) {
	for text, want := range map[string]bool{
		"":                                    true,
		"# actions=drop\nname: a":             true,
		"name a\nmodule flows":                true,
		"naem: [a\n  - actions: drop;":        true,
		"\t{broken":                           true,
		"priority=10,ip,actions=drop":         false,
		"priority = 10, actions = drop":       false,
		"# name: a\nip actions=drop":          false,
		"OFPST_FLOW reply (OF1.3) (xid=0x2):": false,
		"[root@h ~]# ovs-ofctl dump-flows br0\n cookie=0x0, table=0, actions=NORMAL": false,
		`Datapath: "sw0" (1234)  Pipeline: ingress`:                                  false,
	} {
		assert.Equal(t, want, paste.FormatOf([]byte(text)) == paste.Documents, text)
	}
}
