package proxmox

import (
	"errors"
	"os"
	"strings"
	"testing"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/source/connect"
	"nodecleanup.dev/node-cleanup/test/conformance"
	"nodecleanup.dev/node-cleanup/test/doubles"
	"nodecleanup.dev/node-cleanup/test/doubles/proxmoxdouble"
	"nodecleanup.dev/node-cleanup/test/loopback"
)

func TestMain(m *testing.M) {
	loopback.Isolate()
	os.Exit(m.Run())
}

var target = conformance.Target{
	Traits: Traits(),
	// One read for each UUID, besides the status, the list and the one miss.
	MaxCalls: 4999 + 3,
	Start:    func(fleet *doubles.Fleet) doubles.Double { return proxmoxdouble.Start(fleet) },
	New:      func(env *connect.Env) (infra.Provider, error) { return New(v1alpha1.ProxmoxSource{}, env) },
}

func TestConformance(t *testing.T) { conformance.Run(t, target) }

type (
	quirks    = proxmoxdouble.Quirks
	overrides = map[int]map[string]any
)

// The VMs of a lab. The dead one never exists.
const live, suspect, dead = 100, 101, 109

// way is how a Node points to its VM.
type way string

const byVMID, byCAPMOX, bySystemUUID, byName way = "VMID", "CAPMOX", "SystemUUID", "Name"

var ways = []way{byVMID, byCAPMOX, bySystemUUID, byName}

type lab struct {
	*conformance.Rig
	*proxmoxdouble.Double
	t   *testing.T
	way way
}

func newLab(t *testing.T, w way) lab {
	var matchBy []v1alpha1.MatchKey
	if w == bySystemUUID || w == byName {
		matchBy = append(matchBy, v1alpha1.MatchKey(w))
	}
	rig := conformance.NewRig(t, target, matchBy...)
	rig.Fleet.Put(doubles.NewMachine(live))
	l := lab{rig, rig.Double.(*proxmoxdouble.Double), t, w}
	l.put(suspect, func(m *doubles.Machine) { m.Place = proxmoxdouble.SecondHost })
	return l
}

func (l lab) put(number int, edit func(*doubles.Machine)) {
	machine := doubles.NewMachine(number)
	edit(&machine)
	l.Fleet.Put(machine)
}

func (l lab) node(number int) *nodes.Node {
	node := l.Node(doubles.NewMachine(number))
	switch l.way {
	case byCAPMOX:
		node.ProviderID = scheme + node.SystemUUID
	case bySystemUUID, byName:
		node.ProviderID = "talos://nocloud/" + node.Addresses[0].String()
	}
	return node
}

// expect asks about one VM in a round with a witness, and wants that verdict and a message with that in it.
func (l lab) expect(number int, verdict v1alpha1.Verdict, message string) conformance.Finding {
	l.t.Helper()
	got := l.Look(l.node(number), l.node(live))[0]
	if got.Verdict != verdict || !strings.Contains(got.Message, message) {
		l.t.Errorf("VM %d by %s: got %s (%s), want %s (%s)", number, l.way, got.Verdict, got.Message, verdict, message)
	}
	return got
}

const (
	running = v1alpha1.VerdictRunning
	stopped = v1alpha1.VerdictStopped
	gone    = v1alpha1.VerdictGone
	unknown = v1alpha1.VerdictUnknown
)

func TestDestroyedVMIsGoneByEveryKey(t *testing.T) {
	for _, w := range ways {
		l := newLab(t, w)
		l.expect(suspect, running, "proxmox://cluster-1/101")
		l.Fleet.Remove(suspect)
		if got := l.expect(suspect, gone, ""); (got.Evidence == v1alpha1.EvidencePresumed) != (w == byName) {
			t.Errorf("by %s: got %s", w, got.Evidence)
		}
		l.SetQuirks(quirks{Standalone: true})
		l.expect(suspect, gone, "")
	}
}

func TestVMHiddenFromTheCredentialIsUnknown(t *testing.T) {
	for why, hiding := range map[string]quirks{
		"VMID 101 is in use":        {Denied: suspect},
		"NoAccess on /pool/private": {DeniedByPool: suspect},
		"VM.Audit on /vms, with":    {OutsidePool: suspect},
		"Sys.Audit on /access":      {Denied: suspect, NoACLAudit: true},
	} {
		for _, w := range ways {
			l := newLab(t, w)
			l.SetQuirks(hiding)
			if w == byVMID {
				l.expect(suspect, unknown, "VMID 101 is in use")
			} else {
				l.expect(suspect, unknown, why)
			}
			l.expect(live, running, "")
			l.way = byVMID
			l.expect(dead, gone, "")
		}
	}
}

func TestHostWithoutQuorumOrWithoutVMsProvesNothing(t *testing.T) {
	for _, w := range ways {
		l := newLab(t, w)
		l.expect(dead, gone, "")
		l.SetQuirks(quirks{NoQuorum: true})
		l.expect(dead, unknown, "no quorum")
		l.SetQuirks(quirks{})
		l.Fleet.Remove(live, suspect)
		l.expect(dead, unknown, "no VM at all")
	}
}

func TestVMOnAnOfflineHostIsKeptWhileADeletedOneIsGone(t *testing.T) {
	for _, w := range ways {
		l := newLab(t, w)
		l.expect(suspect, running, "")
		l.SetQuirks(quirks{OfflineHost: proxmoxdouble.SecondHost})
		l.expect(suspect, unknown, "host pve2 is")
		l.expect(live, running, "")
		if w != byVMID {
			// The VM that cannot be read may be the one that is looked for.
			l.expect(dead, unknown, "VM 101")
		}
		l.way = byVMID
		l.expect(dead, gone, "")
	}
}

func TestNamelessVMVoidsAMissByNameOnly(t *testing.T) {
	for w, want := range map[way]v1alpha1.Verdict{byName: unknown, bySystemUUID: gone} {
		l := newLab(t, w)
		l.SetQuirks(quirks{Listed: overrides{suspect: {"name": nil, "status": "unknown"}}})
		l.expect(dead, want, "")
	}
}

func TestReusedVMIDIsAnotherMachine(t *testing.T) {
	for _, w := range []way{byVMID, byCAPMOX, bySystemUUID} {
		l := newLab(t, w)
		l.expect(suspect, running, "")
		l.put(suspect, func(m *doubles.Machine) { m.UUID = doubles.NewMachine(dead).UUID })
		// The new VM is found although an earlier round saw another UUID under its VMID.
		successor := l.node(dead)
		if w == byVMID {
			successor.ProviderID = l.node(suspect).ProviderID
		}
		conformance.Expect(t, "the new VM by "+string(w), l.Look(successor)[0], running, "")
		l.expect(suspect, gone, "")
	}
}

func TestUnreadableUUIDIsUnknown(t *testing.T) {
	for why, config := range map[string]map[string]any{
		"not that of a Proxmox API": {"digest": nil},
		"no valid UUID":             {"smbios1": "uuid=oops"},
		"args option":               {"args": "-uuid $UUID"},
		"being created":             {"smbios1": nil, "lock": "create"},
	} {
		for _, w := range []way{byVMID, byCAPMOX, bySystemUUID} {
			l := newLab(t, w)
			l.put(suspect, func(m *doubles.Machine) { m.UUID = doubles.NewMachine(500).UUID })
			l.SetQuirks(quirks{Config: overrides{suspect: config}})
			l.expect(suspect, unknown, why)
			l.way = byVMID
			l.expect(dead, gone, "")
		}
	}
}

func TestGuestWithoutAUUIDKeepsItsNodeAndHidesNoOther(t *testing.T) {
	for _, quirks := range []quirks{
		{Config: overrides{suspect: {"smbios1": nil}}},
		{Listed: overrides{suspect: {"type": "lxc"}}, Config: overrides{suspect: {"digest": nil}}},
	} {
		l := newLab(t, byVMID)
		l.SetQuirks(quirks)
		l.expect(suspect, running, "")
		l.way = byCAPMOX
		l.expect(dead, gone, "")
	}
}

func TestChangeBetweenTheListAndTheRead(t *testing.T) {
	for _, w := range []way{byVMID, byCAPMOX, bySystemUUID} {
		l := newLab(t, w)
		move := func(hosts ...string) {
			l.SetQuirks(quirks{AfterList: func() {
				l.put(suspect, func(m *doubles.Machine) { m.Place = hosts[0] })
				hosts = append(hosts[1:], hosts[0])
			}})
		}
		move(proxmoxdouble.ThirdHost)
		l.expect(suspect, running, "")
		move(proxmoxdouble.Host, proxmoxdouble.SecondHost)
		l.expect(suspect, unknown, "HTTP 500")
		l.SetQuirks(quirks{AfterList: func() { l.Fleet.Remove(suspect) }})
		l.expect(suspect, gone, "")
	}
}

func TestStoppedVMIsOffOnlyIfNothingWillStartIt(t *testing.T) {
	l := newLab(t, byVMID)
	l.Fleet.SetState(suspect, doubles.Off)
	for _, listed := range []map[string]any{nil, {"lock": "suspended"}, {"lock": "backup"}, {"hastate": "started"}} {
		l.SetQuirks(quirks{Listed: overrides{suspect: listed}})
		if got := l.expect(suspect, stopped, ""); got.PoweredOff != (listed == nil) {
			t.Errorf("%v: got %+v", listed, got)
		}
	}
	l.expect(dead, gone, "")
}

func TestRunningCopyOutweighsItsStoppedOriginal(t *testing.T) {
	for _, number := range []int{live, 105} {
		l := newLab(t, byCAPMOX)
		l.Fleet.SetState(suspect, doubles.Off)
		l.expect(suspect, stopped, "")
		l.put(number, func(m *doubles.Machine) { m.UUID, m.Place = l.node(suspect).SystemUUID, proxmoxdouble.ThirdHost })
		conformance.Expect(t, "the copy", l.Look(l.node(suspect))[0], running, "")
		l.SetQuirks(quirks{OfflineHost: proxmoxdouble.ThirdHost})
		if got := l.Look(l.node(suspect))[0]; got.Verdict != stopped || got.PoweredOff {
			t.Errorf("with the copy out of sight: got %+v", got)
		}
	}
}

func TestKnownUUIDCostsOneRead(t *testing.T) {
	l := newLab(t, byCAPMOX)
	for number := 200; number < 220; number++ {
		l.Fleet.Put(doubles.NewMachine(number))
	}
	l.expect(suspect, running, "")
	before := l.Fleet.Calls()
	l.expect(suspect, running, "")
	if calls := l.Fleet.Calls() - before; calls != 4 {
		t.Errorf("made %d calls, want the status, the list and two reads", calls)
	}
}

func TestCAPMOXIDInEitherCaseAndByteOrder(t *testing.T) {
	l := newLab(t, byCAPMOX)
	for _, uuid := range []string{"5F1C09AA-B2E4-4710-87C3-000000000064", "aa091c5f-e4b2-1047-87c3-000000000064"} {
		node := l.node(live)
		node.ProviderID = scheme + uuid
		conformance.Expect(t, uuid, l.Look(node)[0], running, "")
	}
}

func TestSeveralClusters(t *testing.T) {
	first, second := newLab(t, byVMID), newLab(t, byVMID)
	second.Fleet.Put(doubles.NewMachine(dead))
	secret := first.Secret()
	secret["config.yaml"] = append(secret["config.yaml"], second.Entry("cluster-2")...)
	if err := first.Connect(secret); err != nil {
		t.Fatal(err)
	}
	ask := func(id string, want v1alpha1.Verdict) {
		t.Helper()
		node := first.node(dead)
		node.ProviderID = id
		if got := first.Look(node, first.node(live)); got[0].Verdict != want || got[1].Verdict != running {
			t.Errorf("%s: got %+v, want %s", id, got, want)
		}
	}
	capmox := scheme + doubles.NewMachine(dead).UUID
	ask("proxmox://cluster-1/109", gone)
	ask("proxmox://cluster-2/109", running)
	ask("proxmox://cluster-3/109", v1alpha1.VerdictNotMine)
	ask(capmox, running)

	second.Fleet.SetFault(doubles.ServerError)
	ask("proxmox://cluster-1/109", gone)
	ask("proxmox://cluster-2/109", unknown)
	ask(capmox, unknown)
}

func TestUnusableIDsCostNoCall(t *testing.T) {
	l := newLab(t, byVMID)
	for _, id := range []string{"", "100", "cluster-1/", "cluster-1/99", "cluster-1/+100", "cluster-1/100/../101", "cluster-1/1000000000", "00000000-0000-0000-0000-000000000000"} {
		node := l.node(live)
		node.ProviderID = scheme + id
		conformance.Expect(t, id, l.Look(node)[0], unknown, "")
	}
	if calls := l.Fleet.Calls(); calls != 0 {
		t.Errorf("made %d calls", calls)
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"r/100", "r/0100", "/100", doubles.NewMachine(1).UUID} {
		f.Add(scheme + seed)
	}
	p := &provider{clusters: []*cluster{{api: &api{clusterConfig: clusterConfig{region: "r"}}}}}
	f.Fuzz(func(t *testing.T, providerID string) {
		id, err := p.Parse(providerID)
		if !strings.HasPrefix(providerID, scheme) && !errors.Is(err, infra.ErrNotMine) {
			t.Errorf("claimed a foreign id: %+v, %v", id, err)
		}
		if err != nil {
			return
		}
		if rest := strings.TrimPrefix(id.Key, scheme); id.Scope == "" && swapped(swapped(rest)) != rest {
			t.Errorf("%q is no UUID", rest)
		}
		if again, err := p.Parse(id.Key); err != nil || again != id {
			t.Errorf("%+v reads back as %+v, %v", id, again, err)
		}
	})
}

func TestTheLastCheckAsksTheHostWhetherAVMIsOff(t *testing.T) {
	for _, w := range []way{byVMID, byCAPMOX} {
		l := newLab(t, w)
		// The VM has been started since its host's last report.
		l.SetQuirks(quirks{Listed: overrides{suspect: {"status": "stopped"}}})
		if cached, direct := l.Look(l.node(suspect))[0], l.LookDirect(l.node(suspect))[0]; !cached.PoweredOff || direct.Verdict != running {
			t.Errorf("by %s: got %+v, and then %+v", w, cached, direct)
		}

		l.Fleet.SetState(suspect, doubles.Off)
		if got := l.LookDirect(l.node(suspect))[0]; !got.PoweredOff {
			t.Errorf("by %s, once it is off: got %+v", w, got)
		}
		l.Fleet.WatchRoutes("GET /*/json/nodes/*/qemu/*/status/current ")
		if got := l.LookDirect(l.node(suspect))[0]; got.PoweredOff || !got.Exists() || !strings.Contains(got.Message, "does not confirm") {
			t.Errorf("by %s, with no word from the host: got %+v", w, got)
		}
	}
}
