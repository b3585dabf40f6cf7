package main

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strconv"
	"text/tabwriter"
)

// A unit writes a number.
type unit func(float64) string

func seconds(n float64) string {
	if n < 1 {
		return fmt.Sprintf("%.1f ms", 1000*n)
	}
	return fmt.Sprintf("%.2f s", n)
}

func count(n float64) string     { return strconv.FormatFloat(n, 'f', -1, 64) }
func megabytes(n float64) string { return fmt.Sprintf("%.0f MB", n/1e6) }
func megabits(n float64) string  { return fmt.Sprintf("%.0f Mbit/s", 8*n/1e6) }

// A figure has one sample from each round.
type figure []float64

func (s *side[Result]) figure(pick func(Result) float64) (f figure) {
	for _, result := range s.results {
		f = append(f, pick(result))
	}
	return f
}

// in writes the median, and half of the range as a share of it.
func (f figure) in(u unit) string {
	text := u(median(f))
	if spread := (slices.Max(f) - slices.Min(f)) / 2 / median(f); spread >= 0.005 {
		text += fmt.Sprintf(" ±%.0f%%", 100*spread)
	}
	return text
}

// A bar is what flowpact's median must do beside the peer's. The zero bar asks nothing.
type bar struct {
	text string
	met  func(ours, peer float64) bool
}

func atMost(ratio float64) bar {
	return bar{fmt.Sprintf("ratio <= %.3g", ratio), func(ours, peer float64) bool { return ours <= ratio*peer }}
}

// tenfold is the bar for ten times the work.
var tenfold = atMost(12)

func atLeast(ratio float64) bar {
	return bar{fmt.Sprintf("ratio >= %.3g", ratio), func(ours, peer float64) bool { return ours >= ratio*peer }}
}

func noMoreThan(limit float64) bar {
	return bar{"at most " + count(limit), func(ours, _ float64) bool { return ours <= limit }}
}

// A table is printed in sections, each as soon as its workload ends.
type table struct {
	out       io.Writer
	text      bytes.Buffer
	section   *tabwriter.Writer
	bars, met int
}

func (t *table) start(title, ours, peer string) {
	if t.section == nil {
		t.section = tabwriter.NewWriter(&t.text, 0, 0, 3, ' ', 0)
	}
	fmt.Fprintf(t.section, "\n%s\n\t%s\t%s\tratio\tbar\n", title, ours, peer)
}

// row adds a line. The peer may have no figure.
func (t *table) row(name string, u unit, ours, peer figure, goal bar) {
	theirs, ratio, verdict, base := "", "", "", 0.0
	if peer != nil {
		if theirs, base = peer.in(u), median(peer); base != 0 {
			ratio = fmt.Sprintf("%.3g", median(ours)/base)
		}
	}
	if goal.met != nil {
		t.bars, verdict = t.bars+1, "MISSED: "
		if goal.met(median(ours), base) {
			t.met, verdict = t.met+1, "met: "
		}
	}
	fmt.Fprintf(t.section, "  %s\t%s\t%s\t%s\t%s\n", name, ours.in(u), theirs, ratio, verdict+goal.text)
}

func (t *table) flush() error {
	if t.section == nil {
		return nil
	}
	if err := t.section.Flush(); err != nil {
		return err
	}
	_, err := t.text.WriteTo(t.out)
	return err
}

func (t *table) sumUp() { fmt.Fprintf(t.out, "\n%d of %d bars are met.\n", t.met, t.bars) }

// A comparison makes rows of two sides.
type comparison[Result any] struct {
	table      *table
	ours, peer *side[Result]
}

func compare[Result any](t *table, title string, ours, peer *side[Result]) comparison[Result] {
	t.start(title, ours.name, peer.name)
	return comparison[Result]{t, ours, peer}
}

func (c comparison[Result]) row(name string, u unit, goal bar, pick func(Result) float64) {
	c.table.row(name, u, c.ours.figure(pick), c.peer.figure(pick), goal)
}
