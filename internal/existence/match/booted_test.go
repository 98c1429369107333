package match_test

import (
	"testing"

	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

func TestAMachineThatHasBootedUnderAnotherNode(t *testing.T) {
	const booted, mayStillWrite = "Superseded Absent new", "Superseded Presumed new"
	for name, test := range map[string]struct {
		// rememberedFor counts the Nodes for which the machine is remembered, the old one first.
		rememberedFor int
		bootID        string
		want          string
	}{
		"it is remembered for the old Node": {1, "boot-2", booted},
		"it is remembered for both":         {2, "boot-2", booted},
		"it was only renamed":               {1, "boot-1", mayStillWrite},
		"the new Node has no bootID":        {2, "", mayStillWrite},
		"only the kubelets say which it is": {0, "boot-2", mayStillWrite},
	} {
		t.Run(name, func(t *testing.T) {
			given := matchCase{
				node:     node{Name: "old", ProviderID: "fake://1", BootID: "boot-1"},
				others:   []node{{Name: "new", UID: "new", ProviderID: "fake://1", BootID: test.bootID, Health: nodes.Ready, Created: after}},
				machines: machines{{State: running, Created: longAgo}},
			}
			identity := given.identify(t).Identity
			cloud, _, cluster := given.build(t)
			subject := existence.Subject{Node: cluster[0], By: infra.ByID}
			memory := &existence.Memory{}
			for i := range test.rememberedFor {
				memory.Remember(cluster[i].UID, identity.For(cluster[i]))
				subject.Known = identity
			}

			request := existence.Request{Cluster: cluster, Recall: memory.Recall(cluster), Subjects: []existence.Subject{subject}}
			found := observe(t, cloud, request)[0]
			verdict := existence.Rules{}.Judge(cloud.Observe(t.Context(), request)[0]).Verdict("fake")
			if got := summary(found); got != test.want || verdict.BootedAgain != (test.want == booted) {
				t.Errorf("got %s, want %s: %+v", got, test.want, verdict)
			}
		})
	}
}
