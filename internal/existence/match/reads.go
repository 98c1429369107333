package match

import (
	"context"
	"slices"
	"time"

	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// minIDsForList is where a survey takes the list, if that holds every id, since others can then use it too.
const minIDsForList = 100

// readUnlessListed is the reader that answers from a recent list, for the subjects that allow it.
func (r *round) readUnlessListed(ctx context.Context, reads []read) []infra.Lookup {
	view := r.source.view
	return r.readUnless(ctx, reads, func(next read) (*infra.Machine, bool) {
		since := r.Subjects[next.subject].ListedSince
		if machine := view.sighting(next.id.Key, since); machine != nil {
			return machine, true
		}
		return nil, view.listsEveryID() && isRecent(view.listedAt, since)
	})
}

// readUnless asks the provider, in one Get, for the reads that recall cannot answer.
func (r *round) readUnless(ctx context.Context, reads []read, recall func(read) (_ *infra.Machine, answered bool)) []infra.Lookup {
	lookups := make([]infra.Lookup, len(reads))
	var ids []infra.ID
	var places []int
	for i, next := range reads {
		machine, answered := recall(next)
		if answered {
			lookups[i].Machine = machine
			continue
		}
		ids = append(ids, next.id)
		places = append(places, i)
	}
	if len(ids) == 0 {
		return lookups
	}
	for i, lookup := range r.source.view.Get(ctx, ids, r.Direct) {
		lookups[places[i]] = lookup
	}
	return lookups
}

// survey is a round about all of a policy's Ready Nodes. It also reads the machines of the other policies that share the view.
type survey struct {
	*round
	shares func(*nodes.Node) bool
}

// read is a survey's reader. A survey tests the very reads that verdicts rest on, so just any list will not do for it.
func (s survey) read(ctx context.Context, reads []read) []infra.Lookup {
	view := s.source.view
	since := s.Subjects[reads[0].subject].ListedSince
	if isRecent(view.surveyedAt, since) {
		return s.readUnlessSurveyed(ctx, reads)
	}

	own := make([]infra.ID, len(reads))
	for i := range reads {
		own[i] = reads[i].id
	}
	all := slices.Concat(own, s.sharedIDs())
	if view.listsEveryID() && len(all) >= minIDsForList {
		if err := s.listForAll(ctx, since); err != nil {
			return infra.FailAll(own, err)
		}
		return s.readUnlessSurveyed(ctx, reads)
	}

	lookups := view.Get(ctx, all, s.Direct)
	if len(all) > len(own) {
		view.surveyedAt = s.At
		view.surveyed = make(map[string]*infra.Machine, len(all))
		for i, lookup := range lookups {
			view.surveyed[all[i].Key] = lookup.Machine
		}
	}
	return lookups[:len(own)]
}

func (s survey) readUnlessSurveyed(ctx context.Context, reads []read) []infra.Lookup {
	return s.readUnless(ctx, reads, func(next read) (*infra.Machine, bool) {
		machine := s.source.view.surveyed[next.id.Key]
		return machine, machine != nil
	})
}

func (s survey) sharedIDs() []infra.ID {
	var ids []infra.ID
	for _, node := range s.Cluster {
		if !node.IsReady() || !s.shares(node) {
			continue
		}
		if id, err := s.source.view.Parse(node.ProviderID); err == nil {
			ids = append(ids, id)
		}
	}
	return ids
}

func (s survey) listForAll(ctx context.Context, since time.Time) error {
	view := s.source.view
	inventory, err := view.list(ctx, s.Request, s.source.traits.Keys)
	if err != nil {
		return err
	}
	view.surveyed = byID(inventory.Machines)
	view.surveyedAt = s.At
	if isRecent(view.listedAt, since) {
		view.surveyedAt = view.listedAt
	}
	return nil
}
