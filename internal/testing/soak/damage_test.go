package soak

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/flowpact/flowpact/internal/cli"
	"github.com/flowpact/flowpact/internal/modules"
)

func (c *controller) stateFile() string { return filepath.Join(c.dir, "state.db") }

// zeroMetaPage kills a controller and wipes one of its two meta pages, which must cost it nothing.
func zeroMetaPage(at target) func() {
	at.controller.kill()
	file, err := os.ReadFile(at.controller.stateFile())
	require.NoError(at.t, err)
	zeros := make([]byte, os.Getpagesize())
	if !bytes.Contains(file[:2*len(zeros)], zeros) { // Else it has not started since it lost the other.
		copy(file[at.vswitch*len(zeros):], zeros)
		require.NoError(at.t, os.WriteFile(at.controller.stateFile(), file, 0o600))
	}
	return at.controller.start
}

// A damage is done to the state while no controller runs.
type damage struct {
	name string
	do   func(*rig, *rand.Rand)
}

func inFile(name string, harm func([]byte, *rand.Rand) []byte) damage {
	return damage{name, func(r *rig, random *rand.Rand) {
		path := r.controllers[0].stateFile()
		file, err := os.ReadFile(path)
		require.NoError(r.t, err)
		require.NoError(r.t, os.WriteFile(path, harm(file, random), 0o600))
	}}
}

var fileDamages = []damage{
	inFile("change an address", func(file []byte, _ *rand.Rand) []byte {
		return bytes.ReplaceAll(file, []byte("10.99.0.0/16"), []byte("10.98.0.0/16"))
	}),
	inFile("cut the file short", func(file []byte, random *rand.Rand) []byte { return file[:random.IntN(8*os.Getpagesize())] }),
	inFile("zero all but the meta pages", func(file []byte, _ *rand.Rand) []byte {
		clear(file[2*os.Getpagesize():])
		return file
	}),
	inFile("empty the file", func([]byte, *rand.Rand) []byte { return nil }),
}

// inRecord harms any one key of etcd, but for the tokens, which controllers write anew.
func inRecord(name string, harm func(key string, value []byte, random *rand.Rand) clientv3.Op) damage {
	return damage{name, func(r *rig, random *rand.Rand) {
		ctx := r.t.Context()
		etcd, err := clientv3.New(clientv3.Config{Endpoints: r.endpoints(), Logger: zap.NewNop()})
		require.NoError(r.t, err)
		defer func() { _ = etcd.Close() }()
		var op clientv3.Op
		r.eventually("a record to damage", func() error {
			all, err := etcd.Get(ctx, "/flowpact/state/", clientv3.WithRange("/flowpact/state/token/"))
			if err == nil {
				record := pick(random, all.Kvs)
				op = harm(string(record.Key), record.Value, random)
			}
			return err
		})
		r.eventually("the damage", func() error {
			_, err := etcd.Do(ctx, op)
			return err
		})
	}}
}

var etcdDamages = []damage{
	inRecord("change a byte", func(key string, value []byte, random *rand.Rand) clientv3.Op {
		value[random.IntN(len(value))] ^= 1 << random.IntN(8)
		return clientv3.OpPut(key, string(value))
	}),
	inRecord("lose a record", func(key string, _ []byte, _ *rand.Rand) clientv3.Op { return clientv3.OpDelete(key) }),
	inRecord("add a record", func(key string, value []byte, _ *rand.Rand) clientv3.Op {
		return clientv3.OpPut(key+"0", string(value))
	}),
}

func (r *rig) endpoints() (addresses []string) {
	for _, m := range r.members {
		addresses = append(addresses, m.Address)
	}
	return addresses
}

// wreck damages the state after an audit. No controller may then start or touch a switch, and a
// backup must bring back all that the ledger has.
func (g *gremlin) wreck(l *ledger) {
	r, damages, place := g.rig, fileDamages, []string{"--state", g.rig.controllers[0].dir}
	if r.members != nil {
		damages, place = etcdDamages, []string{"--store", "etcd://" + strings.Join(r.endpoints(), ",")}
	}
	var backup []byte
	r.eventually("a backup", func() (err error) {
		backup, err = r.controllers[0].backUp(r.t.Context())
		return err
	})
	before := dumpSwitches(r)
	for _, c := range r.controllers {
		c.kill()
	}
	d := damages[g.wrecked%len(damages)]
	g.tell(d.name)
	g.wrecked++
	g.counts[d.name]++
	d.do(r, g.random)

	for _, c := range r.controllers {
		c.refusesToStart()
	}
	require.Equal(r.t, before, dumpSwitches(r), "the switches after %q", d.name)

	var output bytes.Buffer
	streams := cli.Streams{In: bytes.NewReader(backup), Out: &output, Err: &output}
	code := cli.Run(r.t.Context(), slices.Concat([]string{"restore", "-", "--replace"}, place), streams, modules.All())
	require.Zero(r.t, code, output.String())
	r.startControllers()
	r.awaitSync()
	compareDocuments(r, l)
	require.Equal(r.t, before, dumpSwitches(r), "the switches after the restore")
}

func (c *controller) refusesToStart() {
	logged := len(c.log())
	c.start()
	select {
	case err := <-c.exited:
		c.process, c.exited = nil, nil
		exit, failed := errors.AsType[*exec.ExitError](err)
		require.True(c.t, failed && exit.ExitCode() == 3, "it ended with %v", err)
	case <-time.After(patience):
		c.t.Fatalf("controller %s runs on a damaged state", c.api.address)
	}
	require.Regexp(c.t, `^flowpact: \S+ is damaged .*flowpact restore.*\n$`, c.log()[logged:])
}
