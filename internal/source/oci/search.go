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
	// Up to this many instances are read one by one.
	fewInstances  = 16
	parallelReads = 4
	// mostReads keeps a failed list from turning into thousands of calls.
	mostReads = 200
)

// search looks up the ids of one region. An OCID does not name its
// compartment, so it reads a few instances to learn which ones to list.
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

func (s *search) run(ctx context.Context, ids []infra.ID) {
	open := slices.Clone(ids)
	var readErr error
	for reads := 0; len(open) > 0 && reads < mostReads; reads += parallelReads {
		readErr = s.read(ctx, open[:min(len(open), parallelReads)])
		if len(open) > fewInstances {
			s.list(ctx, "")
		}
		open = slices.DeleteFunc(open, func(id infra.ID) bool { _, ok := s.answers[id.Key]; return ok })
		if readErr != nil && len(open) > fewInstances {
			break
		}
	}
	for _, id := range open {
		s.answers[id.Key] = infra.Lookup{Err: cmp.Or(readErr, s.listErr,
			fmt.Errorf("over %d instances are in none of the compartments listed; add theirs to the source's compartments", mostReads))}
	}
	// OCI promises to keep a terminated instance in lists, not that it can be read.
	if slices.ContainsFunc(ids, func(id infra.ID) bool { return s.answers[id.Key] == infra.Lookup{} }) {
		s.list(ctx, terminated)
	}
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
			if machine := found.machine(); s.answers[machine.ID].Machine == nil {
				s.answers[machine.ID] = infra.Lookup{Machine: &machine}
			}
		}
	}
	s.unlisted = nil
}
