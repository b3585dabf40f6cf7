package ovsdb

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
)

// Select reads every row of a table once. The row is a struct of columns, with
// json tags, and may embed others.
func Select[Row any](ctx context.Context, c *Conn, table Table) ([]Row, error) {
	request := struct {
		Op      string   `json:"op"`
		Table   Table    `json:"table"`
		Where   []clause `json:"where"`
		Columns []string `json:"columns"`
	}{Op: "select", Table: table, Where: []clause{}}
	for _, field := range reflect.VisibleFields(reflect.TypeFor[Row]()) {
		if !field.Anonymous {
			request.Columns = append(request.Columns, field.Tag.Get("json"))
		}
	}
	var results [1]struct {
		Rows           []Row
		Error, Details string
	}
	err := c.call(ctx, func(text json.RawMessage) error { return json.Unmarshal(text, &results) }, "transact", encode(database), encode(request))
	if err != nil {
		return nil, err
	}
	if result := results[0]; result.Error != "" {
		return nil, fmt.Errorf("the database refuses to show %s: %s: %s", table, result.Error, result.Details)
	}
	return results[0].Rows, nil
}
