package attach

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/flowpact/flowpact/internal/ovsdb"
	"github.com/flowpact/flowpact/internal/support/spell"
)

// switchTimeout is how long the switch has for one step.
const switchTimeout = 2 * time.Minute

// A bridge is one of the local switch's, locked against other attaches and detaches.
type bridge struct {
	bridgeRow
	// controllers are its rows of that table. Like bridgeRow, they follow each change made here.
	controllers []storedController

	db     *ovsdb.Conn
	runDir string
}

type bridgeRow struct {
	UUID ovsdb.UUID `json:"_uuid"`
	ovsdb.Bridge
	switching
}

// switching holds the columns of a bridge that the NORMAL action heeds.
type switching struct {
	STP        bool                  `json:"stp_enable"`
	RSTP       bool                  `json:"rstp_enable"`
	Snooping   bool                  `json:"mcast_snooping_enable"`
	Mirrors    ovsdb.Set[ovsdb.UUID] `json:"mirrors"`
	FloodVLANs ovsdb.Set[int]        `json:"flood_vlans"`
}

func openBridge(ctx context.Context, runDir, name string) (*bridge, error) {
	db, err := ovsdb.Dial(ctx, filepath.Join(runDir, "db.sock"))
	if errors.Is(err, fs.ErrPermission) {
		return nil, fmt.Errorf("cannot open the switch's database: %w\nRun this as you run ovs-vsctl, with sudo", err)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot open the switch's database: %w\nStart Open vSwitch, or set OVS_RUNDIR to its run directory", err)
	}
	b := &bridge{db: db, runDir: runDir}
	b.Name = name
	ctx, cancel := context.WithTimeout(ctx, switchTimeout)
	defer cancel()
	locked, err := db.TryLock(ctx, b.lock())
	if err == nil && !locked {
		err = fmt.Errorf("another flowpact is attaching or detaching %s", name)
	}
	if err == nil {
		err = b.read(ctx)
	}
	if err != nil {
		b.close()
		return nil, err
	}
	return b, nil
}

func (b *bridge) lock() string { return fmt.Sprintf("flowpact_attach_%x", b.Name) }

func (b *bridge) close() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = b.db.Unlock(ctx, b.lock()) // The end of the connection frees it too, a moment later.
	b.db.Close()
}

func (b *bridge) read(ctx context.Context) error {
	rows, err := ovsdb.Select[bridgeRow](ctx, b.db, ovsdb.TableBridge)
	if err != nil {
		return err
	}
	var names []string
	for _, row := range rows {
		names = append(names, row.Name)
	}
	i := slices.Index(names, b.Name)
	if i < 0 {
		message := fmt.Sprintf("the switch has no bridge %q", b.Name)
		if nearest := spell.Nearest(b.Name, names); nearest != "" {
			message += fmt.Sprintf("; did you mean %q?", nearest)
		}
		return problem(http.StatusNotFound, message)
	}
	b.bridgeRow = rows[i]
	all, err := ovsdb.Select[storedController](ctx, b.db, ovsdb.TableController)
	b.controllers = slices.DeleteFunc(all, func(c storedController) bool { return !slices.Contains(b.Controllers, c.UUID) })
	slices.SortFunc(b.controllers, func(a, b storedController) int { return strings.Compare(a.Target, b.Target) })
	return err
}

func (b *bridge) id() string { return b.DatapathID.One() }

func (b *bridge) description() string { return b.OtherConfig["dp-desc"] }

// socket speaks OpenFlow whether or not the bridge has a controller.
func (b *bridge) socket() string { return filepath.Join(b.runDir, b.Name+".mgmt") }

// change returns once the switch has followed.
func (b *bridge) change(ctx context.Context, operations ...ovsdb.Operation) error {
	ctx, cancel := context.WithTimeout(ctx, switchTimeout)
	defer cancel()
	if err := b.db.Reconfigure(ctx, operations...); err != nil {
		return err
	}
	return b.read(ctx)
}

// configure gives the bridge its settings and its record in one transaction. An empty record is removed.
func (b *bridge) configure(ctx context.Context, s settings, record string) error {
	operations := []ovsdb.Operation{
		ovsdb.Update(ovsdb.TableBridge, b.UUID, "protocols", ovsdb.Set[string](s.Protocols)),
		ovsdb.Update(ovsdb.TableBridge, b.UUID, "fail_mode", optional(s.FailMode)),
		ovsdb.SetKeys(ovsdb.TableBridge, b.UUID, "other_config", s.OtherConfig),
		ovsdb.SetKeys(ovsdb.TableBridge, b.UUID, "external_ids", s.ExternalIDs),
		ovsdb.SetKeys(ovsdb.TableBridge, b.UUID, "external_ids", ovsdb.Map{recordKey: record}),
	}
	var rows ovsdb.Set[ovsdb.UUID]
	for _, c := range b.controllers {
		if !c.isPrimary() {
			rows = append(rows, c.UUID)
		}
	}
	for i, c := range s.Controllers {
		row := ovsdb.NamedUUID(fmt.Sprint("controller", i))
		if same := slices.IndexFunc(b.controllers, func(held storedController) bool { return held.equal(c) }); same >= 0 {
			row = b.controllers[same].UUID
		} else {
			operations = append(operations, ovsdb.Insert(ovsdb.TableController, row, c))
		}
		rows = append(rows, row)
	}
	return b.change(ctx, append(operations, ovsdb.Update(ovsdb.TableBridge, b.UUID, "controller", rows))...)
}

// configureAndRefill is configure for settings that leave no controller connected. The
// bridge then holds the given tables, although Open vSwitch wipes it as it gets its
// first controller, loses its last, or changes its fail mode without one.
func (b *bridge) configureAndRefill(ctx context.Context, s settings, record string, t *tables) error {
	wipes := (len(b.settings().Controllers) == 0) != (len(s.Controllers) == 0)
	configure := func() error { return b.configure(ctx, s, record) }
	var err error
	// A standalone bridge gets its NORMAL flow from the switch, in the same breath.
	if t.onlyNormal() && (len(s.Controllers) > 0 || s.FailMode == secure) {
		err = keepNormal(ctx, b.socket(), configure)
	} else {
		err = configure()
	}
	if err == nil && !wipes {
		err = b.clearGroupsAndMeters(ctx)
	}
	if err != nil {
		return err
	}
	return b.writeTables(ctx, t)
}

func optional(value string) ovsdb.Set[string] {
	if value == "" {
		return nil
	}
	return ovsdb.Set[string]{value}
}
