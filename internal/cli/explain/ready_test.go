package explain

import (
	"strings"
	"testing"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

func TestWhoseWordAReadyNodeWouldWaitFor(t *testing.T) {
	lease := v1alpha1.Source{Lease: &v1alpha1.LeaseSource{}}
	cloud := v1alpha1.Source{HCloud: &v1alpha1.HCloudSource{}}
	bmcs := v1alpha1.Source{Redfish: &v1alpha1.RedfishSource{}}
	server := &existence.Identity{Kind: "hcloud", Machine: "hcloud://1"}
	bmc := &existence.Identity{Kind: "redfish", Machine: "https://bmc.example.com", PowerOnly: true}
	for want, test := range map[string]struct {
		sources    []v1alpha1.Source
		remembered *existence.Identity
	}{
		"Once hcloud confirms that, it would be deleted, about 10m after":   {[]v1alpha1.Source{cloud, lease}, server},
		"presume it gone. Then it would be deleted, after the time-out":     {[]v1alpha1.Source{cloud, lease}, nil},
		"only presume that. Then it would be deleted, after the time-out":   {[]v1alpha1.Source{bmcs, lease}, bmc},
		"cannot show that it is gone, so it would stay until you retire it": {[]v1alpha1.Source{bmcs}, bmc},
	} {
		node := &nodes.Node{Name: "n", UID: "uid", Health: nodes.Ready}
		f := Facts{
			Node:     node,
			Cluster:  []*nodes.Node{node},
			Memory:   &existence.Memory{},
			Policies: []v1alpha1.NodeCleanupPolicy{{Spec: v1alpha1.NodeCleanupPolicySpec{Mode: v1alpha1.ModeAutomatic, Sources: test.sources}}},
		}
		if test.remembered != nil {
			f.Memory.Remember(node.UID, test.remembered.For(node))
		}
		if got := f.Explain("n").IfDestroyed; !strings.Contains(got, want) {
			t.Errorf("%q is missing from: %s", want, got)
		}
	}
}
