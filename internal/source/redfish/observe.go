package redfish

import (
	"context"
	"errors"
	"maps"
	"net/url"
	"slices"
	"time"

	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/source/connect"
)

// strangersEvery is how often a NotReady Node that has no BMC costs a call to the BMCs that have no Ready Node.
const strangersEvery = 10 * time.Minute

var errAnotherUUID = errors.New("its system has another UUID than the Node")

// Observe reads each Node's remembered system. Where there is none it searches by UUID, which can only keep a Node.
func (s *source) Observe(ctx context.Context, request existence.Request) []existence.Observation {
	c := newCluster(request.Cluster)
	remembered := s.readRemembered(ctx, request)

	observations := make([]existence.Observation, len(request.Subjects))
	var untied []int
	for i, subject := range request.Subjects {
		read, isTied := remembered[i]
		if isTied {
			observations[i] = observeTied(subject.Node, read, c)
		}
		if !isTied || hasMoved(read) {
			untied = append(untied, i)
		}
	}

	result := s.search(ctx, queryFor(request, untied, c))
	for _, i := range untied {
		searched := observeUntied(request.Subjects[i].Node, result, c)
		// What became of the remembered system says more than a search that found nothing.
		if searched.State.IsPresent() || observations[i].Detail == "" {
			observations[i] = searched
		}
	}
	for i, subject := range request.Subjects {
		if observations[i].State.IsPresent() && !subject.Node.IsReady() {
			observations[i].Machine.OtherNode = c.readyNode(keyOf(subject.Node))
		}
	}
	return observations
}

// readRemembered returns, by the subject's place in the request, the systems that are remembered at a BMC of the list.
func (s *source) readRemembered(ctx context.Context, request existence.Request) map[int]system {
	type errand struct {
		bmc      *bmc
		subjects []int
		paths    []string
		systems  []system
	}
	errands := map[*bmc]*errand{}
	for i, subject := range request.Subjects {
		b, path := s.locate(subject.Known)
		if b == nil {
			continue
		}
		if errands[b] == nil {
			errands[b] = &errand{bmc: b}
		}
		errands[b].subjects = append(errands[b].subjects, i)
		errands[b].paths = append(errands[b].paths, path)
	}
	connect.InParallel(slices.Collect(maps.Values(errands)), bmcsAtOnce, func(_ int, e *errand) {
		e.systems = s.read(ctx, e.bmc, patienceFor(request), e.paths)
	})

	remembered := map[int]system{}
	for _, e := range errands {
		for n, i := range e.subjects {
			remembered[i] = e.systems[n].checkedAgainst(request.Subjects[i].Node)
		}
	}
	return remembered
}

// locate returns nil unless the list has the remembered system's BMC, so that the memory cannot send a password elsewhere.
func (s *source) locate(known *existence.Identity) (_ *bmc, path string) {
	if known == nil {
		return nil, ""
	}
	parsed, err := url.Parse(known.Machine)
	if err != nil {
		return nil, ""
	}
	return s.byAddress[parsed.Host], parsed.RequestURI()
}

// checkedAgainst voids the reading of a system that is not the Node's, as when the BMC's address has passed to another server.
func (s system) checkedAgainst(node *nodes.Node) system {
	if s.uuid != "" && s.uuid != keyOf(node) {
		s.power = ""
		s.err = errAnotherUUID
	}
	return s
}

// hasMoved says whether the BMC answered, and no longer has the system where it was.
func hasMoved(read system) bool {
	return isAny(read.err, errAnotherUUID, errNotFound)
}

func queryFor(request existence.Request, untied []int, c cluster) query {
	q := query{uuids: map[string]bool{}, cluster: c, wait: patienceFor(request), since: request.At, strangersSince: request.At}
	if !request.Direct {
		q.strangersSince = request.At.Add(-strangersEvery)
	}
	for _, i := range untied {
		node := request.Subjects[i].Node
		if c.doubtAbout(node) == "" {
			q.uuids[keyOf(node)] = true
		}
	}
	return q
}

func observeTied(node *nodes.Node, read system, c cluster) existence.Observation {
	seen := read.observation(existence.ByRememberedID)
	if doubt := c.doubtAbout(node); doubt != "" {
		return onlyKeeping(seen, doubt)
	}
	return seen
}

func observeUntied(node *nodes.Node, result found, c cluster) existence.Observation {
	if doubt := c.doubtAbout(node); doubt != "" {
		return noOpinion(doubt)
	}
	systems := result.byUUID[keyOf(node)]
	switch len(systems) {
	case 0:
		return noOpinion(result.whyNone())
	case 1:
		return onlyKeeping(systems[0].observation(existence.ByUniqueID), "was not tied to the Node while that was Ready")
	}
	return noOpinion(whySeveral(systems))
}

// onlyKeeping lets an Off keep the Node, and lead to no failover or delete.
func onlyKeeping(seen existence.Observation, why string) existence.Observation {
	if seen.State == existence.StateOff {
		seen.State = existence.StateHalted
		seen.Detail += ", but " + why
	}
	return seen
}
