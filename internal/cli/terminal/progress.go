package terminal

import (
	"fmt"
	"io"
	"sync"
	"time"

	"nodecleanup.dev/node-cleanup/internal/text"
)

const (
	// clearLine moves a terminal's cursor to the start of its line, and erases the line.
	clearLine = "\r\x1b[K"
	// maxStepLength keeps a step on one row, as clearLine erases only one.
	maxStepLength = 70
)

// Progress says what a command is busy with, once that has taken a while. Quick work prints nothing.
type Progress struct {
	mu    sync.Mutex
	doing string
	stop  chan struct{}
	ended sync.WaitGroup
}

// StartProgress reports to w at that pace. A terminal shows one line that is rewritten; a log gets a line for each step.
func StartProgress(w io.Writer, pace time.Duration) *Progress {
	p := &Progress{stop: make(chan struct{})}
	p.ended.Go(func() { p.show(w, pace) })
	return p
}

// Doing names the step that starts now.
func (p *Progress) Doing(format string, args ...any) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.doing = text.Line(fmt.Sprintf(format, args...))
}

// Stop ends the reports, and clears the line.
func (p *Progress) Stop() {
	close(p.stop)
	p.ended.Wait()
}

func (p *Progress) currentStep() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.doing
}

func (p *Progress) show(w io.Writer, pace time.Duration) {
	started := time.Now()
	onTerminal := Is(w)
	ticker := time.NewTicker(pace)
	defer ticker.Stop()

	shown := ""
	for {
		select {
		case <-p.stop:
			if onTerminal && shown != "" {
				_, _ = io.WriteString(w, clearLine)
			}
			return
		case <-ticker.C:
		}
		step := p.currentStep()
		isNew := step != shown
		shown = step
		if step == "" {
			continue
		}
		if onTerminal {
			elapsed := time.Since(started).Round(time.Second)
			_, _ = fmt.Fprintf(w, "%s%s (%s)", clearLine, text.Clip(step, maxStepLength), elapsed)
		} else if isNew {
			_, _ = fmt.Fprintln(w, step+"...")
		}
	}
}
