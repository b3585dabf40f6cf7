// Package spell finds the word that a misspelt one was meant to be.
package spell

import (
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Nearest returns the first choice that is closest to word, if it is close
// enough to be a slip of the fingers, and otherwise "".
func Nearest(word string, choices []string) (best string) {
	const longest = 64
	if len(word) > longest {
		return ""
	}
	word = strings.ToLower(word)
	least := min(len(word)/2, 2) + 1
	for _, choice := range choices {
		d := levenshtein.ComputeDistance(word, choice)
		if d == 2 && slices.Equal(slices.Sorted(slices.Values([]byte(word))), slices.Sorted(slices.Values([]byte(choice)))) {
			d = 1 // two letters have changed places
		}
		if d < least {
			best, least = choice, d
		}
	}
	return best
}
