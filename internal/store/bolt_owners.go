package store

import (
	"encoding/json"
	"errors"
	"fmt"

	"go.etcd.io/bbolt"
)

func (s *State) loadOwners(owners *bbolt.Bucket) error {
	s.Owners = map[string]Owner{}
	return owners.ForEachBucket(func(name []byte) error {
		bucket, owner := owners.Bucket(name), Owner{Records: map[string][]byte{}}
		if err := json.Unmarshal(bucket.Get(headerKey), &owner); err != nil {
			return fmt.Errorf("owner %s: %w", name, err)
		}
		s.Owners[string(name)] = owner
		return bucket.Bucket(recordsBucket).ForEach(func(key, value []byte) error {
			owner.Records[string(key)] = append([]byte{}, value...)
			return nil
		})
	})
}

func (u Update) writeOwners(owners *bbolt.Bucket) error {
	for name, owner := range u.Owners {
		if err := owner.write(owners, name); err != nil {
			return fmt.Errorf("records of %s: %w", name, err)
		}
	}
	return nil
}

func (o Owner) write(owners *bbolt.Bucket, name string) error {
	header, err := json.Marshal(o)
	if err != nil {
		return err
	}
	bucket, err := owners.CreateBucketIfNotExists([]byte(name))
	if err != nil {
		return err
	}
	records, err := bucket.CreateBucketIfNotExists(recordsBucket)
	if err != nil {
		return err
	}
	return errors.Join(bucket.Put(headerKey, header), writeEntries(records, o.Records))
}
