// Package hostprobe finds out whether hosts answer at a port. It opens a connection, sends nothing, and closes it.
package hostprobe

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/source/connect"
)

const (
	// Timeout outlasts the three seconds in which a router gives up on a host.
	Timeout = 5 * time.Second
	// maxOpen is how many endpoints share one wait.
	maxOpen = 1024
)

// New returns a Prober. dial is nil outside tests.
func New(dial connect.DialFunc) existence.Prober {
	if dial == nil {
		dial = (&net.Dialer{}).DialContext
	}
	return func(ctx context.Context, endpoints []netip.AddrPort) map[netip.AddrPort]existence.PortState {
		states := make(map[netip.AddrPort]existence.PortState, len(endpoints))
		var mu sync.Mutex
		var dials errgroup.Group
		dials.SetLimit(maxOpen)
		for _, endpoint := range endpoints {
			dials.Go(func() error {
				state := stateOf(ctx, dial, endpoint)
				mu.Lock()
				defer mu.Unlock()
				states[endpoint] = state
				return nil
			})
		}
		_ = dials.Wait() // No dial returns an error.
		return states
	}
}

func stateOf(ctx context.Context, dial connect.DialFunc, endpoint netip.AddrPort) existence.PortState {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	connection, err := dial(ctx, "tcp", endpoint.String())
	if err == nil {
		_ = connection.Close()
		return existence.PortAccepts
	}
	if errors.Is(err, syscall.ECONNREFUSED) {
		return existence.PortRefuses
	}
	return existence.PortSilent
}
