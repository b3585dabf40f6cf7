package rejection

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flowpact/flowpact/client"
)

// A memory is a journal that fails while it has an error.
type memory struct {
	entries [][]byte
	err     error
}

func (m *memory) Append(ctx context.Context, _ string, entry []byte, keep int) error {
	if err := errors.Join(m.err, ctx.Err()); err != nil {
		return err
	}
	m.entries = append(m.entries, entry)
	m.entries = m.entries[max(0, len(m.entries)-keep):]
	return nil
}

func (m *memory) Journal(context.Context, string) ([][]byte, error) { return m.entries, m.err }

func open(t *testing.T, store Store) *Log {
	t.Helper()
	l, err := Open(t.Context(), store, slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	return l
}

func failure(kind, module, match string, switches ...string) client.Finding {
	return client.Finding{
		Severity: client.SeverityError, Kind: kind, Rule: "t/r", Switches: switches,
		Sources: []client.Rule{{Name: "t/r", Module: module, Match: match}},
	}
}

func verdict(findings ...client.Finding) *client.Report {
	return &client.Report{Findings: findings, Transactions: []client.TransactionChange{{Op: client.Added, Name: "t", Module: "flows"}}}
}

func ids(list *client.RejectionList) (ids []uint64) {
	for _, r := range list.Rejections {
		ids = append(ids, r.ID)
	}
	return ids
}

func all(l *Log) *client.RejectionList {
	return l.List(client.RejectionFilter{Limit: 2 * Keep}, nil, time.Now())
}

func TestFilters(t *testing.T) {
	l := open(t, &memory{})
	l.Add(t.Context(), "ci", verdict(failure("dependency", "firewall", "tcp.dst == 80")), nil)
	l.Add(t.Context(), "Deploy", verdict(failure("shadowing", "flows", "tcp.dst == 22", "edge")), nil)
	l.Add(t.Context(), "ci", verdict(failure("shadowing", "lb", "udp", "core"), failure("dependency", "flows", "arp", "*")), nil)

	for _, test := range []struct {
		filter    client.RejectionFilter
		selectors []string
		want      []uint64
	}{
		{want: []uint64{3, 2, 1}},
		{filter: client.RejectionFilter{Kind: "dependency"}, want: []uint64{3, 1}},
		{filter: client.RejectionFilter{Module: "firewall"}, want: []uint64{1}},
		{filter: client.RejectionFilter{Module: "flows"}, want: []uint64{3, 2, 1}},
		{filter: client.RejectionFilter{Module: "lb", Kind: "limit"}},
		{filter: client.RejectionFilter{Switch: "edge"}, selectors: []string{"edge"}, want: []uint64{2, 1}},
		{filter: client.RejectionFilter{Switch: "other"}, selectors: []string{"other", "*"}, want: []uint64{3, 1}},
		{filter: client.RejectionFilter{Search: " TCP.dst  deploy"}, want: []uint64{2}},
		{filter: client.RejectionFilter{Since: time.Now().Add(time.Hour)}},
	} {
		test.filter.Limit = 10
		list := l.List(test.filter, test.selectors, time.Now())
		assert.Equal(t, test.want, ids(list), "%+v", test.filter)
		assert.Equal(t, len(test.want), list.Total)
		assert.Equal(t, []string{"firewall", "flows", "lb"}, list.Modules)
	}
}

func TestPagesHoldStillWhileMoreArrive(t *testing.T) {
	l := open(t, &memory{})
	add := func() { l.Add(t.Context(), "ci", verdict(failure("limit", "lb", "1")), nil) }
	for range 4 {
		add()
	}
	page := l.List(client.RejectionFilter{Limit: 2}, nil, time.Now())
	require.Equal(t, []uint64{4, 3}, ids(page))
	add()
	page = l.List(client.RejectionFilter{Limit: 2, Before: page.Next}, nil, time.Now())
	assert.Equal(t, []uint64{2, 1}, ids(page))
	assert.Zero(t, page.Next)
	assert.Equal(t, 5, page.Total)
}

func TestOnlyTheNewestAreKeptAndARestartHasTheSame(t *testing.T) {
	store := &memory{}
	l := open(t, store)
	var writers sync.WaitGroup
	for range 4 {
		writers.Go(func() {
			for range Keep/4 + 2 {
				l.Add(t.Context(), "ci", verdict(failure("limit", "lb", "1")), nil)
			}
			assert.NotEmpty(t, all(l).Rejections)
		})
	}
	writers.Wait()
	kept := all(l).Rejections
	require.Len(t, kept, Keep)
	assert.Equal(t, []uint64{Keep + 8, 9}, []uint64{kept[0].ID, kept[Keep-1].ID})

	before, _ := json.Marshal(kept)
	after, _ := json.Marshal(all(open(t, store)).Rejections)
	assert.Equal(t, before, after)
}

func TestAHugeVerdictFits(t *testing.T) {
	for name, letter := range map[string]string{"plain": "a", "wide": "語", "escaped": "\x01"} {
		t.Run(name, func(t *testing.T) {
			text := strings.Repeat(letter, 100_000)
			huge := verdict()
			for i := range 500 {
				f := failure("shadowing", "flows", text, fmt.Sprint(i%100, text[:300]))
				f.Message, f.Witness, f.Advice = text, text, []string{text, text}
				for range 50 {
					f.By, f.Sources = append(f.By, text), append(f.Sources, client.Rule{Name: text, Module: "flows", File: text, Actions: text})
				}
				huge.Findings = append(huge.Findings, f)
				huge.Transactions = append(huge.Transactions, client.TransactionChange{Op: client.Added, Name: text, Module: "flows"})
			}
			store := &memory{}
			l := open(t, store)
			l.Add(t.Context(), "ci", huge, nil)

			assert.LessOrEqual(t, len(store.entries[0]), MaxSize)
			r := all(l).Rejections[0]
			assert.Equal(t, 500, r.Errors)
			assert.True(t, utf8.ValidString(r.Findings[0].Message))
			assert.True(t, strings.HasPrefix(r.Findings[0].Message, letter) && strings.HasSuffix(r.Findings[0].Message, "…"))
			assert.Equal(t, text, huge.Findings[0].Sources[0].Match, "the submitter's verdict is whole")
		})
	}
}

func TestARareKindIsAmongTheFindingsThatAreKept(t *testing.T) {
	many := verdict(client.Finding{Severity: client.SeverityWarning, Kind: "undecided"})
	for range 100 {
		many.Findings = append(many.Findings, failure("shadowing", "flows", "1"))
	}
	many.Findings = append(many.Findings, failure("expectation", "router", "1"))
	l := open(t, &memory{})
	l.Add(t.Context(), "ci", many, nil)

	r := all(l).Rejections[0]
	assert.Equal(t, 101, r.Errors)
	assert.Equal(t, []string{"shadowing", "expectation"}, r.Kinds)
	require.Len(t, r.Findings, maxFindings)
	assert.Equal(t, "expectation", r.Findings[1].Kind)
}

func TestTroubleWithTheStore(t *testing.T) {
	store := &memory{entries: [][]byte{[]byte("{torn"), []byte("{}")}}
	l := open(t, store)
	assert.Empty(t, all(l).Rejections)

	gone, cancel := context.WithCancel(t.Context())
	cancel()
	l.Add(gone, "ci", verdict(failure("limit", "lb", "1")), nil)
	store.err = errors.New("disk full")
	l.Add(t.Context(), "ci", verdict(failure("limit", "lb", "1")), nil)
	assert.Equal(t, []uint64{2, 1}, ids(all(l)))

	_, err := Open(t.Context(), store, slog.New(slog.DiscardHandler))
	require.ErrorContains(t, err, "disk full")
	store.err = nil
	assert.Equal(t, []uint64{1}, ids(all(open(t, store))), "that of a submitter who has gone is stored")
}

func TestTimeline(t *testing.T) {
	now := time.Date(2030, 5, 17, 12, 34, 56, 0, time.UTC)
	for age, period := range map[time.Duration]time.Duration{
		0: time.Minute, time.Hour: time.Minute, 2 * time.Hour: 5 * time.Minute, day: 30 * time.Minute, 30 * day: 12 * time.Hour, 300 * day: 7 * day,
	} {
		line := timeline([]event{{now, "new"}, {now.Add(-age), "old"}}, time.Time{}, now)
		require.Equal(t, period, time.Duration(line.PeriodSeconds)*time.Second, age)
		assert.LessOrEqual(t, len(line.Periods), maxPeriods)
		holds := func(p client.Period, moment time.Time) int {
			if !moment.Before(p.Start) && moment.Before(p.Start.Add(period)) {
				return 1
			}
			return 0
		}
		for _, p := range line.Periods {
			assert.Equal(t, holds(p, now), p.Kinds["new"], age)
			assert.Equal(t, holds(p, now.Add(-age)), p.Kinds["old"], age)
		}
	}

	line := timeline([]event{{now.AddDate(1, 0, 0), "ahead"}, {time.Unix(0, 0), "behind"}}, time.Time{}, now)
	assert.Equal(t, map[string]int{"behind": 1}, line.Periods[0].Kinds)
	assert.Equal(t, map[string]int{"ahead": 1}, line.Periods[len(line.Periods)-1].Kinds)
}

func TestEachKindOfErrorHasItsOwnSwitches(t *testing.T) {
	l := open(t, &memory{})
	l.Add(t.Context(), "ci", verdict(failure("shadowing", "lb", "udp", "core"), failure("dependency", "flows", "arp", "edge")), nil)
	for kind, want := range map[string]int{"": 1, "dependency": 1, "shadowing": 0} {
		list := l.List(client.RejectionFilter{Switch: "edge", Kind: kind, Limit: 10}, []string{"edge"}, time.Now())
		require.Equal(t, want, list.Total, kind)
		periods := list.Timeline.Periods
		assert.Equal(t, want, periods[len(periods)-1].Kinds["dependency"]+periods[len(periods)-2].Kinds["dependency"])
		for _, r := range list.Rejections {
			assert.Equal(t, []string{"dependency", "shadowing"}, r.Kinds)
		}
	}
}
