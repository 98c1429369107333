// Package terminal prints for people and for programs. Nothing that passes through this package can act on a terminal.
package terminal

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/term"
	"k8s.io/apimachinery/pkg/util/duration"

	"nodecleanup.dev/node-cleanup/internal/text"
)

// Style is the parameter of an ANSI graphics sequence.
type Style string

// The styles.
const (
	Plain  Style = ""
	Bold   Style = "1"
	Red    Style = "31"
	Green  Style = "32"
	Yellow Style = "33"
)

// Is says whether the writer is a terminal that understands ANSI sequences.
func Is(w io.Writer) bool {
	file, ok := w.(*os.File)
	if !ok {
		return false
	}
	return term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}

// WantsColour says whether the writer is a terminal, and NO_COLOR is not set.
func WantsColour(w io.Writer) bool { return Is(w) && os.Getenv("NO_COLOR") == "" }

// Page collects lines, and rows whose labels line up. The zero value is empty and has no colour.
type Page struct {
	Colour bool
	// LabelWidth, if set, is the least width of the labels, so that the values of all blocks line up.
	LabelWidth int
	done       strings.Builder
	rows       []row
}

type row struct {
	style Style
	label string
	value string
}

// Line adds a line, and ends a block of rows.
func (p *Page) Line(style Style, format string, args ...any) {
	p.flush()
	line := text.Line(fmt.Sprintf(format, args...))
	p.done.WriteString(p.paint(style, line) + "\n")
}

// Gap adds an empty line, unless the page is empty.
func (p *Page) Gap() {
	p.flush()
	if p.done.Len() > 0 {
		p.done.WriteString("\n")
	}
}

// Heading starts a block.
func (p *Page) Heading(format string, args ...any) {
	p.Gap()
	p.Line(Bold, format, args...)
}

// Row adds an indented label and its value. The style is the label's.
func (p *Page) Row(style Style, label, format string, args ...any) {
	value := fmt.Sprintf(format, args...)
	p.rows = append(p.rows, row{style: style, label: text.Line(label), value: text.Line(value)})
}

// Quote adds lines that keep their own indentation, after a margin.
func (p *Page) Quote(margin, lines string) {
	p.flush()
	for line := range strings.Lines(lines) {
		indent := len(line) - len(strings.TrimLeft(line, " "))
		p.done.WriteString(margin + strings.Repeat(" ", indent) + text.Line(line) + "\n")
	}
}

// String returns the page.
func (p *Page) String() string {
	p.flush()
	return p.done.String()
}

// flush writes out the pending rows, with their values in one column.
func (p *Page) flush() {
	width := p.LabelWidth
	for _, r := range p.rows {
		width = max(width, utf8.RuneCountInString(r.label))
	}
	for _, r := range p.rows {
		padding := strings.Repeat(" ", width-utf8.RuneCountInString(r.label)+2)
		line := "  " + p.paint(r.style, r.label) + padding + r.value
		p.done.WriteString(strings.TrimRight(line, " ") + "\n")
	}
	p.rows = nil
}

func (p *Page) paint(style Style, s string) string {
	if !p.Colour || style == Plain || s == "" {
		return s
	}
	return "\x1b[" + string(style) + "m" + s + "\x1b[0m"
}

// When words a time, and how far it lies from now.
func When(at, now time.Time) string {
	away := at.Sub(now).Round(time.Second)
	switch {
	case away > 0:
		return fmt.Sprintf("%s (in %s)", text.Time(at), duration.HumanDuration(away))
	case away < 0:
		return fmt.Sprintf("%s (%s ago)", text.Time(at), duration.HumanDuration(-away))
	default:
		return text.Time(at) + " (now)"
	}
}
