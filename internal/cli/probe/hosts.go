package probe

import (
	"context"
	"maps"
	"net/netip"
	"slices"
	"sync"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// hostLog dials each endpoint once, and gives the same answer however often a forecast asks.
type hostLog struct {
	dial existence.Prober
	// taken holds the addresses that Ready Nodes have, at which no silent Node's host is looked for.
	taken map[netip.Addr]bool

	mu     sync.Mutex
	states map[netip.AddrPort]existence.PortState
	// expected holds the endpoints that go along with the next dial.
	expected map[netip.AddrPort]bool
}

func newHostLog(dial existence.Prober, cluster []*nodes.Node) *hostLog {
	return &hostLog{
		dial:     dial,
		taken:    existence.AddressesOfReady(cluster),
		states:   map[netip.AddrPort]existence.PortState{},
		expected: map[netip.AddrPort]bool{},
	}
}

// awaitsTimeout says whether lease or talos has yet to presume the machine gone, after which the host is probed.
func awaitsTimeout(answer existence.Answer) bool {
	return slices.ContainsFunc(answer.Sources, func(verdict v1alpha1.SourceVerdict) bool {
		return existence.OutcomeOf(verdict) == existence.Waiting && slices.Contains(answer.Indirect, verdict.Source)
	})
}

// expect notes a Node whose host a forecast will come to. Time-outs end one by one, and each would cost a real wait of its own.
func (h *hostLog) expect(node *nodes.Node) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, endpoint := range node.KubeletEndpoints() {
		if !h.taken[endpoint.Addr()] {
			h.expected[endpoint] = true
		}
	}
}

// probe is an existence.Prober.
func (h *hostLog) probe(ctx context.Context, endpoints []netip.AddrPort) map[netip.AddrPort]existence.PortState {
	h.mu.Lock()
	defer h.mu.Unlock()
	if slices.ContainsFunc(endpoints, h.isNew) {
		h.dialWithExpected(ctx, endpoints)
	}
	states := make(map[netip.AddrPort]existence.PortState, len(endpoints))
	for _, endpoint := range endpoints {
		states[endpoint] = h.states[endpoint]
	}
	return states
}

func (h *hostLog) isNew(endpoint netip.AddrPort) bool {
	_, dialled := h.states[endpoint]
	return !dialled
}

func (h *hostLog) dialWithExpected(ctx context.Context, endpoints []netip.AddrPort) {
	for _, endpoint := range endpoints {
		h.expected[endpoint] = true
	}
	maps.DeleteFunc(h.expected, func(endpoint netip.AddrPort, _ bool) bool { return !h.isNew(endpoint) })
	due := slices.Collect(maps.Keys(h.expected))
	clear(h.expected)

	states := h.dial(ctx, due)
	for _, endpoint := range due {
		h.states[endpoint] = states[endpoint]
	}
}

func (h *hostLog) hasDialled() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return len(h.states) > 0
}
