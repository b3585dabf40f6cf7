package cli

import (
	"io"
	"os"

	"golang.org/x/term"

	"github.com/flowpact/flowpact/internal/cli/render"
)

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// takesControlCodes reports whether w is a terminal that can do more than print lines.
func takesControlCodes(w io.Writer) bool { return isTerminal(w) && os.Getenv("TERM") != "dumb" }

// wantsColour follows no-color.org and force-color.org.
func wantsColour(w io.Writer) bool {
	force := os.Getenv("FORCE_COLOR")
	return os.Getenv("NO_COLOR") == "" && (force != "" && force != "0" || takesControlCodes(w))
}

// printer writes to out, which is stream or a buffer in front of it.
func (a *app) printer(out, stream io.Writer) render.Printer {
	return render.Printer{Out: out, All: a.all, Details: a.flows, Colour: wantsColour(stream)}
}
