package talos

import (
	"net/netip"
	"testing"

	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/test/doubles/talosdouble"
)

func TestAMemberInAnotherDomainIsNotTheNodes(t *testing.T) {
	for _, c := range []struct{ name, hostname, want string }{
		{"node1.nbg1.test", "node1.nbg1.test", "gone"},
		{"node1.nbg1.test", "node1", "gone"},
		{"node1", "node1.nbg1.test", "gone"},
		{"node1", "node1.fsn1.test", "witness"},
		{"node1", "node1", "witness"},
	} {
		t.Run(c.name+" on "+c.hostname, func(t *testing.T) {
			r := newRig(t)
			node := r.node("w-3")
			node.Name = "node1.fsn1.test"
			node.Labels = nodes.NewLabels(map[string]string{"kubernetes.io/hostname": "node1"})
			r.Add(talosdouble.Member{Name: c.name, Hostname: c.hostname, Address: netip.MustParseAddr("127.0.3.1")})
			r.expect("node1.fsn1.test:" + c.want)
		})
	}
}
