package existence

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/types"
)

// Memory holds, for each Node, the verdicts that it has refuted by showing life.
// It outlives records, policies and restarts. The zero value is empty.
type Memory struct {
	mu      sync.Mutex
	tokens  map[types.UID][]string
	version uint64
}

// Add remembers tokens for a Node.
func (m *Memory) Add(uid types.UID, tokens ...string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.tokens == nil {
		m.tokens = map[types.UID][]string{}
	}
	for _, token := range tokens {
		if !slices.Contains(m.tokens[uid], token) {
			m.tokens[uid] = append(m.tokens[uid], token)
			m.version++
		}
	}
}

// Knows says whether anything is remembered of the Node.
func (m *Memory) Knows(uid types.UID) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return len(m.tokens[uid]) > 0
}

// Has says whether that token is remembered for the Node.
func (m *Memory) Has(uid types.UID, token string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Contains(m.tokens[uid], token)
}

// Forget drops a token and those that extend it.
func (m *Memory) Forget(uid types.UID, token string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	before := len(m.tokens[uid])
	if before == 0 {
		return
	}
	m.tokens[uid] = slices.DeleteFunc(m.tokens[uid], func(t string) bool { return strings.HasPrefix(t, token) })
	if len(m.tokens[uid]) != before {
		m.version++
	}
	if len(m.tokens[uid]) == 0 {
		delete(m.tokens, uid)
	}
}

// ReplaceSuffix rewrites the end of every token that has it.
func (m *Memory) ReplaceSuffix(old, suffix string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, tokens := range m.tokens {
		for i, token := range tokens {
			if key, found := strings.CutSuffix(token, old); found && old != suffix {
				tokens[i] = key + suffix
				m.version++
			}
		}
	}
}

// Drop forgets a Node.
func (m *Memory) Drop(uid types.UID) { m.Forget(uid, "") }

// Retain forgets every Node that keep refuses.
func (m *Memory) Retain(keep func(types.UID) bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	before := len(m.tokens)
	maps.DeleteFunc(m.tokens, func(uid types.UID, _ []string) bool { return !keep(uid) })
	if len(m.tokens) != before {
		m.version++
	}
}

// Version changes whenever the contents do.
func (m *Memory) Version() uint64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.version
}

// Export returns the contents as text, keyed by Node UID, for at most that many Nodes. The first
// to be left out are those missed by a source that sees nothing, which any survey finds again.
func (m *Memory) Export(most int) map[string]string {
	m.mu.Lock()
	defer m.mu.Unlock()
	exported := map[string]string{}
	for _, lasting := range []bool{true, false} {
		for uid, tokens := range m.tokens {
			if len(exported) < most && slices.ContainsFunc(tokens, isLasting) == lasting {
				exported[string(uid)] = strings.Join(tokens, " ")
			}
		}
	}
	return exported
}

// Import adds what Export returned.
func (m *Memory) Import(exported map[string]string) {
	for uid, tokens := range exported {
		m.Add(types.UID(uid), strings.Fields(tokens)...)
	}
}

// StaleToken adds to a gone key that the id names a machine that was replaced.
func StaleToken(goneKey string) string { return goneKey + ":stale" }

func isLasting(token string) bool {
	key, _, refined := strings.Cut(token, ":")
	return !refined || token == StaleToken(key)
}
