// Package connect gives a source its credential and config files, a bounded way to reach its provider, and a session there.
package connect

import (
	"context"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/text"
)

// DialFunc opens a connection.
type DialFunc func(ctx context.Context, network, address string) (net.Conn, error)

// Env is all that a source gets from outside. A source is built anew when its Secret changes.
type Env struct {
	// Secret is nil if the policy names none.
	Secret *Secret
	Now    func() time.Time
	// Dial is nil outside tests.
	Dial DialFunc
	// Gate is shared by all sources that use this version of the Secret.
	Gate *Gate
	// Observe, if set, is told of every call to the provider.
	Observe func(outcome Outcome, took time.Duration)
	Leases  nodes.LeaseReader
	// Provider is set once it has been built, for the other policies that have the same source.
	Provider infra.Provider

	mu        sync.Mutex
	concealed []string
	closers   []func(context.Context)
}

// closeWithin is all the time that a source has to log out.
const closeWithin = 5 * time.Second

// OnClose is for a source's New. It adds what to do once the source is no longer used.
func (e *Env) OnClose(closer func(context.Context)) { e.closers = append(e.closers, closer) }

// Close ends the source's sessions.
func (e *Env) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), closeWithin)
	defer cancel()
	InParallel(e.closers, len(e.closers), func(_ int, closer func(context.Context)) { closer(ctx) })
}

// DialContext opens a connection, within a bounded time.
func (e *Env) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	if e.Dial != nil {
		return e.Dial(ctx, network, address)
	}
	return (&net.Dialer{Timeout: 10 * time.Second}).DialContext(ctx, network, address)
}

// Outcome classifies a call for the metrics.
type Outcome string

// The outcomes.
const (
	OutcomeAnswered  Outcome = "answered"
	OutcomeDenied    Outcome = "denied"
	OutcomeThrottled Outcome = "throttled"
	OutcomeFailed    Outcome = "failed"
)

// Record reports one call that took that long.
func (e *Env) Record(outcome Outcome, took time.Duration) {
	if e.Observe != nil {
		e.Observe(outcome, took)
	}
}

const (
	// Concealing anything shorter would shred ordinary words.
	shortestCredential = 4
	// Session tokens come and go for as long as a source lives.
	mostConcealed  = 64
	longestMessage = 400
)

// Conceal names credentials that Scrub must remove. Providers and proxies echo them in errors.
func (e *Env) Conceal(credentials ...string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, credential := range credentials {
		if len(credential) < shortestCredential || slices.Contains(e.concealed, credential) {
			continue
		}
		if len(e.concealed) == mostConcealed {
			// The first ones come from the Secret, and stay.
			e.concealed = slices.Delete(e.concealed, mostConcealed/2, mostConcealed/2+1)
		}
		e.concealed = append(e.concealed, credential)
	}
}

// Scrub makes a source's message fit for a status or a log: short, on one line, with no credential.
func (e *Env) Scrub(message string) string {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, credential := range e.concealed {
		message = strings.ReplaceAll(message, credential, "[redacted]")
	}
	return text.Clip(text.Line(message), longestMessage)
}
