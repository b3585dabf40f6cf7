// Package spell finds the word that a misspelt one was meant to be.
package spell

import (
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
	least := min(len(word)/3+2, 4)
	for _, choice := range choices {
		if d := levenshtein.ComputeDistance(strings.ToLower(word), choice); d < least {
			best, least = choice, d
		}
	}
	return best
}
