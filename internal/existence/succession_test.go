package existence_test

import (
	"net/netip"
	"testing"
	"time"

	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

var markedAt = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

// reinstall returns a silent Node, and the Ready one that its machine registered a minute after it was marked.
func reinstall() (silent, successor *nodes.Node) {
	const uuid = "12345678-9abc-def0-1122-334455667788"
	shared := netip.MustParseAddr("192.0.2.1")
	silent = &nodes.Node{
		Name: "old", UID: "old", Health: nodes.Silent, Created: markedAt.AddDate(0, -1, 0), Transition: markedAt,
		SystemUUID: uuid, BootID: "boot-1", Addresses: []netip.Addr{netip.MustParseAddr("192.0.2.7"), shared},
	}
	successor = &nodes.Node{
		Name: "new", UID: "new", Health: nodes.Ready, Created: markedAt.Add(time.Minute),
		SystemUUID: uuid, BootID: "boot-2", Addresses: []netip.Addr{shared},
	}
	return silent, successor
}

func TestWhichNodeIsASuccessor(t *testing.T) {
	const none, booted, renamed = "none", "booted", "renamed"
	bothHave := func(uuid string) func(silent, successor *nodes.Node) {
		return func(silent, successor *nodes.Node) {
			silent.SystemUUID = uuid
			successor.SystemUUID = uuid
		}
	}
	for name, test := range map[string]struct {
		given func(silent, successor *nodes.Node)
		want  string
	}{
		"a reinstall":                        {func(_, _ *nodes.Node) {}, booted},
		"the UUID in another spelling":       {func(_, n *nodes.Node) { n.SystemUUID = "78563412-BC9A-F0DE-1122-334455667788" }, booted},
		"the same boot":                      {func(_, n *nodes.Node) { n.BootID = "boot-1" }, renamed},
		"no bootID":                          {func(n, _ *nodes.Node) { n.BootID = "" }, renamed},
		"another UUID":                       {func(_, n *nodes.Node) { n.SystemUUID = "aaaaaaaa-9abc-def0-1122-334455667788" }, none},
		"another address":                    {func(_, n *nodes.Node) { n.Addresses[0] = n.Addresses[0].Next() }, none},
		"a UUID that was never set":          {bothHave("00000000-0000-0000-0000-000000000000"), none},
		"a UUID that many boards have":       {bothHave("03000200-0400-0500-0006-000700080009"), none},
		"that of a Dell with no service tag": {bothHave("4C4C4544-0000-2010-8020-80C04F202020"), none},
		"a machine-id for a UUID":            {bothHave("123456789abcdef01122334455667788"), none},
		"a successor that is NotReady":       {func(_, n *nodes.Node) { n.Health = nodes.Unhealthy }, none},
		"a kubelet that still reports":       {func(n, _ *nodes.Node) { n.Health = nodes.Unhealthy }, none},
		"a Node that ran beside it":          {func(_, n *nodes.Node) { n.Created = markedAt.Add(-nodes.MarkedWithin - time.Second) }, none},
		"a Node that is older than it":       {func(n, _ *nodes.Node) { n.Created = markedAt.Add(time.Hour) }, none},
		"one from just before the mark":      {func(_, n *nodes.Node) { n.Created = markedAt.Add(-time.Minute) }, booted},
	} {
		silent, successor := reinstall()
		test.given(silent, successor)
		got := none
		if found := existence.Successions([]*nodes.Node{successor, silent})[silent.UID]; found != nil {
			got = map[bool]string{true: booted, false: renamed}[found.BootedAgain]
			if found.Successor != successor || found.Address != successor.Addresses[0] {
				t.Errorf("%s: got %+v", name, found)
			}
		}
		if got != test.want {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}

func TestACloneThatRanBesideTheNodeRulesEverySuccessorOut(t *testing.T) {
	silent, successor := reinstall()
	_, clone := reinstall()
	clone.Created = markedAt.Add(-time.Hour)
	for _, cluster := range [][]*nodes.Node{{silent, successor, clone}, {silent, clone, successor}} {
		if found := existence.Successions(cluster); len(found) > 0 {
			t.Errorf("got %+v", found[silent.UID])
		}
	}
}

func TestASuccessorMustHaveRegisteredAfterTheLastHeartbeat(t *testing.T) {
	for name, test := range map[string]struct {
		created     time.Duration
		lastRenewal time.Time
		want        bool
	}{
		"after the mark":                      {time.Second, time.Time{}, true},
		"between the last renewal and that":   {-20 * time.Second, markedAt.Add(-50 * time.Second), true},
		"before the last renewal":             {-time.Minute, markedAt.Add(-50 * time.Second), false},
		"before the mark, with no Lease time": {-20 * time.Second, time.Time{}, false},
	} {
		silent, successor := reinstall()
		successor.Created = markedAt.Add(test.created)
		succession := &existence.Succession{Successor: successor}
		if got := succession.IsSure(silent, test.lastRenewal); got != test.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestOnlyReadyNodesTakeAnAddress(t *testing.T) {
	silent, successor := reinstall()
	taken := existence.AddressesOfReady([]*nodes.Node{silent, successor})
	if len(taken) != 1 || !taken[successor.Addresses[0]] {
		t.Errorf("got %v", taken)
	}
}
