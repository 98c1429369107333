package terminal

import (
	"fmt"
	"io"
	"sync"
	"time"

	"nodecleanup.dev/node-cleanup/internal/text"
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

func (p *Progress) show(w io.Writer, pace time.Duration) {
	const clearLine, oneRow = "\r\x1b[K", 70
	started, shown, rewrites := time.Now(), "", Is(w)
	ticker := time.NewTicker(pace)
	defer ticker.Stop()
	for {
		select {
		case <-p.stop:
			if rewrites && shown != "" {
				_, _ = io.WriteString(w, clearLine)
			}
			return
		case <-ticker.C:
		}
		p.mu.Lock()
		doing := p.doing
		p.mu.Unlock()
		switch {
		case doing == "":
		case rewrites:
			_, _ = fmt.Fprintf(w, "%s%s (%s)", clearLine, text.Clip(doing, oneRow), time.Since(started).Round(time.Second))
		case doing != shown:
			_, _ = fmt.Fprintln(w, doing+"...")
		}
		shown = doing
	}
}
