package main

import (
	"context"
	"errors"
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/test/doubles"
)

// idleCost is what a controller costs while the NotReady Nodes' machines are off.
type idleCost struct {
	callsAnHour, requestsAMinute float64
	writes, writesToRemember     int
	footprint
}

// oursIdle counts the cloud calls of the first hour, which is the most expensive: it has the first survey, and no back-off yet.
// Unless the hour is real, the policy's window is 60 times shorter, so that a minute holds an hour's checks.
func (r *rig) oursIdle(ctx context.Context) (cost idleCost, err error) {
	window, hour := v1alpha1.Duration("5s"), time.Minute
	if *realHour {
		window, hour = "", time.Hour
	}
	calls, started, fromStart := r.fleet.Calls(), time.Now(), r.audit.follow()
	ours, err := r.startOurs(ctx, r.cloud.Secret(), window)
	if err != nil {
		return cost, err
	}
	defer ours.Kill()
	if err := r.awaitRecords(ctx, func(s v1alpha1.NodeCleanupStatus) bool { return s.Reason == v1alpha1.ReasonMachineStopped }); err != nil {
		return cost, err
	}
	if err := sleep(ctx, time.Until(started.Add(hour))); err != nil {
		return cost, err
	}
	cost.callsAnHour = float64(r.fleet.Calls() - calls)

	// These Nodes renew no Lease, so they have to stay Ready for two minutes.
	err = r.awaitIdentified(ctx, r.size-len(r.suspects))
	if err := errors.Join(err, sleep(ctx, 10*time.Second)); err != nil {
		return cost, err
	}
	sum, err := fromStart()
	cost.writesToRemember = sum.configMapWrites

	requests := r.audit.follow()
	if err := errors.Join(err, sleep(ctx, time.Minute), cost.countRequests(requests)); err != nil {
		return cost, err
	}
	cost.footprint, err = ours.footprint(ctx, "idle")
	return cost, err
}

func (r *rig) peerIdle(ctx context.Context) (cost idleCost, err error) {
	calls := r.fleet.Calls()
	peer, err := r.startPeer(ctx, r.cloud.Secret())
	if err != nil {
		return cost, err
	}
	defer peer.Kill()
	// Its first pass, at two calls for each Node, sets the shutdown taints.
	if err := poll(ctx, 100*time.Millisecond, func() (bool, error) { return r.fleet.Calls() > calls+2*len(r.suspects), nil }); err != nil {
		return cost, err
	}
	calls, requests := r.fleet.Calls(), r.audit.follow()
	if err := sleep(ctx, time.Minute); err != nil {
		return cost, err
	}
	cost.callsAnHour = float64(r.fleet.Calls()-calls) * 60
	if err := cost.countRequests(requests); err != nil {
		return cost, err
	}
	cost.footprint, err = peer.footprint(ctx, "peer-idle")
	return cost, err
}

func (c *idleCost) countRequests(requests func() (tally, error)) error {
	sum, err := requests()
	c.requestsAMinute, c.writes = float64(sum.requests)/time.Since(sum.since).Minutes(), sum.writes
	return err
}

func (r *rig) idle(ctx context.Context, out *report) error {
	if err := r.reset(ctx, doubles.Off); err != nil {
		return err
	}
	ours, err := r.oursIdle(ctx)
	if err != nil {
		return err
	}
	peer, err := r.peerIdle(ctx)
	if err != nil {
		return err
	}
	out.limit("Writes to remember every Ready Node's machine", "%.0f", float64(ours.writesToRemember), 0, 100)
	out.compare("Cloud calls an hour, machines stopped", "%.0f", ours.callsAnHour, peer.callsAnHour, 0.01)
	out.limit("API requests a minute, likewise", "%.1f", ours.requestsAMinute, peer.requestsAMinute, 10)
	out.limit("Writes among them", "%.0f", float64(ours.writes), float64(peer.writes), 0)
	out.compare("Live heap, likewise", "%.1f MiB", ours.heap, peer.heap, 0.25)
	out.compare("Peak RSS, likewise", "%.0f MiB", ours.peakRSS, peer.peakRSS, 0.7)
	return nil
}
