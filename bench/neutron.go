package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"

	"github.com/stretchr/testify/require"
)

// bulk makes resources in one call, and returns their ids.
func (c *controller) bulk(collection string, count int, item func(int) string) (ids []string, err error) {
	key := strings.ReplaceAll(collection, "-", "_")
	reply, err := c.request(http.MethodPost, "/v2.0/"+collection, fmt.Sprintf(`{%q: [%s]}`, key, list(count, ",", item)))
	if err != nil {
		return nil, err
	}
	var made map[string][]struct{ ID string }
	err = json.Unmarshal(reply, &made)
	for _, resource := range made[key] {
		ids = append(ids, resource.ID)
	}
	return ids, err
}

func (c *controller) create(collection string, count int, item func(int) string) []string {
	ids, err := c.bulk(collection, count, item)
	require.NoError(c.t, err)
	return ids
}

// together makes some calls at once, as many users would, and returns their time.
func (c *controller) together(n int, call func(i int) error) float64 {
	const atATime = 64
	errs, turns := make([]error, n), make(chan struct{}, atATime)
	took := timed(func() {
		var calls sync.WaitGroup
		for i := range n {
			turns <- struct{}{}
			calls.Go(func() {
				errs[i] = call(i)
				<-turns
			})
		}
		calls.Wait()
	})
	require.NoError(c.t, errors.Join(errs...))
	return took
}
