// Package offline lets the engine run with no API server and no waiting: on a virtual clock, and a cluster that only takes notes.
package offline

import (
	"container/heap"
	"time"
)

// Clock is a time that moves only from one task to the next. A Clock is not safe for concurrent use.
type Clock struct {
	now   time.Time
	tasks tasks
	// serial numbers the tasks, to order those of one moment.
	serial int
}

// NewClock returns a clock that stands at that time.
func NewClock(start time.Time) *Clock { return &Clock{now: start} }

// Now returns the time.
func (c *Clock) Now() time.Time { return c.now }

// After has do called once that much time has passed. Tasks of one moment run in the order in which they came.
func (c *Clock) After(wait time.Duration, do func()) {
	c.serial++
	at := c.now.Add(max(wait, 0))
	heap.Push(&c.tasks, task{at: at, serial: c.serial, do: do})
}

// RunUntil runs the tasks that are due by end, and moves the clock there. The run ends early as soon as stop returns true.
func (c *Clock) RunUntil(end time.Time, stop func() bool) {
	for !stop() {
		if len(c.tasks) == 0 || c.tasks[0].at.After(end) {
			c.now = end
			return
		}
		next := heap.Pop(&c.tasks).(task)
		c.now = next.at
		next.do()
	}
}

type task struct {
	at     time.Time
	serial int
	do     func()
}

// tasks is a heap, with the earliest task on top.
type tasks []task

func (t tasks) Len() int      { return len(t) }
func (t tasks) Swap(i, j int) { t[i], t[j] = t[j], t[i] }

func (t tasks) Less(i, j int) bool {
	if t[i].at.Equal(t[j].at) {
		return t[i].serial < t[j].serial
	}
	return t[i].at.Before(t[j].at)
}

func (t *tasks) Push(item any) { *t = append(*t, item.(task)) }

func (t *tasks) Pop() any {
	last := (*t)[len(*t)-1]
	*t = (*t)[:len(*t)-1]
	return last
}
