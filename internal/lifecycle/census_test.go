package lifecycle

import (
	"fmt"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/policy"
)

func TestWhatIsAMassFailure(t *testing.T) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	type batch struct {
		count int
		node  nodes.Node
		apart time.Duration
	}
	ready := func(count int) batch { return batch{count: count, node: nodes.Node{Health: nodes.Ready}} }
	failed := func(count int, apart time.Duration) batch {
		return batch{count, nodes.Node{Health: nodes.Silent}, apart}
	}
	planes := batch{count: 3, node: nodes.Node{Health: nodes.Ready, ControlPlane: true}}
	for name, test := range map[string]struct {
		cluster []batch
		want    int
	}{
		"exactly the percentage":           {[]batch{ready(7), failed(3, 0)}, 0},
		"over the percentage":              {[]batch{ready(6), failed(3, 5*time.Minute)}, 3},
		"spread over more than 10 minutes": {[]batch{ready(6), failed(3, 6*time.Minute)}, 0},
		"only two":                         {[]batch{ready(1), failed(2, 0)}, 0},
		"all workers, of two":              {[]batch{planes, failed(2, 0)}, 2},
		"the only worker":                  {[]batch{planes, failed(1, 0)}, 0},
		"a backlog of days":                {[]batch{ready(5), failed(16, 2*time.Hour)}, 0},
		"scaled down":                      {[]batch{ready(2), {count: 8, node: nodes.Node{Health: nodes.Silent, ScalingDown: true}}}, 0},
		"replacements do not dilute it":    {[]batch{ready(6), failed(4, 0), {count: 20, node: nodes.Node{Health: nodes.Ready, Created: now}}}, 4},
	} {
		var cluster []*nodes.Node
		for _, b := range test.cluster {
			for i := range b.count {
				node := b.node
				node.UID, node.Since = types.UID(fmt.Sprint(len(cluster))), now.Add(-time.Minute-time.Duration(i)*b.apart)
				cluster = append(cluster, &node)
			}
		}
		census, _ := (&Census{}).Next(now, cluster, policy.NewSet(policy.Resolve(&v1alpha1.NodeCleanupPolicy{}, false)))
		if len(census.failures) != test.want {
			t.Errorf("%s: %d Nodes are in a mass failure, want %d", name, len(census.failures), test.want)
		}
	}
}
