package redfish

import (
	"context"
	"time"

	"nodecleanup.dev/node-cleanup/internal/existence"
)

const (
	// bmcsAtOnce bounds the connections, and with them the memory.
	bmcsAtOnce = 256
	// visitTimeout bounds all calls to a BMC with many systems.
	visitTimeout = 2 * time.Minute
	// briefWait is all that a round gives to a BMC that hung last time. The call goes on, so the next round knows if it is back.
	briefWait = time.Second
)

// patience is how long to wait for a BMC that hung last time.
type patience uint8

const (
	waitBriefly patience = iota
	// waitInFull is for the last check, after which a Node may be deleted for want of an opinion.
	waitInFull
)

func patienceFor(request existence.Request) patience {
	if request.Direct {
		return waitInFull
	}
	return waitBriefly
}

// visit does work at a BMC, once no other visit is under way there. After an error the work may still be going on.
func visit[T any](ctx context.Context, s *source, b *bmc, wait patience, work func(context.Context, *client) T) (T, error) {
	var none T
	if wait == waitBriefly && b.isHanging() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, s.briefWait)
		defer cancel()
	}
	select {
	case b.turn <- struct{}{}:
	case <-ctx.Done():
		return none, errTimeout
	}

	done := make(chan T, 1)
	panicked := make(chan error, 1)
	go func() {
		defer func() { <-b.turn }()
		defer existence.OnPanic(func(err error) { panicked <- err })
		// Other policies use the outcome too, so the work does not end with this one's round.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), visitTimeout)
		defer cancel()
		c := newClient(b.entry, s.env, s.roots, s.callTimeout)
		defer c.close()
		done <- work(ctx, c)
	}()
	select {
	case result := <-done:
		return result, nil
	case err := <-panicked:
		return none, err
	case <-ctx.Done():
		return none, errTimeout
	}
}

// list returns a listing from since that time.
func (s *source) list(ctx context.Context, b *bmc, wait patience, since time.Time) listing {
	if last := b.lastListing(); last.isFrom(since) {
		return last
	}
	listed, err := visit(ctx, s, b, wait, func(ctx context.Context, c *client) listing { return b.list(ctx, c, since) })
	if err != nil {
		return b.lastListing().failed(err)
	}
	return listed
}

// read returns a system for each path, from calls that begin now.
func (s *source) read(ctx context.Context, b *bmc, wait patience, paths []string) []system {
	systems, err := visit(ctx, s, b, wait, func(ctx context.Context, c *client) []system { return b.read(ctx, c, paths) })
	if err != nil {
		return unread(b.address, paths, err)
	}
	return systems
}
