package existence

import "nodecleanup.dev/node-cleanup/internal/nodes"

// History returns what was last given to SetHistory. Its maps and slices must not be changed.
func (m *Memory) History() nodes.History {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.history
}

// SetHistory has the history stored with the rest of the Memory.
func (m *Memory) SetHistory(history nodes.History) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.history.Equal(history) {
		m.history = history
		m.version++
	}
}
