// Package flowpact is the flowpact command as a library, so that a controller
// with modules of its own is one call:
//
//	func main() { flowpact.Main(mymodule.New()) }
//
// Package [github.com/flowpact/flowpact/module] says what a module is.
package flowpact

import (
	"context"
	"os"

	"github.com/flowpact/flowpact/internal/cli"
	"github.com/flowpact/flowpact/internal/modules"
	"github.com/flowpact/flowpact/module"
)

// Main runs the command line with the built-in modules and the extra ones, and
// exits. Two modules with one name are an error.
func Main(extra ...module.Module) {
	streams := cli.Streams{In: os.Stdin, Out: os.Stdout, Err: os.Stderr}
	os.Exit(cli.Run(context.Background(), os.Args[1:], streams, modules.All(extra...)))
}
