// Package connect gives a source its credential and config files, a bounded way to reach its provider, and a session there.
package connect

import (
	"context"
	"net"
	"sync"
	"time"

	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/nodes"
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
	// Provider is nil until the source is first built. Other policies with the same source then share it.
	Provider infra.Provider

	mu        sync.Mutex
	concealed []string
	closers   []func(context.Context)
}

const (
	// closeTimeout is all the time that a source has to log out.
	closeTimeout = 5 * time.Second
	dialTimeout  = 10 * time.Second
)

// OnClose adds what to do once the source is no longer used. Only a source's New may call it.
func (e *Env) OnClose(closer func(context.Context)) {
	e.closers = append(e.closers, closer)
}

// Close ends the source's sessions.
func (e *Env) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	InParallel(e.closers, len(e.closers), func(_ int, closer func(context.Context)) {
		closer(ctx)
	})
}

// DialContext opens a connection, within a bounded time.
func (e *Env) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	if e.Dial != nil {
		return e.Dial(ctx, network, address)
	}
	dialer := net.Dialer{Timeout: dialTimeout}
	return dialer.DialContext(ctx, network, address)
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
