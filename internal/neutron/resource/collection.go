package resource

import (
	"iter"
	"net/http"
	"reflect"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/flowpact/flowpact/internal/neutron/attr"
	"github.com/flowpact/flowpact/internal/neutron/fault"
	"github.com/flowpact/flowpact/internal/neutron/table"
)

// Resource is a pointer to a kind of resource, with the rules that are its own.
// Package attr applies the common ones, from the tags of the struct.
type Resource[T any] interface {
	*T
	lifecycle[*T]
}

type lifecycle[R any] interface {
	Self() *Identity
	standard() *Standard
	tags() *Tags

	// defaults sets what a request may leave out.
	defaults()
	// admit checks and completes a resource before it is stored, and makes the
	// changes to others that go with it. On creation old is nil.
	admit(tx *Tx, old R, given attr.Object) error
	// release does the same before a resource is deleted.
	release(tx *Tx) error
	// derive fills the derived attributes of a copy.
	derive(View)
	// keys says where to file it, besides under its id.
	keys() []table.Key
}

// The indexes. Each kind of resource uses those that it needs.
const (
	byAge table.Index = iota
	byID
	byNetwork
	bySubnet
	byAddress
	byMAC
	byDevice
	byInterface
	byGroup
	byRemote
	byPort
	byRouter
	byFloatingIP
	bySegment
	byPhysical
	byDefault
	byMeaning
	byOutside
	byInside
)

func key[S ~string](index table.Index, value S) table.Key {
	return table.Key{Index: index, Value: string(value)}
}

// A Collection is the resources of one kind. Those that it returns are shared,
// and must not be changed.
type Collection[T any, R Resource[T]] struct {
	// Name is the key of one in JSON, such as "security_group".
	Name string
	// title starts the types of its errors, such as "SecurityGroup".
	title string
	rows  table.Table[T]
	// before holds what each resource that has changed in a Tx was, nil if it is new.
	before map[ID]*T
}

func newCollection[T any, R Resource[T]](name, title string) *Collection[T, R] {
	return &Collection[T, R]{Name: name, title: title, rows: table.New[T]()}
}

func (c *Collection[T, R]) fork() *Collection[T, R] {
	return &Collection[T, R]{c.Name, c.title, c.rows.Clone(), map[ID]*T{}}
}

// All yields the resources, oldest first.
func (c *Collection[T, R]) All() iter.Seq[*T] { return c.rows.Find(byAge, "") }

// Lookup returns a resource, or nil.
func (c *Collection[T, R]) Lookup(id ID) *T { return c.rows.First(byID, string(id)) }

// Get returns a resource, or the refusal for an unknown one.
func (c *Collection[T, R]) Get(id ID) (*T, error) {
	if row := c.Lookup(id); row != nil {
		return row, nil
	}
	return nil, c.Missing(id)
}

// Missing is the refusal for an unknown resource.
func (c *Collection[T, R]) Missing(id ID) error {
	return fault.NotFound(c.title+"NotFound", "No %s has the id %.60q.", strings.ReplaceAll(c.Name, "_", " "), id)
}

// under lists the resources that are filed under an id.
func (c *Collection[T, R]) under(index table.Index, id ID) []*T {
	return slices.Collect(c.rows.Find(index, string(id)))
}

// Show returns a copy with the derived attributes.
func (c *Collection[T, R]) Show(view View, row *T) *T {
	shown := *row
	R(&shown).derive(view)
	return &shown
}

// Create makes a resource of the attributes in a request. The hidden ones are those of start.
func (c *Collection[T, R]) Create(tx *Tx, start T, given attr.Object) (*T, error) {
	row := R(&start)
	row.defaults()
	err := attr.Of[T]().Create(row, given)
	if standard := row.standard(); standard != nil && err == nil {
		err = standard.settleProject()
	}
	if tags := row.tags(); tags != nil && err == nil {
		*tags, err = tags.checked()
	}
	if err != nil {
		return nil, err
	}
	identify(row.Self())
	if err := row.admit(tx, nil, given); err != nil {
		return nil, err
	}
	return c.put(tx, row), nil
}

func identify(self *Identity) {
	if self.ID == "" {
		self.ID = ID(uuid.NewString())
	}
}

// Update changes the attributes in a request.
func (c *Collection[T, R]) Update(tx *Tx, old *T, given attr.Object) error {
	row := *old
	if err := attr.Of[T]().Update(&row, given); err != nil {
		return err
	}
	if err := R(&row).admit(tx, old, given); err != nil {
		return err
	}
	if !reflect.DeepEqual(old, &row) {
		c.put(tx, &row)
	}
	return nil
}

// Delete removes a resource, unless it is in use.
func (c *Collection[T, R]) Delete(tx *Tx, row *T) error {
	if err := R(row).release(tx); err != nil {
		return err
	}
	c.remove(R(row).Self().ID)
	return nil
}

// CheckRevision refuses a resource that has none of some revision numbers.
func (c *Collection[T, R]) CheckRevision(row *T, wanted []int) error {
	standard := R(row).standard()
	if standard == nil || len(wanted) == 0 || slices.Contains(wanted, standard.Revision) {
		return nil
	}
	return fault.New(http.StatusPreconditionFailed, "RevisionNumberConstraintFailed",
		"The request is for revision %d, but the current one is %d.", wanted[0], standard.Revision)
}

// HasTags reports whether resources of this kind take tags.
func (c *Collection[T, R]) HasTags() bool { return R(new(T)).tags() != nil }

// Tags returns the tags of a resource that takes them.
func (c *Collection[T, R]) Tags(row *T) Tags { return *R(row).tags() }

// SetTags replaces the tags of a resource that takes them.
func (c *Collection[T, R]) SetTags(tx *Tx, row *T, tags Tags) (Tags, error) {
	tags, err := tags.checked()
	if err == nil && !slices.Equal(tags, c.Tags(row)) {
		c.edit(tx, R(row).Self().ID, func(row *T) { *R(row).tags() = tags })
	}
	return tags, err
}

// edit stores a changed copy of a resource, with no check.
func (c *Collection[T, R]) edit(tx *Tx, id ID, change func(*T)) *T {
	row := *c.Lookup(id)
	change(&row)
	return c.put(tx, &row)
}

// touch gives a resource a new revision, as one of its parts has changed.
func (c *Collection[T, R]) touch(tx *Tx, id ID) { c.edit(tx, id, func(*T) {}) }

// put stores a resource, with no check. One change is one revision, however often it does so.
func (c *Collection[T, R]) put(tx *Tx, row R) *T {
	self := row.Self()
	identify(self)
	if self.Serial == 0 {
		tx.Serial++
		self.Serial = tx.Serial
	}
	c.remove(self.ID)
	if standard := row.standard(); standard != nil {
		standard.Revision, standard.UpdatedAt = 1, tx.now
		if before := c.before[self.ID]; before != nil {
			standard.Revision += R(before).standard().Revision
		} else {
			standard.CreatedAt = tx.now
		}
	}
	c.rows.Insert(row, self.Serial, allKeys[T](row))
	return row
}

func (c *Collection[T, R]) remove(id ID) {
	row := c.Lookup(id)
	if _, changed := c.before[id]; !changed {
		c.before[id] = row
	}
	if row != nil {
		c.rows.Remove(R(row).Self().Serial, allKeys[T](R(row)))
	}
}

func allKeys[T any, R Resource[T]](row R) []table.Key {
	return append(row.keys(), key(byAge, ""), key(byID, row.Self().ID))
}

// Changes yields each resource that a Tx has changed, before and after. Either may be nil.
func (c *Collection[T, R]) Changes() iter.Seq2[*T, *T] {
	return func(yield func(before, after *T) bool) {
		for id, before := range c.before {
			if after := c.Lookup(id); after != before && !yield(before, after) {
				return
			}
		}
	}
}
