// Command banlist is flowpact with one more module. "banlist" drops all traffic from
// and to the addresses in a file, and follows that file as another program rewrites it.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/flowpact/flowpact"
	"github.com/flowpact/flowpact/module"
)

func main() { flowpact.Main(module.New("banlist", build)) }

type spec struct {
	File  string         `json:"file" required:"true" doc:"A file on the controller's host, with an address or a prefix on each line."`
	Every module.Timeout `json:"every" doc:"How often it is read. The default is 10s."`
}

const banned = "banned"

var everyone = []netip.Prefix{netip.MustParsePrefix("0.0.0.0/0"), netip.MustParsePrefix("::/0")}

func build(s spec) (*module.Transaction, error) {
	if !filepath.IsAbs(s.File) {
		return nil, module.Path("file").Errorf("%q is not an absolute path", s.File)
	}
	drop := func(id string, v4, v6 module.Field[netip.Addr]) module.Rule {
		match := module.Or(module.InSet(v4, banned), module.InSet(v6, banned))
		return module.Rule{ID: id, Origin: "file", Match: match, Actions: module.Drop, Override: true}
	}
	return &module.Transaction{
		DynamicSets: map[string]module.DynamicSet{banned: {Within: everyone}},
		Rules:       []module.Rule{drop("from", module.IP4Src, module.IP6Src), drop("to", module.IP4Dst, module.IP6Dst)},
		// With this pact, no other module may forward a banned host's packets first, not even with "override".
		Pacts:  module.Pacts{Guard: true},
		Source: s.follow,
	}, nil
}

// follow returns an error if the file cannot be used. The bans then stay, and the controller calls it again.
func (s spec) follow(ctx context.Context, r module.Runtime) error {
	ticker := time.NewTicker(cmp.Or(time.Duration(s.Every), 10*time.Second))
	defer ticker.Stop()
	for {
		wanted, err := read(s.File)
		if err == nil {
			err = enforce(r, wanted)
		}
		if err != nil {
			return err
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return nil
		}
	}
}

// read quotes nothing of the file, as whoever may write the document could otherwise read any file in its status.
func read(file string) (map[netip.Prefix]bool, error) {
	content, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	wanted := map[netip.Prefix]bool{}
	for i, line := range strings.Split(strings.TrimPrefix(string(content), "\ufeff"), "\n") {
		line, _, _ = strings.Cut(line, "#")
		if line = strings.TrimSpace(line); line == "" {
			continue
		}
		var p module.Prefix
		if p.UnmarshalText([]byte(line)) != nil {
			return nil, fmt.Errorf("%s:%d: this is no address or prefix", file, i+1)
		}
		wanted[p.Prefix] = true
	}
	return wanted, nil
}

// enforce makes the set equal to the list. It compares with the members, which have outlasted any restart.
func enforce(r module.Runtime, wanted map[netip.Prefix]bool) error {
	listed := len(wanted)
	var lifted []netip.Prefix
	for _, member := range r.Members(banned) {
		if !wanted[member.Prefix] {
			lifted = append(lifted, member.Prefix)
		}
		delete(wanted, member.Prefix)
	}
	spared, err := ban(r, slices.SortedFunc(maps.Keys(wanted), netip.Prefix.Compare))
	if err = errors.Join(err, r.Remove(banned, lifted...)); err != nil {
		return err
	}
	if added := len(wanted) - len(spared); added+len(lifted) > 0 {
		r.Event(fmt.Sprintf("%d banned, %d lifted", added, len(lifted)), netip.Addr{})
		r.Count("updates", 1)
	}
	r.SetGauge("spared", float64(len(spared)))
	status := []string{fmt.Sprintf("%d of the %d entries of its list are banned", listed-len(spared), listed)}
	for _, p := range spared {
		status = append(status, fmt.Sprintf("%s is spared, as banning it would break an expectation", p))
	}
	r.SetStatus(status...)
	return nil
}

// ban adds all the prefixes that it may, and returns the others. An addition is refused as a whole, so it halves one that is.
func ban(r module.Runtime, prefixes []netip.Prefix) (spared []netip.Prefix, err error) {
	err = r.Add(banned, 0, prefixes...)
	if _, refused := errors.AsType[module.Rejection](err); !refused {
		return nil, err
	} else if len(prefixes) == 1 {
		return prefixes, nil
	}
	for half := range slices.Chunk(prefixes, (len(prefixes)+1)/2) {
		some, err := ban(r, half)
		if err != nil {
			return nil, err
		}
		spared = append(spared, some...)
	}
	return spared, nil
}
