package oci

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/source/connect"
)

const (
	// maxSingleReads is the most instances that are read one by one. For more, their compartments are listed.
	maxSingleReads = 16
	parallelReads  = 4
	// maxReads keeps a failed list from turning into thousands of calls.
	maxReads = 200
)

var errTooManyUnlisted = fmt.Errorf("over %d instances are in none of the compartments listed; add theirs to the source's compartments", maxReads)

// search looks up the ids of one region. An OCID does not name its
// compartment, so a few instances are read first, to learn which compartments to list.
type search struct {
	client  *client
	region  string
	answers map[string]infra.Lookup
	// unlisted and listed are the compartments that may hold the ids.
	unlisted, listed []string
	listErr          error
}

func newSearch(c *client, region string, compartments []string, answers map[string]infra.Lookup) *search {
	return &search{client: c, region: region, answers: answers, unlisted: slices.Clone(compartments)}
}

// run leaves an answer for each of the ids.
func (s *search) run(ctx context.Context, ids []infra.ID) {
	pending := slices.Clone(ids)
	var readErr error
	for reads := 0; len(pending) > 0 && reads < maxReads; reads += parallelReads {
		batch := pending[:min(len(pending), parallelReads)]
		readErr = s.read(ctx, batch)
		if len(pending) > maxSingleReads {
			s.list(ctx, anyState)
		}
		pending = slices.DeleteFunc(pending, s.isAnswered)
		if readErr != nil && len(pending) > maxSingleReads {
			// The region seems to be down, and too many ids are left to try each one.
			break
		}
	}
	for _, id := range pending {
		s.answers[id.Key] = infra.Lookup{Err: cmp.Or(readErr, s.listErr, errTooManyUnlisted)}
	}
	// OCI promises to keep a terminated instance in lists, not that it can be read.
	if slices.ContainsFunc(ids, s.isMiss) {
		s.list(ctx, terminated)
	}
}

func (s *search) isAnswered(id infra.ID) bool {
	_, ok := s.answers[id.Key]
	return ok
}

func (s *search) isMiss(id infra.ID) bool {
	answer := s.answers[id.Key]
	return answer.Machine == nil && answer.Err == nil
}

// read returns an error only if every read failed, which suggests that the region is down.
func (s *search) read(ctx context.Context, ids []infra.ID) error {
	var mu sync.Mutex
	lookups := connect.GetEach(ctx, ids, parallelReads, func(ctx context.Context, id infra.ID) (*infra.Machine, error) {
		found, err := s.client.readInstance(ctx, id)
		if found == nil {
			return nil, err
		}
		mu.Lock()
		defer mu.Unlock()
		s.unlisted = append(s.unlisted, found.CompartmentID)
		return new(found.machine()), nil
	})
	for i, id := range ids {
		s.answers[id.Key] = lookups[i]
	}
	if slices.ContainsFunc(lookups, func(l infra.Lookup) bool { return l.Err == nil }) {
		return nil
	}
	return lookups[0].Err
}

// list adds the instances, in that state or any, of the compartments not yet listed.
func (s *search) list(ctx context.Context, state string) {
	for _, compartment := range s.unlisted {
		if slices.Contains(s.listed, compartment) {
			continue
		}
		s.listed = append(s.listed, compartment)
		instances, err := s.client.listInstances(ctx, s.region, compartment, state)
		s.listErr = cmp.Or(s.listErr, err)
		for _, found := range instances {
			machine := found.machine()
			if s.answers[machine.ID].Machine == nil {
				s.answers[machine.ID] = infra.Lookup{Machine: &machine}
			}
		}
	}
	s.unlisted = nil
}
