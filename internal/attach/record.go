package attach

import (
	"encoding/json"
	"fmt"
)

// recordKey is where a bridge's external_ids hold its record. There it outlasts a
// reboot, needs no controller, and goes when the bridge does.
const recordKey = "flowpact-attach"

const recordFormat = 1

// A record is what a bridge was before it was attached.
type record struct {
	Format   int      `json:"format"`
	Settings settings `json:"settings"`
	Tables   tables   `json:"tables"`
	// Known is set if the controller knew the switch already, and so is not to forget it.
	Known bool `json:"known,omitempty"`
	// Forwarded is set if the bridge had flows, other than this controller's.
	Forwarded bool `json:"forwarded,omitempty"`
	// Targets are the controllers that attach has given it since.
	Targets []string `json:"targets"`
}

// record returns nil for a bridge that is not attached.
func (b *bridge) record() (*record, error) {
	text := b.ExternalIDs[recordKey]
	if text == "" {
		return nil, nil
	}
	var r record
	if err := json.Unmarshal([]byte(text), &r); err != nil {
		return nil, fmt.Errorf("external_ids:%s of %s is damaged: %w", recordKey, b.Name, err)
	}
	if r.Format != recordFormat {
		return nil, fmt.Errorf("external_ids:%s of %s has the format %d; use the flowpact that attached it", recordKey, b.Name, r.Format)
	}
	return &r, nil
}

// encode is for this package's own types, which always have a JSON form.
func encode[T any](value T) []byte {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return text
}
