package explain

import (
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/cli/terminal"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

func TestLeftoversAreShownWithEachCommandOnce(t *testing.T) {
	now := time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	const fix = "Run: kubectl -n ns delete pvc data wal."
	claim := func(name string) v1alpha1.Leftover {
		return v1alpha1.Leftover{
			Kind: v1alpha1.LeftoverClaim, Namespace: "ns", Name: name, Pod: &v1alpha1.LeftoverPod{Namespace: "ns", Name: "db-1"},
			Stranded: true, Fix: fix, KeptBecause: "the policy is paused",
		}
	}
	record := v1alpha1.NodeCleanup{Spec: v1alpha1.NodeCleanupSpec{NodeUID: "old"}, Status: v1alpha1.NodeCleanupStatus{
		Phase: v1alpha1.PhaseDeleted, DeletedAt: &metav1.MicroTime{Time: now}, Message: "It was deleted.\n" + fix, LeftoversOmitted: 7,
		Leftovers: []v1alpha1.Leftover{claim("data"), claim("wal"), {Kind: v1alpha1.LeftoverOSD, Name: "3", Fix: "Purge it."}},
	}}
	const want = "Leftovers stranded the pod ns/db-1 needs the local claim ns/data stranded the pod ns/db-1 needs the local claim ns/wal " +
		"Kept by deleteLocalClaims, as the policy is paused. " + fix + " left the Ceph OSD 3 Purge it. left 7 more"

	for name, node := range map[string]*nodes.Node{"deleted": nil, "a namesake has come": {Name: "n", UID: "new", Health: nodes.Ready}} {
		var page terminal.Page
		Facts{Now: now, Node: node, History: []v1alpha1.NodeCleanup{record}}.Explain("n").Print(&page)
		got := strings.Join(strings.Fields(page.String()), " ")
		if !strings.Contains(got, want) || strings.Count(got, fix) != 1 {
			t.Errorf("%s: got\n%s", name, page.String())
		}
	}
}
