package view

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/document"
	"github.com/flowpact/flowpact/internal/policy"
	"github.com/flowpact/flowpact/module"
)

// meterWait is how long a list of events waits for the switches' counters.
const meterWait = time.Second

// Events lists the recent events that fit a filter.
func (q *Queries) Events(ctx context.Context, filter client.EventFilter) (*client.EventList, error) {
	fits, err := eventTest(q.Policy(), filter)
	if err != nil {
		return nil, err
	}
	waiting, stop := context.WithTimeout(ctx, time.Duration(filter.WaitSeconds)*time.Second)
	defer stop()
	defer context.AfterFunc(q.Fleet.Life(), stop)()
	list := q.Fleet.Log().List(waiting, filter.After, filter.Limit, fits)

	counting, stop := context.WithTimeout(ctx, meterWait)
	defer stop()
	for _, d := range q.Fleet.Datapaths() {
		if n, err := d.Unreported(counting); err == nil { // A switch that stalls must not hide the events.
			list.Metered += n
		}
	}
	return list, nil
}

func eventTest(p *policy.Policy, f client.EventFilter) (func(*client.Event) bool, error) {
	var prefix module.Prefix
	if f.Address != "" {
		if err := prefix.UnmarshalText([]byte(f.Address)); err != nil {
			return nil, &document.Error{Message: "address: " + err.Error()}
		}
	}
	var ids []string
	if f.Switch != "" {
		switches, err := p.FindSwitches(f.Switch)
		if err != nil {
			return nil, err
		}
		for _, sw := range switches {
			ids = append(ids, policy.FormatID(sw.ID))
		}
	}
	return func(e *client.Event) bool {
		return (f.Rule == "" || e.Rule == f.Rule || strings.HasPrefix(e.Rule, f.Rule+"/")) &&
			(f.Switch == "" || slices.Contains(ids, e.Switch)) &&
			(f.Verdict == "" || e.Verdict == f.Verdict) &&
			(f.Address == "" || prefix.Contains(e.Source) || prefix.Contains(e.Destination)) &&
			(f.Port == 0 || e.SourcePort == f.Port || e.DestinationPort == f.Port)
	}, nil
}
