package redfish

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"
)

// pauseAfterRefusal keeps well clear of a lockout, which a few failed logins in a row bring on.
const pauseAfterRefusal = 30 * time.Minute

var errPausedAfterRefusal = fmt.Errorf("%w, and is asked only every %.0f minutes until its entry changes", errRefused, pauseAfterRefusal.Minutes())

// bmc is what is known of one entry's BMC. All sources that have the entry share it.
type bmc struct {
	entry
	// turn is held for the length of a visit. Entries with the same address share it.
	turn chan struct{}

	mu        sync.Mutex
	listing   listing
	refusedAt time.Time
	// hangs is true if the last visit ran out of time.
	hangs bool
}

// listing is the outcome of the last try to read all of a BMC's systems.
type listing struct {
	// at is when the try began, or zero if there has been none.
	at time.Time
	// systems keep their last known UUID while they cannot be read, so that a twin of theirs does not pass for unique.
	systems []system
	// err is why the BMC gave no list.
	err error
	// fingerprint is that of the certificate which the BMC showed, if it got that far.
	fingerprint string
}

// problem is why some of the BMC's systems could not be read, or nil.
func (l listing) problem() error {
	for _, s := range l.systems {
		if s.err != nil {
			return s.err
		}
	}
	return l.err
}

func (l listing) isFrom(since time.Time) bool { return !l.at.IsZero() && !l.at.Before(since) }

// failed returns the listing as it stands after a try that got no list.
func (l listing) failed(cause error) listing {
	systems := slices.Clone(l.systems)
	for i := range systems {
		systems[i].power = ""
		systems[i].err = cause
	}
	return listing{systems: systems, err: cause}
}

// followedBy returns the listing as it stands after those systems were read.
func (l listing) followedBy(systems []system) listing {
	for i := range systems {
		earlier := slices.IndexFunc(l.systems, func(s system) bool { return s.path == systems[i].path })
		if systems[i].uuid == "" && earlier >= 0 {
			systems[i].uuid = l.systems[earlier].uuid
		}
	}
	return listing{systems: systems}
}

func (b *bmc) lastListing() listing {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.listing
}

func (b *bmc) isHanging() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.hangs
}

// call makes the calls of one visit, unless the BMC has just refused the credential. The caller holds the turn.
func (b *bmc) call(now time.Time, calls func() error) error {
	b.mu.Lock()
	refusedAt := b.refusedAt
	b.mu.Unlock()
	if !refusedAt.IsZero() && now.Sub(refusedAt) < pauseAfterRefusal {
		return errPausedAfterRefusal
	}

	err := calls()

	b.mu.Lock()
	defer b.mu.Unlock()
	b.hangs = errors.Is(err, errTimeout)
	if errors.Is(err, errRefused) {
		b.refusedAt = now
		return errPausedAfterRefusal
	}
	return err
}

// list reads all of the BMC's systems, unless another policy has done so since that time.
func (b *bmc) list(ctx context.Context, c *client, since time.Time) listing {
	last := b.lastListing()
	if last.isFrom(since) {
		return last
	}
	startedAt := c.env.Now()
	var systems []system
	err := b.call(startedAt, func() error {
		paths, err := c.systemPaths(ctx)
		if err != nil {
			return err
		}
		systems, err = c.readSystems(ctx, paths)
		return err
	})

	next := last.followedBy(systems)
	if systems == nil {
		next = last.failed(err)
	}
	next.at = startedAt
	next.fingerprint = *c.seen.Load()
	b.mu.Lock()
	defer b.mu.Unlock()
	b.listing = next
	return next
}

// read returns a system for each path, as the BMC reports it now.
func (b *bmc) read(ctx context.Context, c *client, paths []string) []system {
	var systems []system
	err := b.call(c.env.Now(), func() (err error) {
		systems, err = c.readSystems(ctx, paths)
		return err
	})
	if systems == nil || errors.Is(err, errRefused) {
		return unread(b.address, paths, err)
	}
	return systems
}
