package sim

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// trace holds all that the operator has asked of the world in one play. A refactoring must leave the trace as it was.
type trace struct {
	// mu guards the lines, since the sources of one kind are called in goroutines.
	mu    sync.Mutex
	lines []traceLine
}

type traceLine struct {
	at time.Duration
	// stream names who was called. Only the order within one stream is the same in every run.
	stream string
	text   string
}

const (
	apiStream     = "api"
	membersStream = "members"
	probeStream   = "probe"
)

// String returns the lines by time, and those of one moment by stream.
func (t *trace) String() string {
	slices.SortStableFunc(t.lines, func(a, b traceLine) int {
		return cmp.Or(cmp.Compare(a.at, b.at), cmp.Compare(a.stream, b.stream))
	})
	var b strings.Builder
	for _, line := range t.lines {
		fmt.Fprintf(&b, "%s %s: %s\n", line.at, line.stream, line.text)
	}
	return b.String()
}

// traceCall adds a line to the trace, if the play has one. The details are written as JSON.
func (w *world) traceCall(stream, call string, details ...any) {
	if w.trace == nil {
		return
	}
	text := call
	for _, detail := range details {
		text += " " + string(must(json.Marshal(detail)))
	}
	w.trace.mu.Lock()
	defer w.trace.mu.Unlock()
	w.trace.lines = append(w.trace.lines, traceLine{at: w.Now().Sub(epoch), stream: stream, text: text})
}

func (w *world) traceRecord(call string, r *record) {
	w.traceCall(apiStream, call, r.Name, &r.Spec, &r.Status)
}

func (w *world) traceMemory(memory *existence.Memory) {
	if w.trace == nil {
		return
	}
	w.traceCall(apiStream, "SaveMemory", memory.Export(math.MaxInt), memory.AllIdentities(), memory.History())
}

func (w *world) traceEvent(key nodes.Key, eventType, reason, note string) {
	w.traceCall(apiStream, "Event", key.Name, eventType, reason, note)
}

func (p provider) traceGet(ids []infra.ID, direct bool) {
	if p.trace == nil {
		return
	}
	keys := make([]string, len(ids))
	for i, id := range ids {
		keys[i] = id.Key
	}
	p.traceCall(p.stream(), choose(direct, "Get directly", "Get"), keys)
}

func (p provider) traceList(keys infra.Keys) {
	if p.trace == nil {
		return
	}
	p.traceCall(p.stream(), "List", uint64(keys))
}

func (p provider) stream() string {
	return fmt.Sprintf("cloud of pool %d, project %d", p.pool, choose(p.second, 2, 1))
}

func (w *world) traceMembers(subjects []existence.Subject) {
	if w.trace == nil {
		return
	}
	names := make([]string, len(subjects))
	for i, subject := range subjects {
		names[i] = subject.Node.Name
	}
	w.traceCall(membersStream, "Look", names)
}
