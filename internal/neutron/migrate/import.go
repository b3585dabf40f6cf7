package migrate

import (
	"fmt"
	"regexp"

	"github.com/flowpact/flowpact/internal/document"
	"github.com/flowpact/flowpact/internal/neutron/attr"
	"github.com/flowpact/flowpact/internal/neutron/resource"
)

// An Export is a file that has been read.
type Export struct {
	file string
	rows []row
}

// Read splits a file into rows. Its error is a [*document.Error].
func Read(file string, data []byte) (*Export, error) {
	rows, failure := read(data)
	if failure != nil {
		return nil, &document.Error{File: file, Line: failure.line, Message: failure.message}
	}
	return &Export{file, rows}, nil
}

// A RowsError names every bad row of an export that has so many Rows.
type RowsError struct {
	Mistakes document.Errors
	Rows     int
}

func (e *RowsError) Error() string { return e.Mistakes.Error() + "\n" + e.Summary() }

// Summary is the error without the rows.
func (e *RowsError) Summary() string {
	return fmt.Sprintf("bad rows: %d of %d; nothing was imported", len(e.Mistakes), e.Rows)
}

// Len counts the rows.
func (e *Export) Len() int { return len(e.rows) }

// Import creates the port forwardings that do not exist yet, and counts them.
// Its error is a [*RowsError].
func (e *Export) Import(tx *resource.Tx) (created int, err error) {
	var mistakes document.Errors
	made := map[resource.ID]*row{}
	for i := range e.rows {
		r := &e.rows[i]
		if err := r.create(tx, made); err != nil {
			message := anID.ReplaceAllStringFunc(err.Error(), func(id string) string {
				if earlier := made[resource.ID(id)]; earlier != nil {
					return id + " (" + earlier.place() + ")"
				}
				return id
			})
			if r.item > 0 {
				message = r.place() + ": " + message
			}
			mistakes = append(mistakes, &document.Error{File: e.file, Line: r.line, Message: message})
		}
	}
	if len(mistakes) > 0 {
		return 0, &RowsError{mistakes, len(e.rows)}
	}
	return len(made), nil
}

var anID = regexp.MustCompile(`[0-9a-f-]{36}`)

func (r *row) create(tx *resource.Tx, made map[resource.ID]*row) error {
	f, err := r.forwarding(tx.State)
	if err != nil {
		return err
	}
	if _, err := tx.FloatingIPs.Get(f.FloatingIPID); err != nil {
		return err
	}
	// One that was made through the API has another id. Two in one file are a mistake in it.
	same, named := tx.SameForwarding(&f), tx.Forwardings.Lookup(f.ID)
	switch {
	case named != nil && named != same:
		return fmt.Errorf("port forwarding %s exists with other values", f.ID)
	case same != nil && (same == named || f.ID == "" || made[same.ID] == nil):
		return nil
	}
	given := attr.Object{}
	for name, value := range map[string]string{
		"protocol": string(f.Protocol), "internal_port_id": string(f.PortID), "internal_ip_address": f.Address.String(),
		"external_port_range": f.External.String(), "internal_port_range": f.Internal.String(), "description": f.Description,
	} {
		if given[name], err = attr.Marshal(value); err != nil {
			return err
		}
	}
	stored, err := tx.Forwardings.Create(tx, f, given)
	if err == nil {
		made[stored.ID] = r
	}
	return err
}
