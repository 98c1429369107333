package etcd

import (
	"context"
	"fmt"
	"sync/atomic"

	"nodecleanup.dev/node-cleanup/internal/source/connect"
)

// quorumAtRisk blocks the removal unless enough of the other voters are healthy to agree on it.
func (s *session) quorumAtRisk(ctx context.Context, leaving member) (blocked string, err error) {
	bounded, cancel := context.WithTimeout(ctx, liveTimeout)
	defer cancel()
	needed := quorum(s.members)
	var healthy atomic.Int32
	connect.InParallel(s.members, len(s.members), func(_ int, m member) {
		if m.id == leaving.id || m.learner {
			return
		}
		if !s.isHealthy(bounded, m) {
			return
		}
		count := int(healthy.Add(1))
		if count == needed {
			// The quorum is there, so another dead member is not waited for.
			cancel()
		}
	})
	if int(healthy.Load()) >= needed {
		return "", nil
	}
	if err := ctx.Err(); err != nil {
		return "", fmt.Errorf("checking the other etcd members: %w", err)
	}
	return fmt.Sprintf("Removing the etcd member %s needs %d healthy voting members besides it, and fewer answer. "+
		"Repair the others first; see: talosctl etcd status", leaving, needed), nil
}

func (s *session) isHealthy(ctx context.Context, m member) bool {
	addresses := m.peers[:min(len(m.peers), maxAddresses)]
	for _, address := range addresses {
		p := ask(ctx, s.guide, address)
		if p.err != nil || p.status.GetMemberId() != m.id {
			continue
		}
		hasLeader := p.status.GetLeader() != 0
		if hasLeader && len(p.status.GetErrors()) == 0 {
			return true
		}
	}
	return false
}

// quorum is how many healthy voters it takes to agree on a removal. That many are a quorum of the rest too.
func quorum(members []member) int {
	voters := 0
	for _, m := range members {
		if !m.learner {
			voters++
		}
	}
	return voters/2 + 1
}
