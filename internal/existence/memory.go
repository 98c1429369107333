package existence

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/text"
)

// Memory holds what is known of each Node from while it showed life: its machine, and the verdicts that it has refuted.
// It also carries the History. It outlives records, policies and restarts. The zero value is empty.
type Memory struct {
	mu         sync.Mutex
	identities map[types.UID][]Identity
	tokens     map[types.UID][]string
	history    nodes.History
	version    uint64
	// lost are the Nodes whose refuted verdicts may have been lost, and lostFor the kinds of source that know it.
	lost    []types.UID
	lostFor []string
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

// Drop forgets a deleted Node. Its machine alone is not worth a write, and leaves the store with the next one.
func (m *Memory) Drop(uid types.UID) {
	m.Forget(uid, "")
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.identities, uid)
}

// Retain forgets every Node that keep refuses.
func (m *Memory) Retain(keep func(types.UID) bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	before := len(m.tokens) + len(m.identities)
	maps.DeleteFunc(m.tokens, func(uid types.UID, _ []string) bool { return !keep(uid) })
	maps.DeleteFunc(m.identities, func(uid types.UID, _ []Identity) bool { return !keep(uid) })
	if len(m.tokens)+len(m.identities) != before {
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
func (m *Memory) Export(maxNodes int) map[string]string {
	m.mu.Lock()
	defer m.mu.Unlock()
	exported := map[string]string{}
	for _, lasting := range []bool{true, false} {
		for uid, tokens := range m.tokens {
			if len(exported) < maxNodes && slices.ContainsFunc(tokens, isLasting) == lasting {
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

// Lasting counts the Nodes that Export puts first.
func (m *Memory) Lasting() (count int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, tokens := range m.tokens {
		if slices.ContainsFunc(tokens, isLasting) {
			count++
		}
	}
	return count
}

var exportedTokens = regexp.MustCompile(`^\s*([0-9a-f]{12}(:stale|:[0-9a-f]{12})?(\s+|$))+$`)

// AreTokens says whether Export could have returned that.
func AreTokens(exported map[string]string) bool {
	for _, tokens := range exported {
		if !exportedTokens.MatchString(tokens) {
			return false
		}
	}
	return true
}

// StaleToken adds to a gone key that the id names a machine that was replaced.
func StaleToken(goneKey string) string { return goneKey + ":stale" }

func isLasting(token string) bool {
	key, _, refined := strings.Cut(token, ":")
	return !refined || token == StaleToken(key)
}

// Lose notes that the verdicts which those Nodes had refuted may have been lost.
func (m *Memory) Lose(uids []types.UID) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.lost = uids
	m.lostFor = nil
}

// LostToken stands for whatever a Node had refuted of one kind of source. The first call for a kind gives it to the Nodes of Lose.
func (m *Memory) LostToken(kind string) string {
	token := text.Digest(kind, "lost")
	m.mu.Lock()
	lost := m.lost
	if slices.Contains(m.lostFor, kind) {
		lost = nil
	} else {
		m.lostFor = append(m.lostFor, kind)
	}
	m.mu.Unlock()
	for _, uid := range lost {
		m.Add(uid, token)
	}
	return token
}

// Clone returns a copy of the contents.
func (m *Memory) Clone() *Memory {
	m.mu.Lock()
	defer m.mu.Unlock()
	clone := &Memory{history: m.history, identities: maps.Clone(m.identities), tokens: make(map[types.UID][]string, len(m.tokens))}
	for uid, tokens := range m.tokens {
		clone.tokens[uid] = slices.Clone(tokens)
	}
	return clone
}
