// Package lease is the source that needs no credential: an honest time-out on a Node's heartbeats.
package lease

import (
	"context"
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

func (s *source) Info() existence.Info {
	return existence.Info{Role: existence.RoleTimeout, ByHeartbeat: true}
}

func (s *source) Claim(node *nodes.Node) (existence.Claim, bool) {
	return existence.Claim{Key: node.Name, By: infra.ByName, Proof: infra.ByName}, true
}

func (s *source) Observe(ctx context.Context, request existence.Request) []existence.Observation {
	names := make([]string, len(request.Subjects))
	for i, subject := range request.Subjects {
		names[i] = subject.Node.Name
	}
	leases, err := s.env.Leases(ctx, names)
	now := s.env.Now()

	observations := make([]existence.Observation, len(names))
	for i, subject := range request.Subjects {
		if err != nil {
			observations[i] = existence.CannotTell("reading the Lease: " + err.Error())
			continue
		}
		lease := leases[subject.Node.Name]
		renewedAt := s.noteReading(subject.Node, lease, now)
		observations[i] = s.judge(subject.Node, lease, renewedAt, now)
	}
	maps.DeleteFunc(s.readings, func(_ types.UID, r reading) bool { return now.Sub(r.readAt) > s.silentFor+24*time.Hour })
	return observations
}

// noteReading returns when we last saw the Lease change, or zero if we never have.
func (s *source) noteReading(node *nodes.Node, lease nodes.Lease, now time.Time) time.Time {
	last, known := s.readings[node.UID]
	renewedAt := last.renewedAt
	if known && lease.ChangedSince(last.renewTime) && !changedBeforeSilence(node, lease, last) {
		renewedAt = now
	}
	s.readings[node.UID] = reading{renewTime: lease.RenewTime, readAt: now, renewedAt: renewedAt}
	return renewedAt
}

// changedBeforeSilence says whether a Lease differs from its last reading only by the renewals from before the Node fell silent.
// That reading may be hours old, as from when the Node was another's witness.
func changedBeforeSilence(node *nodes.Node, lease nodes.Lease, last reading) bool {
	return node.IsSilent() && last.readAt.Before(node.Since) && !lease.MayBeRenewedAfter(node.Transition)
}

func (s *source) judge(node *nodes.Node, lease nodes.Lease, renewedAt, now time.Time) existence.Observation {
	// Rounds can come faster than renewals do.
	renewedLately := !renewedAt.IsZero() && now.Sub(renewedAt) <= lease.Term()
	if renewedLately || lease.Recent(now) {
		return existence.Observation{State: existence.StateRenewing, Detail: "the kubelet renews its Lease"}
	}
	if !node.IsSilent() {
		return existence.CannotTell("the control plane has not marked the Node Unknown, so its last heartbeat is not known")
	}
	heartbeat := node.Since
	if renewedAt.After(heartbeat) {
		heartbeat = renewedAt
	}
	if reported := node.LastSignOfLife(now); reported.After(heartbeat) {
		heartbeat = reported
	}
	if due := heartbeat.Add(s.silentFor); now.Before(due) {
		return existence.AwaitingTimeout("silent", heartbeat, due)
	}
	return existence.Observation{State: existence.StateMissing, By: existence.BySilence, Detail: "silent since " + text.Time(heartbeat)}
}
