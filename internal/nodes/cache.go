package nodes

import (
	"slices"
	"sync"
	"time"
)

// Cache holds a summary of every Node, in place of an informer's full objects. The zero value is empty.
// One goroutine at a time changes it.
type Cache struct {
	// OnChange, if set, is called after each change. old is nil for a new Node, and current for a deleted one.
	OnChange func(old, current *Node)
	// Clock, if set, has each Node's Since dated by it.
	Clock func() time.Time

	mu     sync.RWMutex
	all    []*Node
	places map[string]int
}

// Node returns the Node of that name, or nil.
func (c *Cache) Node(name string) *Node {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if i, ok := c.places[name]; ok {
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

// Put adds or replaces a Node. One that has its name and another UID counts as deleted.
func (c *Cache) Put(node *Node) {
	old := c.Node(node.Name)
	if old != nil && old.UID != node.UID {
		c.Remove(old)
		old = nil
	}
	c.mu.Lock()
	if c.places == nil {
		c.places = map[string]int{}
	}
	node = c.datedLocked(node)
	if old == nil {
		c.places[node.Name], c.all = len(c.all), append(c.all, node)
	} else {
		c.all[c.places[node.Name]] = node
	}
	c.mu.Unlock()
	c.changed(old, node)
}

// Remove drops a Node, given in its last state.
func (c *Cache) Remove(node *Node) {
	c.mu.Lock()
	node = c.datedLocked(node)
	if i, ok := c.places[node.Name]; ok {
		last := len(c.all) - 1
		c.all[i], c.places[c.all[last].Name] = c.all[last], i
		c.all[last], c.all = nil, c.all[:last]
		delete(c.places, node.Name)
	}
	c.mu.Unlock()
	c.changed(node, nil)
}

func (c *Cache) changed(old, current *Node) {
	if c.OnChange != nil {
		c.OnChange(old, current)
	}
}
