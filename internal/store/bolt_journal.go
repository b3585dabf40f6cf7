package store

import (
	"bytes"
	"context"
	"encoding/binary"

	"go.etcd.io/bbolt"
)

// Append implements [Store].
func (b *Bolt) Append(_ context.Context, journal string, entry []byte, keep int) error {
	return b.db.Update(func(tx *bbolt.Tx) error {
		bucket, err := tx.CreateBucketIfNotExists([]byte("journal/" + journal))
		if err != nil {
			return err
		}
		n, _ := bucket.NextSequence()
		if err := bucket.Delete(binary.BigEndian.AppendUint64(nil, n-uint64(keep))); err != nil {
			return err
		}
		return bucket.Put(binary.BigEndian.AppendUint64(nil, n), entry)
	})
}

// Journal implements [Store].
func (b *Bolt) Journal(_ context.Context, journal string) (entries [][]byte, err error) {
	err = b.db.View(func(tx *bbolt.Tx) error {
		bucket := tx.Bucket([]byte("journal/" + journal))
		if bucket == nil {
			return nil
		}
		return bucket.ForEach(func(_, entry []byte) error {
			entries = append(entries, bytes.Clone(entry))
			return nil
		})
	})
	return entries, err
}
