package lease_test

import (
	"context"
	"testing"
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/source/connect"
	"nodecleanup.dev/node-cleanup/internal/source/lease"
)

func TestWhenAChangedLeaseShowsLife(t *testing.T) {
	silence := time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	// The kubelet's clock is wrong, so only a change tells.
	const skew = -9 * time.Hour
	for name, test := range map[string]struct {
		firstRead time.Duration
		// written is the API server's stamp of the last renewal.
		written time.Time
		want    existence.State
	}{
		"read as a witness, and renewed until it fell silent": {-time.Hour, silence.Add(-time.Minute), existence.StateWaiting},
		"read as a witness, and renewed since it fell silent": {-time.Hour, silence.Add(time.Minute), existence.StateRenewing},
		"read as a witness, and renewed at an unknown time":   {-time.Hour, time.Time{}, existence.StateRenewing},
		"read twice in this outage, whatever the stamp":       {time.Minute, silence.Add(-time.Hour), existence.StateRenewing},
	} {
		t.Run(name, func(t *testing.T) {
			now := silence.Add(test.firstRead)
			current := nodes.Lease{Exists: true, RenewTime: now.Add(skew)}
			source, err := lease.New(v1alpha1.LeaseSource{SilentFor: "1h"}, &connect.Env{
				Now: func() time.Time { return now },
				Leases: func(context.Context, []string) (map[string]nodes.Lease, error) {
					return map[string]nodes.Lease{"worker": current}, nil
				},
			})
			if err != nil {
				t.Fatal(err)
			}
			node := &nodes.Node{Name: "worker", UID: "worker", Health: nodes.Silent, Transition: silence, Since: silence}
			request := existence.Request{Subjects: []existence.Subject{{Node: node}}}
			source.Observe(t.Context(), request)

			now = silence.Add(2 * time.Minute)
			current.RenewTime = current.RenewTime.Add(10 * time.Second)
			current.Written = test.written
			if got := source.Observe(t.Context(), request)[0]; got.State != test.want {
				t.Errorf("got %+v", got)
			}
		})
	}
}
