package match_test

import (
	"fmt"
	"testing"
	"time"

	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/existence/match"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/test/doubles/providerdouble"
)

type fullLister struct{ infra.Provider }

func (fullLister) ListsEveryID() {}

func TestWhatOnePolicysSurveySavesAnother(t *testing.T) {
	for name, test := range map[string]struct {
		machines     int
		listsEveryID bool
		// second is the other policy's query, about the last Node.
		second func(*existence.IdentifyRequest)
		// gone destroys that Node's machine before the first survey.
		gone        bool
		gets, lists int
	}{
		"its reads":                      {machines: 10, gets: 1},
		"its list, in a large pool":      {machines: 100, listsEveryID: true, lists: 1},
		"no list that may lack an id":    {machines: 100, gets: 1},
		"a miss is read again":           {machines: 10, gone: true, gets: 2},
		"a miss of the list is read too": {machines: 100, listsEveryID: true, gone: true, gets: 1, lists: 1},
		"nothing that is too old":        {machines: 10, gets: 2, second: func(q *existence.IdentifyRequest) { q.Subjects[0].ListedSince = after }},
		"nothing that was forgotten":     {machines: 100, listsEveryID: true, lists: 2, second: func(q *existence.IdentifyRequest) { q.ForgetBefore = after }},
		"a forgotten list misses no one": {machines: 100, listsEveryID: true, gets: 1, lists: 1, second: func(q *existence.IdentifyRequest) {
			q.Survey, q.ForgetBefore = false, after
		}},
		"nothing for a verdict": {machines: 100, listsEveryID: true, gets: 1, lists: 1, second: func(q *existence.IdentifyRequest) {
			q.Survey, q.Subjects[0].ListedSince = false, time.Time{}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			provider, traits := &providerdouble.Provider{}, providerdouble.Traits()
			var cluster []*node
			for i := range test.machines {
				id := fmt.Sprint("fake://", i)
				cluster = append(cluster, &node{Name: id, ProviderID: id, Health: nodes.Ready})
				if !test.gone || i < test.machines-1 {
					provider.Machines = append(provider.Machines, infra.Machine{ID: id, State: running})
				}
			}
			view := match.NewView(provider)
			if test.listsEveryID {
				view = match.NewView(fullLister{provider})
			}
			survey := func(own *node, edit func(*existence.IdentifyRequest)) existence.Observation {
				source, err := match.New(view, traits, nil, nil)
				if err != nil {
					t.Fatal(err)
				}
				query := existence.IdentifyRequest{
					Request: existence.Request{Subjects: []existence.Subject{{Node: own, By: infra.ByID, ListedSince: before}}, Cluster: cluster, At: heartbeat},
					Survey:  true, Shares: func(other *node) bool { return other != own },
				}
				if edit != nil {
					edit(&query)
				}
				if !query.Survey {
					return source.Observe(t.Context(), query.Request)[0]
				}
				return source.Identify(t.Context(), query)[0].Observation
			}
			if first, second := survey(cluster[0], nil), survey(cluster[test.machines-1], test.second); !first.Exists() || second.Exists() == test.gone {
				t.Errorf("got %+v and %+v", first, second)
			}
			if len(provider.Gets) != test.gets || len(provider.Lists) != test.lists {
				t.Errorf("got %d reads and %d lists", len(provider.Gets), len(provider.Lists))
			}
		})
	}
}
