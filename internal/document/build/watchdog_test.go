package build_test

import (
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/internal/document"
	"github.com/flowpact/flowpact/internal/document/build"
	"github.com/flowpact/flowpact/module"
)

type moody struct {
	In string `json:"in"`
}

func TestAModuleThatHangsFailsItsOwnChange(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release := make(chan struct{})
		registry, err := build.NewRegistry(module.New("moody", func(spec moody) (*module.Transaction, error) {
			switch spec.In {
			case "build":
				<-release
			case "exit":
				runtime.Goexit()
			}
			return &module.Transaction{On: func(module.Host, module.Fabric) (*module.Transaction, error) {
				<-release
				return &module.Transaction{}, nil
			}}, nil
		}))
		require.NoError(t, err)
		parse := func(in string) (*build.Parsed, error) {
			docs, err := document.Read("m.yaml", []byte("{name: m, module: moody, priority: 1, spec: {in: "+in+"}}"))
			require.NoError(t, err)
			return registry.Parse(docs[0])
		}

		_, err = parse("build")
		require.ErrorContains(t, err, "m.yaml:1")
		require.ErrorContains(t, err, "module moody did not answer within 1m0s")
		_, err = parse("exit")
		require.ErrorContains(t, err, "returned no transaction")

		parsed, err := parse("nothing")
		require.NoError(t, err, "its other documents still build")
		start := time.Now()
		for range 100 {
			_, err = parsed.On(module.Host{}, module.Fabric{})
			require.Error(t, err)
		}
		require.Equal(t, build.OnLimit, time.Since(start), "the writer waits once, not for each switch")

		close(release)
		synctest.Wait()
		_, err = parsed.On(module.Host{}, module.Fabric{})
		require.NoError(t, err)
	})
}
