package ovsdb

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// An Operation is one step of a transaction.
type Operation struct {
	Op        string                     `json:"op"`
	Table     Table                      `json:"table"`
	Where     []clause                   `json:"where,omitzero"`
	Row       map[string]json.RawMessage `json:"row,omitzero"`
	Mutations []clause                   `json:"mutations,omitzero"`
	UUIDName  string                     `json:"uuid-name,omitzero"`
}

// A clause is a column, an operator and a value.
type clause [3]json.RawMessage

func newClause[T any](column, operator string, value T) clause {
	return clause{encode(column), encode(operator), encode(value)}
}

func byUUID(row UUID) []clause { return []clause{newClause("_uuid", "==", row)} }

// Insert adds a row, which later operations know by a [NamedUUID]. The row is a
// struct of columns, with json tags.
func Insert[Row any](table Table, name UUID, row Row) Operation {
	return Operation{Op: "insert", Table: table, Row: columnsOf(row), UUIDName: strings.TrimPrefix(string(name), namedPrefix)}
}

func columnsOf[Row any](row Row) (columns map[string]json.RawMessage) {
	if err := json.Unmarshal(encode(row), &columns); err != nil {
		panic(err)
	}
	return columns
}

// Update sets one column of a row.
func Update[T any](table Table, row UUID, column string, value T) Operation {
	return Operation{Op: "update", Table: table, Where: byUUID(row), Row: map[string]json.RawMessage{column: encode(value)}}
}

// SetKeys sets some keys of a map column and leaves its others. An empty value removes its key.
func SetKeys(table Table, row UUID, column string, keys Map) Operation {
	kept := maps.Clone(keys)
	maps.DeleteFunc(kept, func(_, value string) bool { return value == "" })
	return Operation{Op: "mutate", Table: table, Where: byUUID(row), Mutations: []clause{
		newClause(column, "delete", Set[string](slices.Sorted(maps.Keys(keys)))), newClause(column, "insert", kept),
	}}
}

// Transact makes all of the operations, or none. It does not wait for the switch to follow.
func (c *Conn) Transact(ctx context.Context, operations ...Operation) error {
	params := []json.RawMessage{encode(database)}
	for _, operation := range operations {
		params = append(params, encode(operation))
	}
	return c.call(ctx, func(text json.RawMessage) error {
		var results []struct{ Error, Details string }
		err := json.Unmarshal(text, &results)
		for _, result := range results {
			if result.Error != "" {
				return fmt.Errorf("the database refuses the change: %s: %s", result.Error, result.Details)
			}
		}
		return err
	}, "transact", params...)
}
