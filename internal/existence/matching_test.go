package existence_test

import (
	"context"
	"errors"
	"net/netip"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// shelf is a provider with fixed machines, whose ids start with "shelf://".
type shelf existence.Inventory

func (shelf) Parse(id string) (existence.ID, error) {
	if !strings.HasPrefix(id, "shelf://") {
		return existence.ID{}, existence.ErrNotMine
	}
	return existence.ID{Key: id}, nil
}

func (s shelf) Get(_ context.Context, ids []existence.ID, _ bool) []existence.Lookup {
	return existence.PickFrom(s.Machines, ids)
}

func (s shelf) List(context.Context, existence.Keys) (existence.Inventory, error) {
	return existence.Inventory(s), nil
}

func TestWhichMachineIsThisNode(t *testing.T) {
	const (
		uuid, swapped, otherUUID = "12345678-9abc-def0-1122-334455667788", "78563412-BC9A-F0DE-1122-334455667788", "aaaaaaaa-9abc-def0-1122-334455667788"
		name, address, byUUID    = v1alpha1.MatchByName, v1alpha1.MatchByAddress, v1alpha1.MatchBySystemUUID
	)
	type (
		node    = nodes.Node
		machine = existence.Machine
		keys    = []v1alpha1.MatchKey
	)
	heartbeat := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	before, after := heartbeat.Add(-time.Hour), heartbeat.Add(time.Hour)
	ip := []netip.Addr{netip.MustParseAddr("10.0.0.1")}
	ipOnly := []netip.Prefix{netip.MustParsePrefix("10.0.0.1/32")}
	named := func(names ...string) []machine { return []machine{{Names: names}} }
	successor := node{Name: "w-538b4427", Health: nodes.Ready, Created: after}

	for what, test := range map[string]struct {
		node     node
		others   []node
		machines []machine
		matchBy  keys
		gaps     map[existence.Keys]error
		want     v1alpha1.Reason
	}{
		"the id decides over the name":        {node: node{Name: "w", ProviderID: "shelf://2"}, machines: named("w"), matchBy: keys{name}, want: v1alpha1.ReasonMachineAbsent},
		"a renamed machine is the same":       {node: node{Name: "w", ProviderID: "shelf://1"}, machines: named("other"), want: v1alpha1.ReasonMachineRunning},
		"another cloud's id":                  {node: node{Name: "w", ProviderID: "aws:///z/i-1"}, matchBy: keys{name}, want: v1alpha1.ReasonNoSource},
		"another cloud's Talos id":            {node: node{Name: "w", ProviderID: "talos://aws/10.0.0.1"}, matchBy: keys{name}, want: v1alpha1.ReasonNoSource},
		"the address in a Talos id":           {node: node{Name: "w", ProviderID: "talos://shelf/10.0.0.1"}, machines: []machine{{Addresses: ipOnly}}, want: v1alpha1.ReasonMachineRunning},
		"letter case, FQDN and short name":    {node: node{Name: "w.internal"}, machines: named("W.example.com"), matchBy: keys{name}, want: v1alpha1.ReasonMachineRunning},
		"the hostname label":                  {node: node{Name: "n", Labels: nodes.NewLabels(map[string]string{"kubernetes.io/hostname": "w"})}, machines: named("w"), matchBy: keys{name}, want: v1alpha1.ReasonMachineRunning},
		"k3s's node id":                       {node: node{Name: "w-0c98138b"}, machines: named("w"), matchBy: keys{name}, want: v1alpha1.ReasonMachineRunning},
		"a suffix that is no node id":         {node: node{Name: "w-frontend"}, machines: named("w"), matchBy: keys{name}, want: v1alpha1.ReasonMachinePresumedGone},
		"names that are addresses stay whole": {node: node{Name: "10.0.0.1"}, machines: named("10.0.0.2"), matchBy: keys{name}, want: v1alpha1.ReasonMachinePresumedGone},
		"any one key keeps":                   {node: node{Name: "w", Addresses: ip}, machines: []machine{{Addresses: ipOnly, Created: before}}, matchBy: keys{name, address}, want: v1alpha1.ReasonMachineRunning},
		"an address that was reused":          {node: node{Name: "w", Addresses: ip}, machines: []machine{{Addresses: ipOnly, Created: after}}, matchBy: keys{name, address}, want: v1alpha1.ReasonMachinePresumedGone},
		"a UUID in the other byte order":      {node: node{SystemUUID: swapped}, machines: []machine{{UUID: uuid}}, matchBy: keys{byUUID}, want: v1alpha1.ReasonMachineRunning},
		"a miss by the cloud's own UUID":      {node: node{SystemUUID: uuid}, matchBy: keys{byUUID}, want: v1alpha1.ReasonMachineAbsent},
		"an empty UUID":                       {node: node{SystemUUID: "00000000-0000-0000-0000-000000000000"}, matchBy: keys{byUUID}, want: v1alpha1.ReasonSourceUnknown},
		"a duplicated UUID":                   {node: node{SystemUUID: uuid}, others: []node{{SystemUUID: swapped}}, matchBy: keys{byUUID}, want: v1alpha1.ReasonSourceUnknown},
		"an id that was reused":               {node: node{ProviderID: "shelf://1", SystemUUID: uuid}, machines: []machine{{UUID: otherUUID}}, want: v1alpha1.ReasonMachineAbsent},
		"a UUID that cannot be read":          {node: node{ProviderID: "shelf://1", SystemUUID: uuid}, machines: []machine{{UUIDErr: errors.New("offline")}}, want: v1alpha1.ReasonSourceUnknown},
		"a list with a gap":                   {node: node{Name: "w"}, matchBy: keys{name}, gaps: map[existence.Keys]error{existence.ByName: errors.New("nameless")}, want: v1alpha1.ReasonSourceUnknown},
		"superseded":                          {node: node{Name: "w-0c98138b"}, others: []node{successor}, machines: named("w"), matchBy: keys{name}, want: v1alpha1.ReasonSuperseded},
		"a successor that is not Ready":       {node: node{Name: "w-0c98138b"}, others: []node{{Name: successor.Name, Health: nodes.Unhealthy, Created: after}}, machines: named("w"), matchBy: keys{name}, want: v1alpha1.ReasonMachineRunning},
		"a successor that came before":        {node: node{Name: "w-0c98138b"}, others: []node{{Name: successor.Name, Health: nodes.Ready, Created: before}}, machines: named("w"), matchBy: keys{name}, want: v1alpha1.ReasonMachineRunning},
		"a successor with its own machine":    {node: node{Name: "w.a"}, others: []node{{Name: "w.b", Health: nodes.Ready, Created: after}}, machines: append(named("w.a"), named("w.b")...), matchBy: keys{name}, want: v1alpha1.ReasonMachineRunning},
	} {
		t.Run(what, func(t *testing.T) {
			for i := range test.machines {
				test.machines[i].ID, test.machines[i].State = "shelf://"+strings.Repeat("1", i+1), existence.StateRunning
			}
			traits := existence.Traits{TalosPlatform: "shelf", Keys: existence.ByName | existence.ByAddress | existence.ByUUID, UUIDIsID: true, ReusesIDs: true}
			cloud, err := existence.NewCloud(shelf{Machines: test.machines, Gaps: test.gaps}, traits, test.matchBy, []existence.Traits{traits, {TalosPlatform: "aws"}})
			if err != nil {
				t.Fatal(err)
			}
			suspect := &test.node
			suspect.UID, suspect.Health, suspect.Since = types.UID("suspect"), nodes.Silent, heartbeat
			cluster := []*nodes.Node{suspect}
			for i := range test.others {
				cluster = append(cluster, &test.others[i])
			}

			got := existence.Finding{Reason: v1alpha1.ReasonNoSource}
			if claim, mine := cloud.Claim(suspect); claim.Problem != "" {
				got = existence.Unknown(claim.Problem)
			} else if mine {
				got = cloud.Look(t.Context(), existence.Query{Subjects: []existence.Subject{{Node: suspect, By: claim.By}}, Cluster: cluster})[0]
			}
			if got.Reason != test.want {
				t.Errorf("got %s (%s), want %s", got.Reason, got.Message, test.want)
			}
		})
	}
}
