package gce

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path"
	"strings"
	"testing"
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/source/connect"
	"nodecleanup.dev/node-cleanup/test/conformance"
	"nodecleanup.dev/node-cleanup/test/doubles"
	"nodecleanup.dev/node-cleanup/test/doubles/gcedouble"
	"nodecleanup.dev/node-cleanup/test/loopback"
)

const otherZone = "europe-west1-c"

func TestMain(m *testing.M) {
	loopback.Isolate()
	os.Exit(m.Run())
}

func target(spec v1alpha1.GCESource) conformance.Target {
	return conformance.Target{
		Traits: Traits(),
		Start:  func(fleet *doubles.Fleet) doubles.Double { return gcedouble.Start(fleet) },
		New:    func(env *connect.Env) (infra.Provider, error) { return New(spec, env) },
		// A token, ten pages and one confirmation.
		MaxCalls: 12,
	}
}

func TestConformance(t *testing.T) { conformance.Run(t, target(v1alpha1.GCESource{})) }

// pool creates that many VMs in a zone, numbered from first, and returns their Nodes.
func pool(rig *conformance.Rig, zone string, first, count int) []*nodes.Node {
	var made []*nodes.Node
	for number := range count {
		machine := doubles.NewMachine(first + number)
		machine.Place = zone
		rig.Fleet.Put(machine)
		made = append(made, rig.Node(machine))
	}
	return made
}

// k3s returns a Node whose providerID says nothing about its VM.
func k3s(rig *conformance.Rig, name string) *nodes.Node {
	node := rig.Node(doubles.Machine{Name: name})
	node.ProviderID = "k3s://" + name
	return node
}

func expectRunning(t *testing.T, what string, got conformance.Finding) {
	t.Helper()
	conformance.Expect(t, what, got, v1alpha1.VerdictRunning, "")
}

func expectUnknown(t *testing.T, got conformance.Finding, why string) {
	t.Helper()
	if got.Verdict != v1alpha1.VerdictUnknown || !strings.Contains(got.Message, why) {
		t.Errorf("got %s (%s), want Unknown (%s)", got.Verdict, got.Message, why)
	}
}

func TestNodeWithAK3sSuffixIsKeptUntilItsVMJoinsAgain(t *testing.T) {
	rig := conformance.NewRig(t, target(v1alpha1.GCESource{}), v1alpha1.MatchByName)
	vm := doubles.NewMachine(129)
	vm.Name = "worker-129"
	rig.Fleet.Put(vm)
	old := k3s(rig, "worker-129-0c98138b")
	got := rig.Look(old, k3s(rig, "worker-130-7d1e44a0"))
	expectRunning(t, "its VM runs", got[0])
	conformance.Expect(t, "its VM is deleted", got[1], v1alpha1.VerdictGone, v1alpha1.EvidencePresumed)

	vm.Created = rig.Clock.Now().Add(-10 * time.Minute)
	rig.Fleet.Put(vm)
	expectRunning(t, "recreated, and not yet joined", rig.Look(old)[0])

	successor := k3s(rig, "worker-129-538b4427")
	successor.Created, successor.Health = rig.Clock.Now().Add(-5*time.Minute), nodes.Ready
	got = rig.Look(old, successor)
	if got[0].Reason != v1alpha1.ReasonSuperseded || got[0].Evidence != v1alpha1.EvidenceAbsent || got[0].OtherNode != successor.Name {
		t.Errorf("the old Node: got %+v", got[0])
	}
	expectRunning(t, "the new Node", got[1])
}

func TestVMRecreatedUnderItsNameKeepsTheNode(t *testing.T) {
	rig := conformance.NewRig(t, target(v1alpha1.GCESource{}))
	node := pool(rig, "", 1, 1)[0]
	rig.Fleet.Remove(1)
	conformance.Expect(t, "in between", rig.Look(node)[0], v1alpha1.VerdictGone, v1alpha1.EvidenceAbsent)
	rig.Fleet.Put(doubles.Machine{Number: 2, Name: node.Name, Created: rig.Clock.Now()})
	expectRunning(t, "recreated", rig.LookDirect(node)[0])
}

func TestTerminatedMeansStopped(t *testing.T) {
	rig := conformance.NewRig(t, target(v1alpha1.GCESource{}))
	asked := pool(rig, "", 1, 2)
	rig.Fleet.SetState(1, doubles.Off)
	rig.Fleet.Remove(2)
	got := rig.Look(asked...)
	if got[0].Verdict != v1alpha1.VerdictStopped || !strings.Contains(got[0].Message, "TERMINATED") {
		t.Errorf("got %+v", got[0])
	}
	conformance.Expect(t, "deleted", got[1], v1alpha1.VerdictGone, v1alpha1.EvidenceAbsent)
}

func TestUnreachableZoneSparesTheOthers(t *testing.T) {
	for _, size := range []int{2, maxSingleReads + 1} {
		rig := conformance.NewRig(t, target(v1alpha1.GCESource{}))
		asked := append(pool(rig, "", 1, size), pool(rig, otherZone, 100, size)...)
		rig.Fleet.Remove(1)
		rig.Double.(*gcedouble.Double).SetZoneDown(otherZone)
		got := rig.Look(asked...)
		conformance.Expect(t, "deleted", got[0], v1alpha1.VerdictGone, v1alpha1.EvidenceAbsent)
		expectRunning(t, "in a good zone", got[1])
		expectUnknown(t, got[size], otherZone+": it answered 503 backendError")
	}
}

func TestUnreachableZoneVoidsAMissByNameUnlessOutOfScope(t *testing.T) {
	for gap, zones := range map[string][]string{otherZone + " UNREACHABLE": nil, "503": {gcedouble.Zone, otherZone}, "": {gcedouble.Zone}} {
		rig := conformance.NewRig(t, target(v1alpha1.GCESource{Zones: zones}), v1alpha1.MatchByName)
		pool(rig, "", 1, 1)
		rig.Double.(*gcedouble.Double).SetZoneDown(otherZone)
		got := rig.Look(k3s(rig, "vm-1"), k3s(rig, "vm-2"))
		expectRunning(t, "in a good zone", got[0])
		if gap == "" {
			conformance.Expect(t, "deleted", got[1], v1alpha1.VerdictGone, v1alpha1.EvidencePresumed)
		} else {
			expectUnknown(t, got[1], gap)
		}
	}
}

func TestMissingProjectIsNoMissingVM(t *testing.T) {
	rig := conformance.NewRig(t, target(v1alpha1.GCESource{Project: "shop-test"}), v1alpha1.MatchByName)
	deleted, elsewhere := rig.Node(doubles.NewMachine(1)), rig.Node(doubles.NewMachine(2))
	elsewhere.ProviderID = "gce://example.com:shop/" + gcedouble.Zone + "/vm-2"
	got := rig.Look(deleted, elsewhere, k3s(rig, "vm-3"))
	conformance.Expect(t, "deleted", got[0], v1alpha1.VerdictGone, v1alpha1.EvidenceAbsent)
	expectUnknown(t, got[1], "404 notFound; check the project")
	expectUnknown(t, got[2], "shop-test: it answered 404")
}

func TestLostPoolCostsOneListUntilADeleteIsDue(t *testing.T) {
	rig := conformance.NewRig(t, target(v1alpha1.GCESource{}))
	asked := pool(rig, "", 1, maxConfirmations+1)
	rig.Fleet.SetFault(doubles.WrongScope)
	conformance.Expect(t, "deleted", rig.Look(asked...)[0], v1alpha1.VerdictGone, v1alpha1.EvidenceAbsent)
	listed := rig.Fleet.Calls()
	rig.LookDirect(asked...)
	if direct := rig.Fleet.Calls() - listed; listed != 2 || direct != 1+len(asked) {
		t.Errorf("made %d calls, and then %d for a direct round", listed, direct)
	}
}

func TestTalosIDMatchesByAddressInTheClustersNetwork(t *testing.T) {
	for network, want := range map[string]v1alpha1.Verdict{"": v1alpha1.VerdictRunning, gcedouble.Network: v1alpha1.VerdictRunning, "lab": v1alpha1.VerdictGone} {
		rig := conformance.NewRig(t, target(v1alpha1.GCESource{Network: network}))
		node := pool(rig, "", 1, 1)[0]
		node.Name, node.ProviderID = "talos-x7k-2mq", "talos://gcp/10.0.0.1"
		if got := rig.Look(node)[0]; got.Verdict != want {
			t.Errorf("network %q: got %+v", network, got)
		}
	}
}

// scripted returns a rig that gets the script's replies from Compute Engine, by the last segment of the path.
func scripted(t *testing.T, spec v1alpha1.GCESource, status int, replies map[string]string) *conformance.Rig {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, replies[path.Base(r.URL.Path)])
	}))
	t.Cleanup(server.Close)
	rig := conformance.NewRig(t, target(spec))
	secret := rig.Double.Secret()
	secret["endpoint"] = []byte(server.URL + "/compute/v1/")
	if err := rig.Connect(secret, v1alpha1.MatchByName, v1alpha1.MatchByAddress); err != nil {
		t.Fatal(err)
	}
	return rig
}

func TestOnlyAWholeListProvesAMiss(t *testing.T) {
	const zonal, aggregated = `{"kind":"compute#instanceList",`, `{"kind":"compute#instanceAggregatedList",`
	for body, gap := range map[string]string{
		aggregated + `"warning":{"code":"NO_RESULTS_ON_PAGE"}}`:               "",
		aggregated + `"warning":{"code":"PARTIAL_SUCCESS"}}`:                  "PARTIAL_SUCCESS",
		aggregated + `"unreachables":["zones/a"]}`:                            "a UNREACHABLE",
		aggregated + `"items":{"zones/a":{"warning":{"code":"UNHEARD_OF"}}}}`: "a UNHEARD_OF",
		aggregated + `"items":{"zones/a":{"instances":[null]}}}`:              "no name",
		aggregated + `"nextPageToken":"t"}`:                                   "does not end",
		zonal + `"items":[]}`:                                                 "",
		zonal + `"warning":{"code":"LIST_OVERHEAD_QUOTA_EXCEED"},"items":[]}`: "partial",
		zonal + `"nextPageToken":"t"}`:                                        "does not end",
		zonal + `"items":[`:                                                   "unexpected end",
		"null":                                                                "not a list",
	} {
		var spec v1alpha1.GCESource
		if strings.HasPrefix(body, zonal) {
			spec.Zones = []string{gcedouble.Zone}
		}
		rig := scripted(t, spec, http.StatusOK, map[string]string{"instances": body})
		if got := rig.Look(k3s(rig, "vm-1"))[0]; gap == "" {
			conformance.Expect(t, body, got, v1alpha1.VerdictGone, v1alpha1.EvidencePresumed)
		} else {
			expectUnknown(t, got, gap)
		}
	}
}

func TestNotFoundMustNameThisVM(t *testing.T) {
	const reply = `{"error":{"code":404,"message":"The resource 'projects/shop-prod/zones/europe-west1-b%s' was not found","errors":[{"reason":"%s"}]}}`
	for body, want := range map[string]v1alpha1.Verdict{
		fmt.Sprintf(reply, "/instances/vm-1", "notFound"):  v1alpha1.VerdictGone,
		fmt.Sprintf(reply, "/instances/vm-10", "notFound"): v1alpha1.VerdictUnknown,
		fmt.Sprintf(reply, "/instances/vm-1", "other"):     v1alpha1.VerdictUnknown,
		fmt.Sprintf(reply, "", "notFound"):                 v1alpha1.VerdictUnknown,
	} {
		rig := scripted(t, v1alpha1.GCESource{}, http.StatusNotFound, map[string]string{"vm-1": body})
		if got := rig.Look(rig.Node(doubles.NewMachine(1)))[0]; got.Verdict != want {
			t.Errorf("%s: got %+v", body, got)
		}
	}
}

func TestDirectReadOverrulesTheList(t *testing.T) {
	rig := scripted(t, v1alpha1.GCESource{}, http.StatusOK, map[string]string{
		"instances": `{"kind":"compute#instanceList"}`, "vm-1": `{"name":"vm-1","status":"RUNNING"}`, "vm-2": "null",
	})
	got := rig.Look(pool(rig, "", 1, maxSingleReads+1)...)
	expectRunning(t, "left out of the list", got[0])
	expectUnknown(t, got[1], "not the instance asked for")
}

func TestHostnameAndEveryAddressMatch(t *testing.T) {
	rig := scripted(t, v1alpha1.GCESource{}, http.StatusOK, map[string]string{"instances": `{"kind":"compute#instanceAggregatedList","items":{"zones/a":{"instances":[
		{"name":"vm-1","hostname":"db.example.com","status":"RUNNING","networkInterfaces":[null,{"ipv6Address":"fd20::1","aliasIpRanges":[{"ipCidrRange":"10.4.0.0/24"}],
		"accessConfigs":[{"natIP":"192.0.2.1"}],"ipv6AccessConfigs":[{"externalIpv6":"2001:db8::1"}]}]}]}}}`})
	expectRunning(t, "hostname", rig.Look(k3s(rig, "db"))[0])
	for address, want := range map[string]bool{"fd20::1": true, "192.0.2.1": true, "2001:db8::1": true, "10.4.0.7": false} {
		node := k3s(rig, "worker")
		node.Addresses = []netip.Addr{netip.MustParseAddr(address)}
		if got := rig.Look(node)[0]; got.Exists() != want {
			t.Errorf("%s: got %+v", address, got)
		}
	}
}
