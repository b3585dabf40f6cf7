package document

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestDifferences(t *testing.T) {
	for _, test := range []struct {
		before, after string
		want          []string
	}{
		{"{a: 1, b: [x]}", "# a comment\nb: x\na: '1'", nil},
		{"{a: 1, b: 2}", `{"a": 3, "c": {"d": []}}`, []string{"a: 1 > 3", "c:  > {d: []}", "b: 2 > "}},
		{"to: [a, b]", "to: [a, c, b]", []string{"to:  > c"}},
		{"to: a", "to: [a, b]", []string{"to:  > b"}},
		{"rules: [{id: x, ports: 1}, {id: y}]", "rules: [{id: y}, {id: x, ports: 2}]", []string{"rules[x].ports: 1 > 2", "rules: reordered"}},
		{"rules: [{a: 1}, {a: 2, b: 5}]", "rules: [{a: 1}, {a: 3, b: 5}]", []string{"rules[2].a: 2 > 3"}},
		{"rules: [{a: 1}, {a: 1}, {a: 2}]", "rules: [{a: 0}, {a: 1}]", []string{"rules[1]:  > {a: 0}", "rules[2]: {a: 1} > ", "rules[3]: {a: 2} > "}},
		{"rules: [{id: x, a: 1}]", "rules: [{id: y, a: 1}]", []string{"rules[y]:  > {id: y, a: 1}", "rules[x]: {id: x, a: 1} > "}},
	} {
		differences, compared := Differences([]byte(test.before), []byte(test.after))
		var got []string
		for _, d := range differences {
			if d.Reordered {
				got = append(got, d.Path+": reordered")
			} else {
				got = append(got, fmt.Sprintf("%s: %s > %s", d.Path, d.Before, d.After))
			}
		}
		assert.True(t, compared)
		assert.Equal(t, test.want, got, test.after)
	}
}
