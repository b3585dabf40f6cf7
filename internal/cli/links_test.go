package cli_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestEveryLinkInTheManualLeadsSomewhere(t *testing.T) {
	t.Parallel()
	link, notInAnchor := regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`), regexp.MustCompile(`[^\w -]`)
	for _, page := range allPages(t) {
		for _, found := range link.FindAllStringSubmatch(readPage(t, page), -1) {
			target := page
			if found[1] != "" {
				target = filepath.Join(filepath.Dir(page), found[1])
			}
			if _, err := os.Stat(filepath.Join(checkout, target)); !assert.NoError(t, err, page) || found[2] == "" {
				continue
			}
			headings := pagePart.FindAllStringSubmatch(readPage(t, target), -1)
			assert.True(t, slices.ContainsFunc(headings, func(part []string) bool {
				return strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(part[1]), ""), " ", "-") == found[2]
			}), "%s: %s has no heading #%s", page, target, found[2])
		}
	}
}
