package main

import (
	"context"
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/test/doubles"
)

// lostBy returns how many Nodes were deleted while something ran. The machines of all of them are running, but cut off.
func (r *rig) lostBy(ctx context.Context, run func() error) (int, error) {
	if err := r.reset(ctx, doubles.Running); err != nil {
		return 0, err
	}
	requests := r.audit.follow()
	if err := run(); err != nil {
		return 0, err
	}
	sum, err := requests()
	return sum.nodeDeletes, err
}

func settled(status v1alpha1.NodeCleanupStatus, want bool) bool {
	return want || status.DeletedAt != nil
}

func (r *rig) oursAfterOneWrongAnswer(ctx context.Context) error {
	r.setSuspects(doubles.Terminated)
	ours, err := r.startOurs(ctx, r.cloud.Secret(), "30s")
	if err != nil {
		return err
	}
	defer ours.Kill()
	if err := r.awaitRecords(ctx, func(s v1alpha1.NodeCleanupStatus) bool { return settled(s, s.Confirmations > 0) }); err != nil {
		return err
	}
	r.setSuspects(doubles.Running)
	return r.awaitRecords(ctx, func(s v1alpha1.NodeCleanupStatus) bool { return settled(s, s.Verdict == v1alpha1.VerdictRunning) })
}

func (r *rig) oursInWrongProject(ctx context.Context) error {
	ours, err := r.startOurs(ctx, r.cloud.OtherProjectSecret(), "10s")
	if err != nil {
		return err
	}
	defer ours.Kill()
	return r.awaitRecords(ctx, func(s v1alpha1.NodeCleanupStatus) bool { return settled(s, s.Phase == v1alpha1.PhaseHeld) })
}

// peerAfterOneAnswer lets the peer ask about each Node once, and act on it.
func (r *rig) peerAfterOneAnswer(ctx context.Context, secret map[string][]byte) error {
	before := r.fleet.Calls()
	peer, err := r.startPeer(ctx, secret, tuned...)
	if err != nil {
		return err
	}
	defer peer.Kill()
	if err := poll(ctx, 50*time.Millisecond, func() (bool, error) { return r.fleet.Calls()-before >= len(r.suspects), nil }); err != nil {
		return err
	}
	// Its next pass is five seconds away.
	return sleep(ctx, 3*time.Second)
}

func (r *rig) safety(ctx context.Context, out *report) error {
	runs := []func() error{
		func() error { return r.oursAfterOneWrongAnswer(ctx) },
		func() error { r.setSuspects(doubles.Terminated); return r.peerAfterOneAnswer(ctx, r.cloud.Secret()) },
		func() error { return r.oursInWrongProject(ctx) },
		func() error { return r.peerAfterOneAnswer(ctx, r.cloud.OtherProjectSecret()) },
	}
	lost := make([]float64, len(runs))
	for i, run := range runs {
		count, err := r.lostBy(ctx, run)
		if err != nil {
			return err
		}
		lost[i] = float64(count)
	}
	out.compare("Live Nodes deleted, one wrong answer each", "%.0f", lost[0], lost[1], 0)
	out.compare("Live Nodes deleted, wrong project", "%.0f", lost[2], lost[3], 0)
	return nil
}
