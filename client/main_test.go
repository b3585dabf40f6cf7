package client_test

import (
	"context"
	"errors"
	"io"
	"log"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/flowpact/flowpact/internal/cli"
	"github.com/flowpact/flowpact/internal/modules"
)

// TestMain runs a controller for the examples, where they will look for it.
func TestMain(m *testing.M) {
	home, err := os.MkdirTemp("", "flowpact")
	if err = errors.Join(err, os.Setenv("XDG_STATE_HOME", home), os.Unsetenv("FLOWPACT_TOKEN")); err != nil {
		log.Fatal(err)
	}
	defer func() { _ = os.RemoveAll(home) }()

	ctx, stop := context.WithCancel(context.Background())
	exited := make(chan int)
	go func() {
		args := []string{"serve", "--api", "127.0.0.1:0", "--openflow", "tcp:127.0.0.1:0", "--ovsdb-socket", "", "--log-level", "error"}
		exited <- cli.Run(ctx, args, cli.Streams{Out: io.Discard, Err: os.Stderr}, modules.All())
	}()
	var tokens []string
	for len(tokens) == 0 {
		select {
		case code := <-exited:
			log.Panicf("the controller exited with %d", code)
		case <-time.After(5 * time.Millisecond):
			tokens, _ = filepath.Glob(filepath.Join(home, "flowpact", "servers", "*.token"))
		}
	}
	if err := os.Setenv("FLOWPACT_SERVER", strings.Replace(strings.TrimSuffix(filepath.Base(tokens[0]), ".token"), "-", ":", 1)); err != nil {
		log.Panic(err)
	}
	m.Run()
	stop()
	<-exited
}
