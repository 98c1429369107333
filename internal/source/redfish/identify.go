package redfish

import (
	"context"

	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/text"
)

// Identify implements existence.Identifier. It proposes the one system that is On with the Node's UUID.
func (s *source) Identify(ctx context.Context, request existence.IdentifyRequest) []existence.Identification {
	q := query{uuids: map[string]bool{}, cluster: newCluster(request.Cluster)}
	for _, subject := range request.Subjects {
		if q.cluster.doubtAbout(subject.Node) == "" {
			q.uuids[keyOf(subject.Node)] = true
		}
		if subject.ListedSince.After(q.since) {
			q.since = subject.ListedSince
		}
	}
	// The API server dates the Nodes, and its clock may be ahead.
	if !request.Survey || q.since.After(request.At) {
		q.since = request.At
	}
	q.strangersSince = q.since
	result := s.search(ctx, q)

	identifications := make([]existence.Identification, len(request.Subjects))
	for i, subject := range request.Subjects {
		identifications[i] = identify(subject, q.cluster, result)
	}
	return identifications
}

// identify answers by the remembered id only where that machine is to stay in the memory.
func identify(subject existence.Subject, c cluster, result found) existence.Identification {
	if doubt := c.doubtAbout(subject.Node); doubt != "" {
		return objection(doubt)
	}
	systems := result.byUUID[keyOf(subject.Node)]
	if len(systems) > 1 {
		return objection(whySeveral(systems))
	}
	if len(systems) == 0 {
		// After a restart nothing tells which BMC had the UUID, so one that is down must not be forgotten here. Each read checks the UUID.
		unseen := noOpinion(result.whyNone())
		unseen.By = existence.ByRememberedID
		return existence.Identification{Observation: unseen}
	}

	only := systems[0]
	by := existence.ByUniqueID
	if subject.Known != nil && subject.Known.Machine == only.url() {
		by = existence.ByRememberedID
	}
	seen := only.observation(by)
	switch {
	case only.err != nil:
		return existence.Identification{Observation: seen}
	case only.power == powerOff:
		// If the Node shows life after this, the BMC's Off cannot be believed.
		return objection(seen.Detail + ", although the Node is Ready")
	case only.power != powerOn:
		return existence.Identification{Observation: seen}
	}
	identity := &existence.Identity{Machine: only.url(), UUID: text.Digest(only.uuid), PowerOnly: true}
	return existence.Identification{Observation: seen, Candidate: existence.Candidate{Identity: identity}}
}

// objection ties no BMC to the Node, and ends a tie from before.
func objection(why string) existence.Identification {
	return existence.Identification{Observation: noOpinion(why), Candidate: existence.Candidate{Objection: why}}
}
