package hcloud

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"nodecleanup.dev/node-cleanup/internal/source/connect"
)

// Pages are offsets into the servers in order of id, so a deletion moves later
// servers to earlier pages, and a scan from the front can skip a live one.
// A scan from the back cannot: whatever moves, moves into pages yet to be read.
//
// For speed the pages are split into lanes, each read from the back. A server can
// still slip from one lane into the top of the lane below, so once all lanes are
// done, each top is read again, down to the servers that its lane had covered.

const (
	maxLanes = 6
	// pagesPerLane is the least that is worth a lane, as each lane but one costs a further call.
	pagesPerLane = 10
	maxPages     = 2000
	// maxExtraPages may follow the end that the first page named. The limit keeps an endless list from using up the quota.
	maxExtraPages = 100
)

// page is one reply of the list. Its servers are in order of id.
type page struct {
	servers []server
	more    bool
	// last is the number of the last page, or 0 if the API does not say.
	last int
}

type pageReader func(ctx context.Context, number int) (page, error)

// lane is a run of pages.
type lane struct {
	top, bottom int
	// covered is the highest id on its top page, or 0 if the list ended there.
	covered int64
}

// lanesOf splits the pages from 1 up to that number evenly.
func lanesOf(pages int) []lane {
	count := max(pages/pagesPerLane, 1)
	count = min(count, maxLanes)
	lanes := make([]lane, count)
	for i := range lanes {
		lanes[i] = lane{
			bottom: pages*i/count + 1,
			top:    pages * (i + 1) / count,
		}
	}
	return lanes
}

// scanCost is about how many more calls scan makes.
func scanCost(first page) int {
	if !first.more {
		return 0
	}
	seams := len(lanesOf(first.last)) - 1
	return first.last + seams
}

// scan returns every server that exists from before the first page was read until the scan ends.
func scan(ctx context.Context, first page, read pageReader) ([]server, error) {
	if !first.more {
		return first.servers, nil
	}
	s := &scanner{read: read}
	last, err := s.findEnd(ctx, max(first.last, 2))
	if err != nil {
		return nil, err
	}
	lanes := lanesOf(last - 1)
	if err := inParallel(ctx, lanes, s.readLane); err != nil {
		return nil, err
	}
	if err := inParallel(ctx, lanes[:len(lanes)-1], s.closeSeam); err != nil {
		return nil, err
	}
	seen := slices.Concat(s.pages...)
	slices.SortFunc(seen, compareIDs)
	return slices.CompactFunc(seen, func(a, b server) bool { return a.ID == b.ID }), nil
}

type scanner struct {
	read  pageReader
	mu    sync.Mutex
	pages [][]server
}

func (s *scanner) collect(ctx context.Context, number int) (page, error) {
	got, err := s.read(ctx, number)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pages = append(s.pages, got.servers)
	return got, err
}

// findEnd reads on from that page, as the list may have grown or not told its length.
func (s *scanner) findEnd(ctx context.Context, from int) (last int, err error) {
	if from > maxPages {
		return 0, fmt.Errorf("the list of servers has more than %d pages", maxPages)
	}
	for number := from; number <= from+maxExtraPages; number++ {
		got, err := s.collect(ctx, number)
		if err != nil {
			return 0, err
		}
		if !got.more {
			return number, nil
		}
	}
	return 0, fmt.Errorf("the list of servers does not end: it runs on for more than %d pages past the end that it named", maxExtraPages)
}

func (s *scanner) readLane(ctx context.Context, l *lane) error {
	for number := l.top; number >= l.bottom; number-- {
		got, err := s.collect(ctx, number)
		if err != nil {
			return err
		}
		if number == l.top && got.more {
			l.covered = got.servers[len(got.servers)-1].ID
		}
	}
	return nil
}

// closeSeam reads a lane's top again, down to the servers that the lane had covered.
func (s *scanner) closeSeam(ctx context.Context, l *lane) error {
	if l.covered == 0 {
		// The list ended in this lane, so no server can have slipped into it.
		return nil
	}
	for number := l.top; number >= 1; number-- {
		got, err := s.collect(ctx, number)
		if err != nil {
			return err
		}
		if len(got.servers) > 0 && got.servers[0].ID <= l.covered {
			return nil
		}
	}
	return nil
}

// inParallel returns the first error, which calls off the other lanes.
func inParallel(ctx context.Context, lanes []lane, do func(context.Context, *lane) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	connect.InParallel(lanes, len(lanes), func(i int, _ lane) {
		if err := do(ctx, &lanes[i]); err != nil {
			cancel(err)
		}
	})
	return context.Cause(ctx)
}
