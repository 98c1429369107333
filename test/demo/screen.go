package main

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"
)

const (
	margin = "   "
	// width is that of a quoted message, and hangingMargin puts it under the third column.
	width         = 72
	hangingMargin = margin + "              "
)

// screen lays out all that the demo prints.
type screen struct {
	out io.Writer

	mu sync.Mutex
	// started is the time of the first line, and inLines is true while lines follow each other.
	started time.Time
	inLines bool
}

func (s *screen) print(text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.inLines = false
	_, _ = io.WriteString(s.out, text)
}

func (s *screen) heading(title string) { s.print("\n" + title + "\n") }

func (s *screen) say(format string, args ...any) {
	s.print(indent(margin, fmt.Sprintf(format, args...)))
}

// block sets a text of several lines apart.
func (s *screen) block(text string) { s.print("\n" + indent(margin, text)) }

// line prints one thing that was done or seen, with the time since the first.
func (s *screen) line(kind, text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.inLines {
		_, _ = fmt.Fprintln(s.out)
	}
	s.started, s.inLines = cmp.Or(s.started, time.Now()), true
	_, _ = fmt.Fprintf(s.out, "%s%3.0fs  %-6s  %s\n", margin, time.Since(s.started).Seconds(), kind, text)
}

// quote prints a message of the operator's under the last line. A command in it starts a line, to stay in one piece.
func (s *screen) quote(message string) {
	var lines []string
	for word := range strings.FieldsSeq(message) {
		if last := len(lines) - 1; last >= 0 && len(lines[last])+len(word) < width && !strings.HasSuffix(lines[last], "run:") {
			lines[last] += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	_, _ = io.WriteString(s.out, indent(hangingMargin+"| ", strings.Join(lines, "\n")))
}

// progress announces a step that may be long, and shows signs of life until it ends.
func (s *screen) progress(what string, step func() error) error {
	s.say("%s", what)
	done := make(chan error, 1)
	go func() { done <- step() }()
	for started := time.Now(); ; {
		select {
		case err := <-done:
			return err
		case <-time.After(30 * time.Second):
			s.say("  still at it (%s)", time.Since(started).Round(time.Second))
		}
	}
}

func indent(prefix, text string) string {
	var indented strings.Builder
	for line := range strings.Lines(text) {
		indented.WriteString(strings.TrimRight(prefix+line, " \n") + "\n")
	}
	return indented.String()
}
