package server_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/cli"
	"github.com/flowpact/flowpact/internal/modules"
	"github.com/flowpact/flowpact/internal/store"
	"github.com/flowpact/flowpact/internal/testing/e2e"
	"github.com/flowpact/flowpact/internal/testing/etcdtest"
	"github.com/flowpact/flowpact/internal/testing/ovstest"
)

func backUp(t *testing.T, c *client.Client) []byte {
	body, err := c.Backup(t.Context())
	require.NoError(t, err)
	file, err := io.ReadAll(body)
	require.NoError(t, errors.Join(err, body.Close()))
	return file
}

// command runs flowpact in this process. A controller that starts is stopped after a while.
func command(t *testing.T, input []byte, args ...string) (code int, output string) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var out bytes.Buffer
	code = cli.Run(ctx, args, cli.Streams{In: bytes.NewReader(input), Out: &out, Err: &out}, modules.All())
	return code, out.String()
}

func restore(t *testing.T, backup []byte, flags ...string) {
	code, output := command(t, backup, append([]string{"restore", "-"}, flags...)...)
	require.Zero(t, code, output)
}

func dialEtcd(t *testing.T, cluster *etcdtest.Cluster) *clientv3.Client {
	etcd, err := clientv3.New(clientv3.Config{Endpoints: []string{cluster.Members[0].Address}, Logger: zap.NewNop()})
	require.NoError(t, err)
	t.Cleanup(func() { _ = etcd.Close() })
	return etcd
}

func requireRefusal(t *testing.T, cause string, flags ...string) {
	t.Helper()
	code, output := command(t, nil, append([]string{"serve", "--ovsdb-socket", "", "--api", "127.0.0.1:0"}, flags...)...)
	require.Equal(t, 3, code, output)
	require.Regexp(t, `^flowpact: \S+ is damaged \(.*`+cause+`.*\): .*"flowpact restore BACKUP .* --replace".*\n$`, output)
}

func misdirect(stored []byte) []byte {
	return bytes.ReplaceAll(stored, []byte("10.0.0.2"), []byte("10.0.0.3"))
}

// survivesDamage has harm done to the state of a stopped controller, which the flags name.
func survivesDamage(t *testing.T, c *e2e.Controller, cause string, harm func(), flags ...string) {
	bridge := newBridge(ovstest.Start(t))
	c.Attach(bridge)
	c.Apply(route(2, "p2"))
	backup, openFlow := backUp(t, c.Client), c.Server.OpenFlowAddr()
	c.Stop()

	harm()
	requireRefusal(t, cause, append(flags, "--openflow", openFlow)...)
	require.Equal(t, []string{"p2"}, leaves(bridge, 2))
	require.Empty(t, leaves(bridge, 3))

	restore(t, backup, append(flags, "--replace")...)
	c.Restart()
	c.Apply(route(4, "p3"))
	require.Equal(t, []string{"p2"}, leaves(bridge, 2))
	require.Equal(t, []string{"p3"}, leaves(bridge, 4))
}

func TestDamagedFileStopsTheStart(t *testing.T) {
	t.Parallel()
	for cause, harm := range map[string]func([]byte) []byte{
		"checksum":  misdirect,
		"cut short": func(file []byte) []byte { return file[:3*os.Getpagesize()] },
	} {
		t.Run(cause, func(t *testing.T) {
			c := e2e.Start(t)
			dir := c.Config.StateDir
			survivesDamage(t, c, cause, func() { rewrite(t, dir, harm) }, "--state", dir)
		})
	}
}

func rewrite(t *testing.T, dir string, harm func([]byte) []byte) {
	require.NoError(t, os.WriteFile(filepath.Join(dir, "state.db"), harm(contentOf(t, dir, "state.db")), 0o600))
}

func TestDamagedEtcdStopsTheStart(t *testing.T) {
	t.Parallel()
	cluster := etcdtest.Start(t, etcdtest.Options{})
	c := e2e.Start(t)
	c.Config.Etcd.URL = cluster.URL()
	c.Restart()
	survivesDamage(t, c, "checksum", func() {
		etcd := dialEtcd(t, cluster)
		texts, err := etcd.Get(t.Context(), "/flowpact/state/text/", clientv3.WithPrefix())
		require.NoError(t, err)
		_, err = etcd.Put(t.Context(), string(texts.Kvs[0].Key), string(misdirect(texts.Kvs[0].Value)))
		require.NoError(t, err)
	}, "--state", c.Config.StateDir, "--store", cluster.URL())
}

func TestRunningControllerNeitherCopiesNorAddsToDamage(t *testing.T) {
	t.Parallel()
	c := e2e.Start(t)
	c.Apply(route(2, "p2"))
	rewrite(t, c.Config.StateDir, misdirect)
	_, err := c.Client.Backup(t.Context())
	require.ErrorContains(t, err, "is damaged")
	_, err = c.Client.Apply(t.Context(), e2e.Change(route(4, "p3")))
	require.ErrorContains(t, err, "is damaged")
	held, err := c.Client.Transaction(t.Context(), "to-2")
	require.NoError(t, err)
	require.Contains(t, held.Document, "10.0.0.2")
}

// Format 2 kept the commit before the last in its other meta page.
func TestLostMetaPageOfFormat2IsDamage(t *testing.T) {
	t.Parallel()
	const pageSize = 4096 // That of the machine that wrote the file.
	for page := range 2 {
		dir := copyOf(t, "testdata/format-2")
		rewrite(t, dir, func(file []byte) []byte {
			return slices.Replace(file, page*pageSize, (page+1)*pageSize, make([]byte, pageSize)...)
		})
		for range 2 { // The first refusal must not hide it from the second.
			requireRefusal(t, "a meta page is lost", "--state", dir, "--openflow", "tcp:127.0.0.1:0")
		}
	}
}

func TestUpgradeSealsOnlyAStateThatBuilds(t *testing.T) {
	t.Parallel()
	dir := copyOf(t, "testdata/format-2")
	rewrite(t, dir, func(file []byte) []byte {
		return bytes.ReplaceAll(file, []byte("module: firewall"), []byte("module: firewalk"))
	})
	code, output := command(t, nil, "serve", "--ovsdb-socket", "", "--state", dir, "--api", "127.0.0.1:0", "--openflow", "tcp:127.0.0.1:0")
	require.NotZero(t, code)
	require.Contains(t, output, "firewalk")
	rewrite(t, dir, func(file []byte) []byte { return []byte(strings.ReplaceAll(string(file), "firewalk", "firewall")) })

	c := e2e.Start(t)
	c.Config.StateDir = dir
	c.Restart()
	c.Stop()
	rewrite(t, dir, misdirect)
	_, err := store.OpenBolt(dir)
	require.ErrorIs(t, err, store.ErrDamaged)
}
