package main

import (
	"fmt"
	"log"
	"strings"
	"time"
)

// report is the table of results, in Markdown.
type report struct {
	rows []string
	// sweep is ours at the usual size, which the large cluster is held against.
	sweep *sweep
}

func (r *report) row(cells ...string) {
	row := "| " + strings.Join(cells, " | ") + " |"
	log.Print(row)
	r.rows = append(r.rows, row)
}

func outcome(met bool) string {
	if met {
		return "met"
	}
	return "**missed**"
}

// compare adds a measure whose target is a share of the peer's.
func (r *report) compare(measure, format string, ours, peer, share float64) {
	target := "0"
	if share > 0 {
		target = fmt.Sprintf("%g of the peer's; is %.3f", share, ours/peer)
	}
	r.row(measure, fmt.Sprintf(format, ours), fmt.Sprintf(format, peer), target, outcome(ours <= share*peer))
}

// limit adds a measure whose target is a number.
func (r *report) limit(measure, format string, ours, peer, most float64) {
	r.row(measure, fmt.Sprintf(format, ours), fmt.Sprintf(format, peer), fmt.Sprint("at most ", most), outcome(ours <= most))
}

// growth adds a measure of the tenfold cluster.
func (r *report) growth(measure, format string, large, peer, small float64) {
	r.row(measure, fmt.Sprintf(format, large), fmt.Sprintf(format, peer), fmt.Sprintf("12 times "+format+"; is %.1f", small, large/small), outcome(large <= 12*small))
}

func (r *report) note(measure, ours, peer string) { r.row(measure, ours, peer, "", "") }

func (r *report) String() string {
	return "| Measure | node-cleanup | Peer | Target | |\n|---|---|---|---|---|\n" + strings.Join(r.rows, "\n")
}

func seconds(span time.Duration) string { return fmt.Sprintf("%.1f s", span.Seconds()) }
