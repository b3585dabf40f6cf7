package store

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// A commit is the writes that some updates come to, and the index after them.
type commit struct {
	index
	backend backend
	texts   []pair
	entry   entry
	// begun are the families of texts that are new.
	begun []string
}

// Commit implements [Store].
func (db *DB) Commit(ctx context.Context, updates ...Update) error {
	db.writing.Lock()
	defer db.writing.Unlock()
	db.opened = nil
	if db.log.isLong() {
		// Without room for a checkpoint, there may still be room for the change.
		_ = db.compact(ctx)
	}

	before := db.index.Load()
	c := &commit{index: *before, backend: db.backend}
	c.documents = maps.Clone(c.documents)
	for _, u := range updates {
		if err := c.add(ctx, u); isDamage(err) {
			return failure("read", db.backend, err)
		} else if err != nil {
			return err
		}
	}
	c.families = c.expire(db.Retention)
	c.entry.table(metaTable)
	c.entry.set(revisionKey, decimal(c.revision))
	c.entry.set(completeKey, decimal(c.complete))

	var drops []span
	for _, family := range slices.AppendSeq(c.begun, maps.Keys(before.families)) {
		if !c.families[family] {
			drops = append(drops, under(familyPrefix(family)))
		}
	}
	if err := db.backend.write(ctx, append(c.texts, pair{numbered(logPrefix, db.log.next), c.entry}), drops); err != nil {
		return failure("write", db.backend, err)
	}
	db.log.next, db.log.tail = db.log.next+1, db.log.tail+len(c.entry)
	db.index.Store(new(c.index))
	return nil
}

// compact puts one entry in place of the log.
func (db *DB) compact(ctx context.Context) error {
	t, _, err := db.replay(ctx)
	if err != nil {
		return err
	}
	key, checkpoint := numbered(logPrefix, db.log.next), t.checkpoint()
	if err := db.backend.write(ctx, []pair{{key, checkpoint}}, []span{{logPrefix, key}}); err != nil {
		return err
	}
	db.log = extent{first: db.log.next, next: db.log.next + 1, base: len(checkpoint)}
	return nil
}

func (c *commit) add(ctx context.Context, u Update) error {
	if u.Revision < c.revision {
		c.dropEvents(func(e Event) bool { return e.Revision > u.Revision })
		c.events, c.complete = slices.Clip(c.events), min(c.complete, u.Revision)
	}
	c.revision = u.Revision
	changes, err := c.addDocuments(ctx, u)
	if err != nil {
		return err
	}
	if u.Cause != nil {
		event := Event{Revision: u.Revision, Cause: *u.Cause, Documents: changes, Forgotten: u.Forget}
		c.events = append(c.events, event)
		c.entry.table(historyTable)
		setJSON(&c.entry, numbered("", event.Revision), event)
	}

	for _, layout := range u.Layouts {
		c.entry.table(layoutTables + layout.Chain)
		if layout.Reset {
			c.entry.clear()
		}
		c.entry.setAll(layout.Entries)
	}
	for name, owner := range u.Owners {
		c.entry.table(ownersTable)
		setJSON(&c.entry, name, owner)
		c.entry.table(recordsTables + name)
		c.entry.setAll(owner.Records)
	}
	if len(u.Dynamic) > 0 {
		c.entry.table(dynamicTable)
		c.entry.setAll(u.Dynamic)
	}
	c.entry.table(switchesTable)
	for _, id := range u.Forget {
		c.entry.set(numbered("", id), nil)
	}
	for _, sw := range u.Switches {
		setJSON(&c.entry, numbered("", sw.ID), encodeSwitch(sw))
	}
	return nil
}

func (c *commit) addDocuments(ctx context.Context, u Update) (changes []DocumentChange, err error) {
	c.entry.table(documentsTable)
	for _, name := range u.Delete {
		changes = append(changes, DocumentChange{Name: name, Before: c.documents[name]})
		delete(c.documents, name)
		c.entry.set(name, nil)
	}
	for _, doc := range u.Put {
		old := c.documents[doc.Name]
		if doc.Stored, err = c.addText(ctx, old, doc); isDamage(err) {
			return nil, err
		} else if err != nil {
			return nil, fmt.Errorf("document %s: %w", doc.Name, err)
		}
		doc.Text, doc.Splices = nil, nil
		if old == nil || old.Revision != doc.Revision { // Else it has only moved to another file.
			changes = append(changes, DocumentChange{Name: doc.Name, Before: old, After: &doc})
		}
		c.documents[doc.Name] = &doc
		setJSON(&c.entry, doc.Name, doc)
	}
	slices.SortFunc(changes, func(a, b DocumentChange) int { return strings.Compare(a.Name, b.Name) })
	return changes, nil
}

func (c *commit) addText(ctx context.Context, old *Document, doc Document) (TextRef, error) {
	if old != nil && doc.Splices != nil {
		next, worthwhile, err := old.Stored.spliced(doc.Splices)
		switch {
		case err != nil:
			return next, err
		case worthwhile:
			c.texts = append(c.texts, pair{next.key(), encodeSplices(doc.Splices)})
			return next, nil
		case doc.Text == nil:
			unwritten := append(slices.Clip(c.texts), pair{next.key(), encodeSplices(doc.Splices)})
			if doc.Text, err = readText(ctx, c.backend, next, unwritten); err != nil {
				return next, err
			}
		}
	}
	first := newFamily(doc.Text)
	c.texts, c.begun = append(c.texts, pair{first.key(), doc.Text}), append(c.begun, first.Family)
	return first, nil
}
