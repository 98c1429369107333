package redfish

import "sync"

// A BMC's few connections and its lockout are the same for every policy, and outlast an edit of the Secret.
// So what guards them belongs to the process, and not to one source.
var (
	turns sharedTable[string, chan struct{}]
	bmcs  sharedTable[entry, *bmc]
)

// acquire returns the entry's BMC. Each call needs a release.
func acquire(e entry) *bmc {
	turn := turns.acquire(e.address, func() chan struct{} { return make(chan struct{}, 1) })
	return bmcs.acquire(e, func() *bmc { return &bmc{entry: e, turn: turn} })
}

func (b *bmc) release() {
	bmcs.release(b.entry)
	turns.release(b.address)
}

// sharedTable holds each value for as long as it has a user.
type sharedTable[K comparable, V any] struct {
	mu   sync.Mutex
	rows map[K]*sharedRow[V]
}

type sharedRow[V any] struct {
	value V
	users int
}

func (t *sharedTable[K, V]) acquire(key K, create func() V) V {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.rows == nil {
		t.rows = map[K]*sharedRow[V]{}
	}
	if t.rows[key] == nil {
		t.rows[key] = &sharedRow[V]{value: create()}
	}
	t.rows[key].users++
	return t.rows[key].value
}

func (t *sharedTable[K, V]) release(key K) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.rows[key].users--
	if t.rows[key].users == 0 {
		delete(t.rows, key)
	}
}
