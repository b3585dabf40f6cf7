package client

import (
	"fmt"
	"strings"
)

// An Error is a request that failed, as an RFC 9457 problem. A conflict is not
// one: it is a [Report] that is not accepted.
type Error struct {
	// Status is the HTTP status: 422 for bad input, 404 for an unknown name, 401
	// for a wrong token, 403 for one that may not do this, 412 for a stale revision,
	// and 502 when a switch refused a change. Only after 504 may the change have been made.
	Status int    `json:"status"`
	Title  string `json:"title"`
	Detail string `json:"detail"`
	// Mistakes says what is wrong with the input, and where.
	Mistakes []Mistake `json:"errors,omitempty"`
	// Refusals holds the reasons of the switches that refused.
	Refusals []Refusal `json:"refusals,omitempty"`
	// Stale lists the documents that are not at the revision that the change expects.
	Stale []Stale `json:"stale,omitempty"`
}

// Stale is a document that has changed since the submitter saw it.
type Stale struct {
	Name string `json:"name"`
	// Seen is the revision that the change expects.
	Seen uint64 `json:"seen"`
	// Revision is the document's own, or 0 if there is no such document.
	Revision uint64 `json:"revision"`
	// Changes has the last ten that the submitter missed, newest first, as far as the history has them.
	Changes []Revision `json:"changes" nullable:"false"`
}

// Error returns one line for each mistake or refusal, and then the detail.
func (e *Error) Error() string {
	var lines []string
	for _, m := range e.Mistakes {
		lines = append(lines, m.String())
	}
	for _, r := range e.Refusals {
		lines = append(lines, r.String())
	}
	return strings.Join(append(lines, e.Detail), "\n")
}

// A Mistake is one thing wrong with the input.
type Mistake struct {
	// File, Line and Column place it in a document, as far as is known.
	File   string `json:"file,omitempty"`
	Line   int    `json:"line,omitempty"`
	Column int    `json:"column,omitempty"`
	// Location places it in the request instead, as in "body.files[0]".
	Location string `json:"location,omitempty"`
	Message  string `json:"message"`
}

// Place returns as much of "file:line:column" as is known, or the location.
func (m Mistake) Place() string {
	switch {
	case m.File == "":
		return m.Location
	case m.Line == 0:
		return m.File
	case m.Column == 0:
		return fmt.Sprintf("%s:%d", m.File, m.Line)
	}
	return fmt.Sprintf("%s:%d:%d", m.File, m.Line, m.Column)
}

func (m Mistake) String() string {
	if place := m.Place(); place != "" {
		return place + ": " + m.Message
	}
	return m.Message
}

// A Refusal is a switch's reason for not taking a change.
type Refusal struct {
	ID          string `json:"id"`
	Description string `json:"description,omitempty"`
	Reason      string `json:"reason"`
}

func (r Refusal) String() string {
	if r.Description == "" {
		return fmt.Sprintf("switch %s: %s", r.ID, r.Reason)
	}
	return fmt.Sprintf("switch %s (%s): %s", r.ID, r.Description, r.Reason)
}
