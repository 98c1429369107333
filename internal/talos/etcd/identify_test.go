package etcd

import (
	"errors"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"k8s.io/apimachinery/pkg/types"

	"nodecleanup.dev/node-cleanup/internal/nodes"
)

func at(hosts ...byte) []netip.Addr {
	var addresses []netip.Addr
	for _, host := range hosts {
		addresses = append(addresses, netip.AddrFrom4([4]byte{127, 0, 1, host}))
	}
	return addresses
}

func nodeAt(name string, hosts ...byte) *nodes.Node {
	return &nodes.Node{Name: name, UID: types.UID(name), Addresses: at(hosts...)}
}

func TestAMemberIsIdentifiedOnlyBeyondDoubt(t *testing.T) {
	own := member{id: 1, name: "cp-1", peers: at(1)}
	successor := member{id: 4, name: "cp-4", peers: at(1)}
	namesake := nodeAt("cp-1", 7)
	namesake.UID = "newer"
	for _, c := range []struct {
		name    string
		node    string
		other   *nodes.Node
		members []member
		id      uint64
		doubt   string
	}{
		{name: "name and address match", members: []member{own}, id: 1},
		{name: "the hostname as it was typed", members: []member{{id: 1, name: "CP_1", peers: at(9, 1)}}, id: 1},
		{name: "a Node with a domain", node: "cp-1.example.com", members: []member{own}, id: 1},
		{name: "it has left"},
		{name: "it has left, and a successor has its address", other: nodeAt("cp-4", 1), members: []member{successor}},
		{name: "it has left, and a successor has its name", other: namesake, members: []member{{id: 4, name: "cp-1", peers: at(7)}}},
		{name: "its name at another address", members: []member{{id: 4, name: "cp-1", peers: at(7)}}, id: 4, doubt: "none of its addresses"},
		{name: "a client address is not enough", members: []member{{id: 1, name: "cp-1", clients: at(1)}}, id: 1, doubt: "none of its addresses"},
		{name: "its address under another name", members: []member{successor}, id: 4, doubt: "not its name"},
		{name: "a member that has not started", members: []member{{id: 4, peers: at(1), learner: true}}, id: 4, doubt: "not its name"},
		{name: "two candidates", members: []member{{id: 4, name: "cp-1", peers: at(7)}, own}, id: 1, doubt: "one of 2"},
		{name: "another Node has the address", other: nodeAt("cp-4", 1), members: []member{own, successor}, id: 1, doubt: "the Node cp-4"},
		{name: "another Node has the name", other: nodeAt("cp-1.example.com", 7), members: []member{own}, id: 1, doubt: "the Node cp-1.example.com"},
		{
			name: "a Node in another domain has a member of its own", node: "cp-1.fsn1.test", other: nodeAt("cp-1.nbg1.test", 7),
			members: []member{own, {id: 4, name: "cp-1", peers: at(7)}}, id: 1,
		},
		{
			name: "it has the address too", node: "cp-1.fsn1.test", other: nodeAt("cp-1.nbg1.test", 1, 7),
			members: []member{own, {id: 4, name: "cp-1", peers: at(7)}}, id: 1, doubt: "the Node cp-1.nbg1.test",
		},
		{name: "it has no member", node: "cp-1.fsn1.test", other: nodeAt("cp-1.nbg1.test", 7), members: []member{own}, id: 1, doubt: "the Node cp-1.nbg1.test"},
		{name: "a newer Node has the very name", other: namesake, members: []member{own}, id: 1, doubt: "the Node cp-1 "},
	} {
		t.Run(c.name, func(t *testing.T) {
			node := nodeAt("cp-1", 1)
			if c.node != "" {
				node.Name = c.node
			}
			cluster := []*nodes.Node{node, nodeAt("cp-2", 2)}
			if c.other != nil {
				cluster = append(cluster, c.other)
			}
			members := append(slices.Clone(c.members), member{id: 2, name: "cp-2", peers: at(2)})
			found, doubt := identify(node, cluster, members)
			var id uint64
			if found != nil {
				id = found.id
			}
			if id != c.id || (doubt == "") != (c.doubt == "") || !strings.Contains(doubt, c.doubt) {
				t.Errorf("got %d, %q", id, doubt)
			}
			slices.Reverse(members)
			slices.Reverse(cluster)
			if _, again := identify(node, cluster, members); again != doubt {
				t.Errorf("the order changes the message to %q", again)
			}
		})
	}
}

func TestEveryAddressIsProbedButAnotherNodes(t *testing.T) {
	node := nodeAt("cp-1", 1, 5, 6)
	got := addressesToProbe(member{peers: at(1, 3), clients: at(4)}, node, []*nodes.Node{node, nodeAt("w-1", 6)})
	if !slices.Equal(got, at(1, 3, 4, 5)) {
		t.Errorf("got %v", got)
	}
}

func TestAQuorumIsAMajorityOfTheVoters(t *testing.T) {
	for voters, want := range map[int]int{1: 1, 2: 2, 3: 2, 4: 3, 5: 3} {
		if got := quorum(append(make([]member, voters), member{learner: true})); got != want {
			t.Errorf("%d voters: got %d, want %d", voters, got, want)
		}
	}
}

func TestOnlyAControlPlanesReportOfNoReplyIsSilence(t *testing.T) {
	unavailable := func(cause string) error {
		return status.Errorf(codes.Unavailable, "connection error: desc = %q", "transport: "+cause)
	}
	const dialling = "Error while dialing: dial tcp 127.0.1.1:50000: "
	for _, c := range []struct {
		err  error
		want reading
	}{
		{unavailable(dialling + "connect: no route to host"), silent},
		{unavailable(dialling + "i/o timeout"), silent},
		{nil, alive},
		{unavailable(dialling + "connect: connection refused"), alive},
		{unavailable("authentication handshake failed: tls: failed to verify certificate"), alive},
		{status.Error(codes.Unimplemented, "etcd status is only available on control plane nodes"), alive},
		{status.Error(codes.Unknown, "failed to query etcd status: "+dialling+"i/o timeout"), alive},
		{unavailable(dialling + "connect: network is unreachable"), unroutable},
		{unavailable("Error while dialing: dial tcp 127.0.1.2:50000: i/o timeout"), unclear},
		{status.Error(codes.Unavailable, "error reading from server: connection timed out"), unclear},
		{status.Error(codes.DeadlineExceeded, dialling+"i/o timeout"), unclear},
		{errors.New("unheard of"), alive},
	} {
		if got := (probe{address: at(1)[0], delivered: true, err: c.err}).read(); got != c.want {
			t.Errorf("%v: got %d, want %d", c.err, got, c.want)
		}
	}
}

func TestOnlyASpareAddressMayHaveNoRoute(t *testing.T) {
	failing := func(number byte, cause string) probe {
		return probe{address: at(number)[0], delivered: true, err: status.Errorf(codes.Unavailable, "dial tcp %s:50000: connect: %s", at(number)[0], cause)}
	}
	const noRoute, silence = "network is unreachable", "no route to host"
	for name, c := range map[string]struct {
		probes []probe
		clear  bool
	}{
		"a spare one":         {[]probe{failing(1, silence), failing(2, noRoute)}, true},
		"the peer address":    {[]probe{failing(1, noRoute), failing(2, silence)}, false},
		"all that was probed": {[]probe{failing(2, noRoute)}, false},
	} {
		if blocked, err := weighProbes(member{peers: at(1)}, c.probes); blocked != "" || (err == nil) != c.clear {
			t.Errorf("%s: got %q, %v", name, blocked, err)
		}
	}
}
