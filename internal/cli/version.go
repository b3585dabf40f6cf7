package cli

import (
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

	"github.com/flowpact/flowpact/internal/cli/render"
)

const modulePath = "github.com/flowpact/flowpact"

// stampedVersion is set by the Makefile, through the linker.
var stampedVersion string

// version is that of flowpact, even in a controller that somebody else has built around it.
func version() string {
	if stampedVersion != "" {
		return stampedVersion
	}
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, m := range append([]*debug.Module{&info.Main}, info.Deps...) {
			if m.Path == modulePath && m.Replace == nil && strings.HasPrefix(m.Version, "v") {
				return m.Version[1:]
			}
		}
	}
	return "devel"
}

type versionInfo struct {
	Version  string   `json:"version"`
	Go       string   `json:"go"`
	Platform string   `json:"platform"`
	Modules  []string `json:"modules"`
}

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print the version of this binary, and its modules",
		Example: "  flowpact version",
		Args:    noArguments,
		RunE: func(*cobra.Command, []string) error {
			info := versionInfo{version(), runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH, a.registry.Names()}
			return show(a, &info, func(p render.Printer, v *versionInfo) {
				p.Line("flowpact %s (%s, %s)", v.Version, v.Go, v.Platform)
				p.Line("modules: %s", strings.Join(v.Modules, ", "))
			})
		},
	}
}
