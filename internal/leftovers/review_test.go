package leftovers_test

import (
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/leftovers"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

func TestADeletedNodeThatIsStillCachedMendsNothing(t *testing.T) {
	left := []v1alpha1.Leftover{
		{Kind: v1alpha1.LeftoverClaim, Name: "data-db-1", UID: "claim", Volume: &v1alpha1.LeftoverVolumeRef{Name: "pv", UID: "volume"}},
		{Kind: v1alpha1.LeftoverEtcdMember, Name: "a"},
	}
	for cached, want := range map[types.UID]int{"deleted": 2, "namesake": 0} {
		survey := leftovers.Survey{
			Volumes: map[string]*leftovers.Volume{"pv": {Name: "pv", UID: "volume", ClaimUID: "claim"}},
			Nodes:   []*nodes.Node{{Name: "a", UID: cached}},
		}
		if got := survey.Review(left, leftovers.Deletion{NodeName: "a", NodeUID: "deleted"}); len(got) != want {
			t.Errorf("with the %s Node in the cache, %d leftovers remain, want %d", cached, len(got), want)
		}
	}
}
