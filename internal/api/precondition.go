package api

import (
	"net/http"
	"strconv"
	"strings"

	"github.com/flowpact/flowpact/internal/api/problem"
	"github.com/flowpact/flowpact/internal/policy"
)

// Condition is the header by which a change to one document names the revision that it
// rests on. It is exported for huma to see.
type Condition struct {
	IfMatch string `header:"If-Match" example:"\"7\"" doc:"The ETag of the one document that is changed. The change gets 412 if that has another by now."`
}

func etagOf(revision uint64) string { return strconv.Quote(strconv.FormatUint(revision, 10)) }

// preconditions reads the header, for the document with a name or else the change's only one.
func (c Condition) preconditions(name string) ([]policy.Precondition, error) {
	if c.IfMatch == "" {
		return nil, nil
	}
	condition := policy.Precondition{Name: name, Any: c.IfMatch == "*"}
	if !condition.Any {
		for tag := range strings.SplitSeq(c.IfMatch, ",") {
			// A proxy that compresses a reply makes its tag weak, and a shell takes the quotes off.
			revision, err := strconv.ParseUint(strings.Trim(strings.TrimPrefix(strings.TrimSpace(tag), "W/"), `"`), 10, 64)
			if err != nil {
				return nil, problem.New(http.StatusBadRequest, `If-Match takes a document's revision in quotes, such as "7", or *`)
			}
			condition.Revisions = append(condition.Revisions, revision)
		}
	}
	return []policy.Precondition{condition}, nil
}
