// Package lease is the source that needs no credential: an honest time-out on a Node's heartbeats.
package lease

import (
	"context"
	"fmt"
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/source/connect"
	"nodecleanup.dev/node-cleanup/internal/text"
)

type source struct {
	env       *connect.Env
	silentFor time.Duration
	readings  map[types.UID]reading
}

// reading remembers a Lease, so that a renewal shows even if the kubelet's clock is wrong.
type reading struct {
	renewTime time.Time
	// readAt and renewedAt are on our own clock.
	readAt, renewedAt time.Time
}

// New returns the lease source.
func New(spec v1alpha1.LeaseSource, env *connect.Env) (existence.Source, error) {
	return &source{env: env, silentFor: spec.SilentFor.Value(), readings: map[types.UID]reading{}}, nil
}

func (s *source) Behavior() existence.Behavior { return existence.Behavior{ByHeartbeat: true} }

func (s *source) Claim(node *nodes.Node) (existence.Claim, bool) {
	return existence.Claim{Key: node.Name, By: infra.ByName, Proof: infra.ByName}, true
}

func (s *source) Look(ctx context.Context, query existence.Query) []existence.Finding {
	names := make([]string, len(query.Subjects))
	for i, subject := range query.Subjects {
		names[i] = subject.Node.Name
	}
	leases, err := s.env.Leases(ctx, names)
	now := s.env.Now()

	findings := make([]existence.Finding, len(names))
	for i, subject := range query.Subjects {
		if err != nil {
			findings[i] = existence.Unknown("reading the Lease: " + err.Error())
		} else {
			findings[i] = s.judge(subject.Node, leases[subject.Node.Name], now)
		}
	}
	maps.DeleteFunc(s.readings, func(_ types.UID, r reading) bool { return now.Sub(r.readAt) > s.silentFor+24*time.Hour })
	return findings
}

func (s *source) judge(node *nodes.Node, lease nodes.Lease, now time.Time) existence.Finding {
	last, known := s.readings[node.UID]
	changed := known && lease.ChangedSince(last.renewTime)
	if changed {
		last.renewedAt = now
	}
	s.readings[node.UID] = reading{renewTime: lease.RenewTime, readAt: now, renewedAt: last.renewedAt}

	// Rounds can come faster than renewals do.
	if lease.Recent(now) || !last.renewedAt.IsZero() && now.Sub(last.renewedAt) <= lease.Term() {
		renewing := existence.Running("the kubelet renews its Lease")
		renewing.Reason = v1alpha1.ReasonLeaseRenewing
		return renewing
	}
	if !node.IsSilent() {
		return existence.Unknown("the control plane has not marked the Node Unknown, so its last heartbeat is not known")
	}
	heartbeat := node.Since
	if last.renewedAt.After(heartbeat) {
		heartbeat = last.renewedAt
	}
	if due := heartbeat.Add(s.silentFor); now.Before(due) {
		return existence.AwaitingTimeout("silent", heartbeat, due)
	}
	return existence.Gone(v1alpha1.EvidencePresumed, fmt.Sprintf("silent since %s", text.Time(heartbeat)))
}
