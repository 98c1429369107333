package nodes

import (
	"slices"
	"sync"
	"time"
)

// Cache holds a summary of every Node, in place of an informer's full objects. The zero value is empty.
// One goroutine at a time may change a Cache.
type Cache struct {
	// OnChange, if set, is called after each change. old is nil for a new Node, and current for a deleted one.
	OnChange func(old, current *Node)
	// Clock, if set, is the clock by which the cache dates each Node's Since.
	Clock func() time.Time

	mu          sync.RWMutex
	all         []*Node
	indexByName map[string]int
}

// Node returns the Node of that name, or nil.
func (c *Cache) Node(name string) *Node {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if i, ok := c.indexByName[name]; ok {
		return c.all[i]
	}
	return nil
}

// Nodes returns every Node, in an order that seldom changes.
func (c *Cache) Nodes() []*Node {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return slices.Clone(c.all)
}

// Put adds or replaces a Node. A cached Node with the same name and another UID counts as deleted.
func (c *Cache) Put(node *Node) {
	old := c.Node(node.Name)
	if old != nil && old.UID != node.UID {
		c.Remove(old.Unseen())
		old = nil
	}
	c.mu.Lock()
	if c.indexByName == nil {
		c.indexByName = map[string]int{}
	}
	node = c.datedLocked(node)
	if old == nil {
		c.indexByName[node.Name] = len(c.all)
		c.all = append(c.all, node)
	} else {
		c.all[c.indexByName[node.Name]] = node
	}
	c.mu.Unlock()
	c.changed(old, node)
}

// Remove drops a Node, given in its last state.
func (c *Cache) Remove(node *Node) {
	c.mu.Lock()
	node = c.datedLocked(node)
	if i, ok := c.indexByName[node.Name]; ok {
		// The last Node fills the gap, so that no other Node has to move.
		last := len(c.all) - 1
		moved := c.all[last]
		c.all[i] = moved
		c.indexByName[moved.Name] = i

		c.all[last] = nil
		c.all = c.all[:last]
		delete(c.indexByName, node.Name)
	}
	c.mu.Unlock()
	c.changed(node, nil)
}

func (c *Cache) changed(old, current *Node) {
	if c.OnChange != nil {
		c.OnChange(old, current)
	}
}
