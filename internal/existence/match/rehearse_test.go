package match_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/test/doubles/providerdouble"
)

func TestARehearsalFindsWhatWouldKeepADeadNode(t *testing.T) {
	byID := node{Name: "w", ProviderID: "fake://1"}
	withNoID := node{Name: "w", Addresses: ip}
	its := machines{{Names: w, Addresses: ipOnly, State: running}}
	refused := errors.New("403")
	for what, test := range map[string]struct {
		matchCase
		listErr error
	}{
		"nothing, by id":                       {matchCase: matchCase{node: byID}},
		"nothing, by name":                     {matchCase: matchCase{node: withNoID, matchBy: keys{byName}}},
		"nothing, where machines leave a mark": {matchCase: matchCase{node: byID, conceals: true}},
		"every call is refused":                {matchCase: matchCase{node: byID, err: refused, says: "403"}},
		"only the list is refused":             {matchCase{node: byID, says: "has taken the Node over fails: 403"}, refused},
		"the list has a gap":                   {matchCase: matchCase{node: withNoID, matchBy: keys{byName}, gaps: nameGap, says: "a zone is down"}},
	} {
		t.Run(what, func(t *testing.T) {
			test.machines, test.node.Health = its, nodes.Ready
			cloud, provider, cluster := test.build(t)
			if test.listErr != nil {
				provider.ListErr = test.listErr
			}
			claim, _ := cloud.Claim(cluster[0])
			request := existence.Request{At: after, Cluster: cluster, Subjects: []existence.Subject{{Node: cluster[0], By: claim.By}}}

			obstacle := cloud.Rehearse(t.Context(), request)[0]
			if (obstacle != nil) != (test.says != "") || obstacle != nil && !strings.Contains(obstacle.Error(), test.says) {
				t.Fatalf("got %v, want %q", obstacle, test.says)
			}
			if obstacle != nil {
				return
			}
			if !slices.ContainsFunc(provider.Gets, func(get providerdouble.Get) bool { return get.Direct }) {
				t.Errorf("the last check before a delete was not rehearsed: %v", provider.Gets)
			}
			if got := summary(observe(t, cloud, request)[0]); got != "MachineRunning" {
				t.Errorf("after the rehearsal, a real round says %s", got)
			}
		})
	}
}
