package hcloud

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/source/connect"
	"nodecleanup.dev/node-cleanup/test/conformance"
	"nodecleanup.dev/node-cleanup/test/doubles"
	"nodecleanup.dev/node-cleanup/test/doubles/hclouddouble"
)

const (
	running, gone, unknown = v1alpha1.VerdictRunning, v1alpha1.VerdictGone, v1alpha1.VerdictUnknown
	absent, presumed       = v1alpha1.EvidenceAbsent, v1alpha1.EvidencePresumed
)

// populate creates the servers 1 to count, and returns their Nodes.
func populate(rig *conformance.Rig, count int) []*nodes.Node {
	var all []*nodes.Node
	for number := 1; number <= count; number++ {
		rig.Fleet.Put(doubles.NewMachine(number))
		all = append(all, rig.Node(doubles.NewMachine(number)))
	}
	return all
}

// talosNode has the machine's address, and neither its id nor its name.
func talosNode(rig *conformance.Rig, machine doubles.Machine) *nodes.Node {
	node := rig.Node(machine)
	node.Name, node.ProviderID = "talos-"+machine.Name, "talos://hcloud/"+machine.IP
	return node
}

func TestCallsForARound(t *testing.T) {
	for _, c := range []struct {
		servers, asked, destroyed int
		direct                    bool
		calls                     int
	}{
		{servers: 5000, asked: 4, destroyed: 1, calls: 4},
		{servers: 5000, asked: 4, destroyed: 1, direct: true, calls: 4},
		{servers: 5000, asked: 20, destroyed: 17, calls: 1 + 20},
		{servers: 5000, asked: 500, calls: 106},
		{servers: 5000, asked: 500, destroyed: 500, calls: 96},
		{servers: 5000, asked: 500, destroyed: 30, direct: true, calls: 500},
		{servers: 50, asked: 50, calls: 1},
	} {
		rig := conformance.NewRig(t, target(""))
		asked := populate(rig, c.servers)[:c.asked]
		for number := range c.destroyed {
			rig.Fleet.Remove(number + 1)
		}
		look := rig.Look
		if c.direct {
			look = rig.LookDirect
		}
		for i, got := range look(asked...) {
			if (got.Verdict == gone) != (i < c.destroyed) || got.Verdict == unknown {
				t.Fatalf("%+v: server %d: got %+v", c, i+1, got)
			}
		}
		if calls := rig.Fleet.Calls(); calls != c.calls {
			t.Errorf("%+v: made %d calls", c, calls)
		}
	}
}

func TestDeletionsDuringAListHideNoLiveServer(t *testing.T) {
	rig := conformance.NewRig(t, target(""))
	all := populate(rig, 1600)
	rig.Fleet.Remove(1600)
	var mu sync.Mutex
	deleted := 0
	rig.Env.Observe = func(connect.Outcome, time.Duration) {
		mu.Lock()
		defer mu.Unlock()
		deleted++
		rig.Fleet.Remove(deleted)
	}
	got := rig.Look(all...)
	for i := deleted; i < 1599; i++ {
		conformance.Expect(t, all[i].Name, got[i], running, "")
	}
	conformance.Expect(t, "destroyed", got[1599], gone, absent)
}

func TestTalosNodesAreFoundByAddressWithNoMatchBy(t *testing.T) {
	rig := conformance.NewRig(t, target(""))
	private, public, ipv6, dead, replaced := doubles.NewMachine(1), doubles.NewMachine(2), doubles.NewMachine(3), doubles.NewMachine(4), doubles.NewMachine(5)
	public.IP, ipv6.IP = "192.0.2.7", "2001:db8:0:3::1"
	newcomer := doubles.NewMachine(6)
	newcomer.IP, newcomer.Created = replaced.IP, rig.Clock.Now()
	rig.Fleet.Put(private, public, ipv6, newcomer)
	for _, machine := range []doubles.Machine{private, public, ipv6} {
		conformance.Expect(t, machine.IP, rig.Look(talosNode(rig, machine))[0], running, "")
	}
	conformance.Expect(t, "destroyed", rig.Look(talosNode(rig, dead))[0], gone, presumed)
	conformance.Expect(t, "its address went to a new server", rig.Look(talosNode(rig, replaced))[0], gone, presumed)
}

func TestNetworkLeavesOutAddressesOfOtherNetworksButNoServer(t *testing.T) {
	for _, network := range []string{hclouddouble.Network, fmt.Sprint(hclouddouble.NetworkID)} {
		rig := conformance.NewRig(t, target(network), v1alpha1.MatchByName)
		inside, outside := doubles.NewMachine(1), doubles.NewMachine(2)
		outside.Place = hclouddouble.OtherNetwork
		rig.Fleet.Put(inside, outside)
		got := rig.Look(talosNode(rig, inside), talosNode(rig, outside), rig.Node(outside), &nodes.Node{Name: outside.Name})
		conformance.Expect(t, "address in the network", got[0], running, "")
		conformance.Expect(t, "same address in another network", got[1], gone, presumed)
		conformance.Expect(t, "outside, by id", got[2], running, "")
		conformance.Expect(t, "outside, by name", got[3], running, "")
	}
}

func TestAnotherProjectsTokenSightsNothingAndANetworkExposesIt(t *testing.T) {
	for _, network := range []string{"", hclouddouble.Network, fmt.Sprint(hclouddouble.NetworkID)} {
		rig := conformance.NewRig(t, target(network))
		live := populate(rig, 1)[0]
		conformance.Expect(t, "destroyed", rig.Look(rig.Node(doubles.NewMachine(2)))[0], gone, absent)
		if err := rig.Connect(rig.Double.(*hclouddouble.Double).OtherProjectSecret()); err != nil {
			t.Fatal(err)
		}
		for _, got := range rig.Look(live, talosNode(rig, doubles.NewMachine(1))) {
			if got.Exists() || network != "" && (got.Verdict != unknown || !strings.Contains(got.Message, "has no network")) {
				t.Errorf("network %q: got %+v", network, got)
			}
		}
	}
}

func TestDedicatedServersAndBadIDsCostNoCall(t *testing.T) {
	rig := conformance.NewRig(t, target(""))
	for id, want := range map[string]v1alpha1.Verdict{
		"hcloud://bm-9": v1alpha1.VerdictNotMine, "hrobot://9": v1alpha1.VerdictNotMine, "aws:///eu-west-1a/0a1b/fargate-10.0.0.1": v1alpha1.VerdictNotMine,
		"hcloud://": unknown, "hcloud://0": unknown, "hcloud://-1": unknown, "hcloud://web-1": unknown, "hcloud://1/actions": unknown, "hcloud://9223372036854775808": unknown,
	} {
		conformance.Expect(t, id, rig.Look(&nodes.Node{Name: "n", ProviderID: id})[0], want, "")
	}
	if calls := rig.Fleet.Calls(); calls != 0 {
		t.Errorf("made %d calls", calls)
	}
}

func TestARefusalPausesCallsForAMinuteAndNotUntilTheWholeQuotaIsBack(t *testing.T) {
	rig := conformance.NewRig(t, target(""))
	asked := populate(rig, 50)
	rig.Fleet.SetFault(doubles.Throttled)
	first := rig.Look(asked...)[0]
	rig.Fleet.SetFault(doubles.None)
	rig.Clock.Step(55 * time.Second)
	if again := rig.Look(asked...)[49]; !reflect.DeepEqual(again, first) || first.Verdict != unknown || rig.Fleet.Calls() != 1 {
		t.Errorf("got %+v, then %+v, in %d calls", first, again, rig.Fleet.Calls())
	}
	rig.Clock.Step(5 * time.Second)
	conformance.Expect(t, "after the pause", rig.Look(asked...)[0], running, "")
}

func TestTwoThirdsOfTheQuotaAreLeftToOthers(t *testing.T) {
	rig := conformance.NewRig(t, target(""))
	rig.Double.(*hclouddouble.Double).SetRateLimit(30)
	dead := rig.Node(doubles.NewMachine(1))
	// The first call learns the quota.
	for range 1 + 10 {
		conformance.Expect(t, "within our share", rig.Look(dead)[0], gone, absent)
	}
	if err := rig.Env.Gate.Pass(rig.Clock.Now(), false); err == nil {
		t.Error("the gate is open past our share")
	}
	conformance.Expect(t, "past our share", rig.Look(dead)[0], unknown, "")
	rig.Clock.Step(7 * time.Minute)
	conformance.Expect(t, "later", rig.Look(dead)[0], gone, absent)
}

func TestRepliesThatCouldHideAServerAreErrors(t *testing.T) {
	const onlyPage = `"meta":{"pagination":{"page":1,"per_page":50}}`
	for _, c := range []struct {
		name, body string
		status     int
		want       v1alpha1.Verdict
	}{
		{"a whole list", `{"servers":[{"id":7}],` + onlyPage + `}`, 200, gone},
		{"no paging", `{"servers":[]}`, 200, unknown},
		{"no servers", `{` + onlyPage + `}`, 200, unknown},
		{"a server with no id", `{"servers":[{}],` + onlyPage + `}`, 200, unknown},
		{"out of order", `{"servers":[{"id":8},{"id":7}],` + onlyPage + `}`, 200, unknown},
		{"fewer than the total", `{"servers":[{"id":7}],"meta":{"pagination":{"page":1,"per_page":50,"total_entries":2}}}`, 200, unknown},
		{"always the first page", `{"servers":[{"id":7}],"meta":{"pagination":{"page":1,"per_page":1,"next_page":2}}}`, 200, unknown},
		{"another server", `{"server":{"id":7}}`, 200, unknown},
		{"a redirect", `{"servers":[],` + onlyPage + `}`, 302, unknown},
		{"not_found with no 404", `{"error":{"code":"not_found","message":"gone"}}`, 502, unknown},
		{"a 404 with another code", `{"error":{"code":"no_route","message":"gone"}}`, 404, unknown},
	} {
		api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(c.status)
			_, _ = io.WriteString(w, c.body)
		}))
		rig := conformance.NewRig(t, target(""))
		if err := rig.Connect(map[string][]byte{"HCLOUD_TOKEN": []byte("some-token"), "HCLOUD_ENDPOINT": []byte(api.URL + "/v1/")}); err != nil {
			t.Fatal(err)
		}
		got := rig.Look(talosNode(rig, doubles.NewMachine(1)), rig.Node(doubles.NewMachine(1)))
		if got[0].Verdict != c.want || got[1].Verdict != unknown {
			t.Errorf("%s: got %+v", c.name, got)
		}
		api.Close()
	}
}

func TestStatesAndAliasAddresses(t *testing.T) {
	for want, statuses := range map[infra.State]string{
		infra.StateRunning: "running initializing starting migrating rebuilding", infra.StateHalted: "stopping",
		infra.StateOff: "off", infra.StateOther: "deleting unknown",
	} {
		for status := range strings.FieldsSeq(statuses) {
			var s server
			err := json.Unmarshal(fmt.Appendf(nil, `{"status":%q,"private_net":[{"ip":"10.0.0.2","alias_ips":["10.0.0.3"]}]}`, status), &s)
			if got := s.machine(anyNetwork); err != nil || got.State != want || len(got.Addresses) != 2 {
				t.Errorf("%s: got %+v, %v", status, got, err)
			}
		}
	}
}

func TestABadSecretIsNamedButNotQuoted(t *testing.T) {
	rig := conformance.NewRig(t, target(""))
	for want, secret := range map[string]map[string][]byte{
		"one word":             {"token": []byte("Bearer hunter22")},
		"starts with https://": {"token": []byte("t0ken"), "endpoint": []byte("hunter22")},
	} {
		if err := rig.Connect(secret); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter22") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, id := range []string{"hcloud://42", "hcloud://007", "hcloud://bm-1", "hcloud://1?x"} {
		f.Add(id)
	}
	f.Fuzz(func(t *testing.T, providerID string) {
		id, err := (&provider{}).Parse(providerID)
		if err == nil && (id.Key != idPrefix+strings.TrimLeft(providerID[len(idPrefix):], "0") || strings.Trim(id.Key[len(idPrefix):], "0123456789") != "") {
			t.Errorf("%q gave %q", providerID, id.Key)
		}
	})
}
