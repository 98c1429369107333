package hcloud

import (
	"context"
	"errors"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"testing"
)

// churningList deletes and creates servers before it serves each page.
type churningList struct {
	mu          sync.Mutex
	random      *rand.Rand
	servers     []server
	nextID      int64
	size        int
	tellsLength bool
}

func (l *churningList) create(count int) {
	for range count {
		l.nextID++
		l.servers = append(l.servers, server{ID: l.nextID})
	}
}

func (l *churningList) read(_ context.Context, number int) (page, error) {
	runtime.Gosched()
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.random.IntN(5) == 0 {
		// A run can be longer than a page, and the creations can leave the total as it was.
		from := l.random.IntN(len(l.servers) + 1)
		run := min(1+l.random.IntN(3*l.size), len(l.servers)-from)
		l.servers = slices.Delete(l.servers, from, from+run)
		l.create(run * l.random.IntN(2))
	}
	total := len(l.servers)
	got := page{servers: slices.Clone(l.servers[min((number-1)*l.size, total):min(number*l.size, total)]), more: number*l.size < total}
	if l.tellsLength {
		got.last = (total + l.size - 1) / l.size
	}
	return got, nil
}

func TestScanSeesEveryServerThatOutlivesIt(t *testing.T) {
	for seed := range uint64(500) {
		list := &churningList{random: rand.New(rand.NewPCG(seed, 0)), size: 4, tellsLength: seed%4 != 0}
		list.create(list.random.IntN(400))
		older := list.nextID
		first, _ := list.read(t.Context(), 1)
		seen, err := scan(t.Context(), first, list.read)
		if err != nil {
			t.Fatal(err)
		}
		times := map[int64]int{}
		for _, s := range seen {
			times[s.ID]++
		}
		for _, s := range list.servers {
			if s.ID <= older && times[s.ID] != 1 {
				t.Fatalf("seed %d: server %d is listed %d times", seed, s.ID, times[s.ID])
			}
		}
	}
}

func TestScanFailsOnAnyFailedPageAndOnAListWithNoEnd(t *testing.T) {
	full := page{servers: []server{{ID: 1}}, more: true, last: 30}
	for failing := 1; failing <= 30; failing++ {
		_, err := scan(t.Context(), full, func(_ context.Context, number int) (page, error) {
			if number == failing {
				return page{}, errNotAPI
			}
			return page{servers: full.servers, more: number < 30}, nil
		})
		if !errors.Is(err, errNotAPI) {
			t.Errorf("page %d failed: got %v", failing, err)
		}
	}
	if _, err := scan(t.Context(), full, func(context.Context, int) (page, error) { return full, nil }); err == nil {
		t.Error("a list with no end gave no error")
	}
}
