package talos

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/source/connect"
	"nodecleanup.dev/node-cleanup/test/conformance"
	"nodecleanup.dev/node-cleanup/test/doubles/talosdouble"
	"nodecleanup.dev/node-cleanup/test/loopback"
)

func TestMain(m *testing.M) {
	loopback.Isolate()
	goleak.VerifyTestMain(m)
}

var (
	born = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	died = born.Add(time.Hour)
)

// rig is a cluster of cp-1 to cp-3 and w-1 to w-3, in which w-3's machine has been destroyed.
type rig struct {
	*talosdouble.Double
	t       *testing.T
	members map[string]talosdouble.Member
	cluster []*nodes.Node
	source  existence.Source
	dial    connect.DialFunc

	mu       sync.Mutex
	outcomes map[connect.Outcome]int
}

func newRig(t *testing.T) *rig {
	t.Helper()
	double, err := talosdouble.Start()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(double.Close)
	r := &rig{Double: double, dial: double.Dial, t: t, members: map[string]talosdouble.Member{}, outcomes: map[connect.Outcome]int{}}
	for i := byte(1); i <= 3; i++ {
		r.join(talosdouble.Member{Name: fmt.Sprint("cp-", i), Address: netip.AddrFrom4([4]byte{127, 0, 1, i}), ControlPlane: true}, born)
		r.join(talosdouble.Member{Name: fmt.Sprint("w-", i), Address: netip.AddrFrom4([4]byte{127, 0, 2, i})}, born)
	}
	r.silence("w-3")
	r.Remove("w-3")
	r.use(r.Talosconfig(talosdouble.Reader))
	return r
}

func (r *rig) join(member talosdouble.Member, at time.Time) {
	r.members[member.Name] = r.Add(member)
	r.cluster = append(r.cluster, r.members[member.Name].Node(at))
}

func (r *rig) node(name string) *nodes.Node {
	return r.cluster[slices.IndexFunc(r.cluster, func(n *nodes.Node) bool { return n.Name == name })]
}

func (r *rig) silence(names ...string) {
	for _, name := range names {
		r.node(name).Health, r.node(name).Since = nodes.Silent, died
	}
}

// use builds the source on a Secret with that talosconfig, or on the mount if it is nil.
func (r *rig) use(talosconfig []byte) {
	r.t.Helper()
	spec := v1alpha1.TalosSource{AbsentFor: "20m"}
	env := &connect.Env{Dial: r.dial, Observe: func(outcome connect.Outcome, _ time.Duration) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.outcomes[outcome]++
	}}
	if talosconfig != nil {
		spec.SecretRef = &v1alpha1.SecretRef{Name: "talos"}
		env.Secret = &connect.Secret{Name: "talos", Data: map[string][]byte{"config": talosconfig}}
	}
	var err error
	if r.source, err = New(spec, env); err != nil {
		r.t.Fatal(err)
	}
}

// expect takes pairs such as "w-1:witness". A Node is running if it was found but is no witness.
func (r *rig) expect(want string) []conformance.Finding {
	r.t.Helper()
	query := existence.Request{Cluster: r.cluster}
	for pair := range strings.FieldsSeq(want) {
		name, _, _ := strings.Cut(pair, ":")
		query.Subjects = append(query.Subjects, existence.Subject{Node: r.node(name), By: infra.ByName})
	}
	findings := conformance.Judge(r.source.Observe(r.t.Context(), query))
	var got []string
	for i, finding := range findings {
		word := strings.ToLower(string(finding.Verdict))
		if finding.Sighted {
			word = "witness"
		}
		if finding.Verdict == v1alpha1.VerdictGone && finding.Evidence != v1alpha1.EvidencePresumed {
			r.t.Errorf("the evidence is %s", finding.Evidence)
		}
		got = append(got, query.Subjects[i].Node.Name+":"+word)
	}
	if strings.Join(got, " ") != want {
		r.t.Errorf("got %s, want %s\n%+v", got, want, findings)
	}
	return findings
}

func (r *rig) expectUnknown(because string) {
	r.t.Helper()
	if message := r.expect("w-3:unknown")[0].Message; !strings.Contains(message, because) {
		r.t.Errorf("%q does not say %q", message, because)
	}
}

func TestWhoIsFound(t *testing.T) {
	elsewhere := netip.MustParseAddr("127.0.3.1")
	later := died.Add(time.Minute)
	// overridden gives w-1's Node a name that Talos does not know.
	overridden := func(r *rig) *nodes.Node {
		r.silence("w-1")
		node := r.node("w-1")
		node.Name = "custom"
		return node
	}
	for _, c := range []struct {
		name    string
		arrange func(r *rig)
		want    string
	}{
		{"a destroyed VM is gone", func(*rig) {}, "w-3:gone w-1:witness cp-1:witness"},
		{"a destroyed VM runs while its entry lasts", func(r *rig) {
			r.silence("w-2")
			r.SetFault("w-2", talosdouble.Unreachable)
		}, "w-2:witness w-3:gone"},
		{"empty lists prove nothing", func(r *rig) { r.SetFault(talosdouble.Everyone, talosdouble.Empty) }, "w-3:unknown w-1:unknown cp-1:running"},
		{"a machine that lists itself alone is no witness", func(r *rig) { r.SetFault(talosdouble.Everyone, talosdouble.SelfOnly) }, "w-3:unknown w-1:unknown cp-1:running"},
		{"lists of control planes hold no witness for a worker", func(r *rig) {
			r.SetFault(talosdouble.Everyone, talosdouble.ControlPlanesOnly)
		}, "w-3:gone w-1:gone w-2:gone cp-1:witness"},
		{"a worker that is cut off from discovery still answers", func(r *rig) {
			r.silence("w-1")
			r.Hide(talosdouble.Everyone, "w-1")
		}, "w-1:running w-3:gone"},
		{"a stranger that answers at its address changes nothing", func(r *rig) {
			r.Add(talosdouble.Member{Name: "stranger", Address: r.members["w-3"].Address})
			r.Hide(talosdouble.Everyone, "stranger")
		}, "w-3:gone"},
		{"one list cut short leaves absence open", func(r *rig) { r.SetFault("cp-2", talosdouble.CutShort) }, "w-3:unknown w-2:witness"},
		{"what came before the cut counts", func(r *rig) { r.SetFault(talosdouble.Everyone, talosdouble.CutShort) }, "w-3:unknown w-1:witness w-2:unknown"},
		{"a Ready control plane out of reach leaves absence open", func(r *rig) { r.SetFault("cp-3", talosdouble.Unreachable) }, "w-3:unknown w-1:witness"},
		{"a control plane that has just booted does not stop the others", func(r *rig) { r.SetFault("cp-1", talosdouble.SelfOnly) }, "w-3:gone w-1:witness"},
		{"a departed control plane is not waited for", func(r *rig) {
			r.silence("cp-1")
			r.Remove("cp-1")
		}, "cp-1:gone w-3:gone cp-2:witness"},
		{"one sighting is enough, even by a NotReady control plane", func(r *rig) {
			r.silence("cp-3", "w-1")
			r.Hide("cp-1", "w-1")
			r.Hide("cp-2", "w-1")
		}, "w-1:witness w-3:gone"},
		{"a NotReady control plane that answers is running", func(r *rig) {
			r.silence("cp-1")
			r.Hide(talosdouble.Everyone, "cp-1")
		}, "cp-1:running w-3:gone"},
		{"so is one with discovery off and no machineID", func(r *rig) {
			r.silence("cp-1")
			r.node("cp-1").MachineID = ""
			r.Hide(talosdouble.Everyone, "cp-1")
			r.SetFault("cp-1", talosdouble.Empty)
		}, "cp-1:running w-3:gone"},
		{"no answer at all proves nothing", func(r *rig) {
			r.silence("cp-1", "cp-2", "cp-3")
			r.SetFault(talosdouble.Everyone, talosdouble.Unreachable)
		}, "w-3:unknown"},
		{"part of a NotReady control plane's list is no answer", func(r *rig) {
			r.silence("cp-1", "cp-2", "cp-3")
			r.SetFault(talosdouble.Everyone, talosdouble.CutShort)
		}, "w-3:unknown"},
		{"a control plane is reached at any of its addresses", func(r *rig) {
			r.node("cp-1").Addresses = append([]netip.Addr{elsewhere}, r.node("cp-1").Addresses...)
		}, "w-3:gone"},
		{"a stale Node does not vouch for itself through the Kubernetes registry", func(r *rig) {
			stale := r.members["w-3"]
			stale.KubernetesOnly = true
			r.Add(stale)
		}, "w-3:gone w-1:witness"},
		{"hostname-override is found by machineID", func(r *rig) { overridden(r).Addresses = nil }, "custom:witness w-3:gone"},
		{"hostname-override is found by address", func(r *rig) { overridden(r).MachineID = "" }, "custom:witness w-3:gone"},
		{"hostname-override is found by the address in its providerID", func(r *rig) {
			node := overridden(r)
			node.MachineID, node.Addresses, node.ProviderID = "", nil, "talos://nocloud/127.0.2.1"
		}, "custom:witness w-3:gone"},
		{"hostname-override keeps its machine when a namesake of the member joins", func(r *rig) {
			overridden(r)
			r.cluster = append(r.cluster, &nodes.Node{Name: "w-1", MachineID: "another", Created: later, Health: nodes.Ready})
		}, "custom:witness w-3:gone"},
		{"a hostname is found as it was typed", func(r *rig) {
			r.Add(talosdouble.Member{Name: "other", Hostname: "W_3.Example.com", Address: elsewhere})
		}, "w-3:witness"},
		{"a Node's name may add a domain to the hostname", func(r *rig) {
			r.Add(talosdouble.Member{Name: "w-3", Address: elsewhere})
			r.node("w-3").Name = "w-3.example.com"
		}, "w-3.example.com:witness"},
		{"the same short name in another domain is another machine", func(r *rig) {
			r.Add(talosdouble.Member{Name: "w-3.b.example", Address: elsewhere})
			r.node("w-3").Name = "w-3.a.example"
		}, "w-3.a.example:gone"},
		{"an address that a newer Node took is no sighting", func(r *rig) {
			r.join(talosdouble.Member{Name: "w-4", Address: r.members["w-3"].Address}, later)
		}, "w-3:gone w-4:witness"},
		{"nor is a control plane's, though something answers there", func(r *rig) {
			r.silence("cp-1")
			r.Remove("cp-1")
			r.join(talosdouble.Member{Name: "cp-4", Address: r.members["cp-1"].Address, ControlPlane: true}, later)
		}, "cp-1:gone cp-4:witness"},
		{"a renamed host leaves a stale Node", func(r *rig) {
			r.join(talosdouble.Member{Name: "renamed", Address: r.members["w-3"].Address, NodeID: r.members["w-3"].NodeID}, later)
		}, "w-3:gone renamed:witness"},
		{"a successor must be Ready", func(r *rig) {
			r.join(talosdouble.Member{Name: "w-4", Address: r.members["w-3"].Address}, later)
			r.node("w-4").Health = nodes.Unhealthy
		}, "w-3:witness"},
		{"nor is an address that passed to the machine of an older Node", func(r *rig) {
			r.join(talosdouble.Member{Name: "w-4", Address: r.members["w-3"].Address}, born)
		}, "w-3:gone w-4:witness"},
		{"a renamed host may be Ready before its old Node is marked", func(r *rig) {
			r.join(talosdouble.Member{Name: "renamed", Address: r.members["w-3"].Address, NodeID: r.members["w-3"].NodeID}, died.Add(-20*time.Second))
		}, "w-3:gone renamed:witness"},
		{"clones of one disk share a machine id, and neither is superseded", func(r *rig) {
			r.Add(r.members["w-3"])
			r.join(talosdouble.Member{Name: "clone", Address: elsewhere, NodeID: r.members["w-3"].NodeID}, died.Add(-20*time.Second))
			r.node("clone").SystemUUID = "its own"
		}, "w-3:witness"},
		{"a Node whose kubelet had the last word has no successor", func(r *rig) {
			r.join(talosdouble.Member{Name: "renamed", Address: r.members["w-3"].Address, NodeID: r.members["w-3"].NodeID}, later)
			r.node("w-3").Health = nodes.Unhealthy
		}, "w-3:witness"},
		{"a successor does not hide a second member at that address", func(r *rig) {
			r.join(talosdouble.Member{Name: "w-4", Address: r.members["w-3"].Address}, later)
			r.Add(talosdouble.Member{Name: "unregistered", Address: r.members["w-3"].Address})
		}, "w-3:witness"},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := newRig(t)
			c.arrange(r)
			r.expect(c.want)
			r.use(r.InClusterTalosconfig(talosdouble.Reader))
			r.expect(c.want)
		})
	}
}

func TestOnlyAMachineThatAnswersIsMoreThanALingeringEntry(t *testing.T) {
	r := newRig(t)
	r.silence("cp-2", "w-1", "w-2")
	r.SetFault("w-1", talosdouble.Hanging)
	if got := r.expect("cp-2:witness w-1:witness w-2:witness"); got[0].Observation.Cached || !got[1].Observation.Cached || got[2].Observation.Cached {
		t.Errorf("got %+v", got)
	}
}

func TestWithoutRoleLabelsTheEndpointIsAskedAndTheRoleIsFromTalos(t *testing.T) {
	r := newRig(t)
	for _, node := range r.cluster {
		node.ControlPlane = false
	}
	if got := r.expect("cp-2:witness w-1:witness w-3:gone"); !got[0].Observation.Machine.ControlPlane || got[1].Observation.Machine.ControlPlane {
		t.Errorf("got %+v and %+v", got[0], got[1])
	}
	request := existence.Request{Cluster: r.cluster, Subjects: []existence.Subject{{Node: r.node("cp-2")}, {Node: r.node("w-1")}, {Node: r.node("w-3")}}}
	got := existence.Identify(t.Context(), r.source, existence.IdentifyRequest{Request: request})
	if !got[0].Identity.ControlPlane || got[1].Identity.ControlPlane || got[2].Identity != nil {
		t.Errorf("to remember: %+v", got)
	}
	r.use(r.InClusterTalosconfig(talosdouble.Reader))
	r.expectUnknown("no Talos control-plane Node to ask; label one")
}

func TestARenamedHostSupersedesItsNode(t *testing.T) {
	r := newRig(t)
	r.join(talosdouble.Member{Name: "renamed", Address: netip.MustParseAddr("127.0.3.1"), NodeID: r.members["w-3"].NodeID}, died.Add(-20*time.Second))
	if got := r.expect("w-3:gone")[0]; got.Reason != v1alpha1.ReasonSuperseded || got.OtherNode != "renamed" {
		t.Errorf("got %+v", got)
	}
}

func TestAFreshInstallAtTheSameAddressIsNotTheOldMachine(t *testing.T) {
	r := newRig(t)
	r.Add(talosdouble.Member{Name: "w-3", Address: r.members["w-3"].Address, NodeID: "a fresh install"})
	if got := r.expect("w-3:witness w-1:witness"); !got[0].Observation.Machine.TooNew || got[1].Observation.Machine.TooNew {
		t.Errorf("got %+v", got)
	}
}

func TestTheLastControlPlaneMissesAWorkerThatItHadListed(t *testing.T) {
	r := newRig(t)
	for _, name := range []string{"cp-2", "cp-3", "w-1", "w-2"} {
		r.Remove(name)
	}
	r.cluster = []*nodes.Node{r.node("cp-1"), r.node("w-3")}
	r.expectUnknown("this is the last machine")
	listed := existence.Request{Cluster: r.cluster, Subjects: []existence.Subject{{Node: r.node("w-3"), By: infra.ByName, Known: &existence.Identity{}}}}
	if got := conformance.Judge(r.source.Observe(t.Context(), listed))[0]; got.Evidence != v1alpha1.EvidencePresumed {
		t.Errorf("got %+v", got)
	}
	r.SetFault("cp-1", talosdouble.Empty)
	if got := conformance.Judge(r.source.Observe(t.Context(), listed))[0]; got.Verdict != v1alpha1.VerdictUnknown {
		t.Errorf("with discovery off, got %+v", got)
	}
}

func TestAHangingNotReadyControlPlaneDoesNotStopCleanup(t *testing.T) {
	r := newRig(t)
	r.silence("cp-1")
	r.SetFault("cp-1", talosdouble.Hanging)
	r.expect("w-3:gone")
}

func TestOnlyAWorkerCanWitnessForAWorker(t *testing.T) {
	r := newRig(t)
	for name, scope := range map[string]string{"w-1": "workers", "cp-1": ""} {
		want := existence.Claim{Key: name, By: infra.ByName, Proof: infra.ByName, Scope: scope}
		if claim, mine := r.source.Claim(r.node(name)); !mine || claim != want {
			t.Errorf("%s: %+v, %v", name, claim, mine)
		}
	}
	if _, mine := r.source.Claim(&nodes.Node{Name: "ubuntu"}); mine {
		t.Error("it claims a Node that does not run Talos")
	}
	if behavior := r.source.Info(); behavior != (existence.Info{AbsentFor: 20 * time.Minute, SightingLag: 35 * time.Minute}) {
		t.Errorf("%+v", behavior)
	}
	if r.Calls() != 0 {
		t.Errorf("%d calls before any Look", r.Calls())
	}
}

func TestTheMountIsReadAgainInEachRound(t *testing.T) {
	r := newRig(t)
	path := filepath.Join(t.TempDir(), "config")
	t.Setenv("TALOSCONFIG", path)
	mount := func(talosconfig []byte) {
		if err := os.WriteFile(path, talosconfig, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	r.use(nil)
	r.expectUnknown("no talosconfig is mounted")
	mount(r.InClusterTalosconfig(talosdouble.Reader))
	r.expect("w-3:gone w-1:witness")

	r.ReplaceCertificates()
	r.expectUnknown("asking the control plane cp-1")
	mount(r.TalosconfigFor(talosdouble.Reader, time.Now().Add(-time.Minute), "talos.default"))
	r.expectUnknown("certificate expired at")
	mount(r.InClusterTalosconfig(talosdouble.Reader))
	r.expect("w-3:gone w-1:witness")
}

func TestEachCallIsRecorded(t *testing.T) {
	r := newRig(t)
	r.expect("w-3:gone w-1:witness w-2:witness")
	r.use(r.Talosconfig("os:etcd:backup"))
	r.expectUnknown("not authorized")
	if r.outcomes[connect.OutcomeAnswered] != 9 || r.outcomes[connect.OutcomeDenied] != 3 || r.outcomes[connect.OutcomeFailed] != 0 {
		t.Errorf("%v for %d calls", r.outcomes, r.Calls())
	}
}

func TestEndpointsThatThePodCannotReachAreNotNeeded(t *testing.T) {
	r := newRig(t)
	r.use(r.TalosconfigFor(talosdouble.Reader, time.Now().Add(time.Hour), "127.0.9.9"))
	r.expect("w-3:gone w-1:witness")
}

func TestAWorkstationReachesTheControlPlanesThroughTheEndpoints(t *testing.T) {
	for name, outOfReach := range map[string]func(context.Context) error{
		"refused": func(context.Context) error { return net.ErrClosed },
		"dropped": func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.dial = func(ctx context.Context, network, address string) (net.Conn, error) {
				if address == "127.0.1.1:50000" || address == "127.0.1.3:50000" {
					return nil, outOfReach(ctx)
				}
				return r.Dial(ctx, network, address)
			}
			r.SetFault("w-1", talosdouble.Unreachable)
			r.use(r.TalosconfigFor(talosdouble.Reader, time.Now().Add(time.Hour), "127.0.2.1", "127.0.1.2"))
			if r.expect("w-3:gone"); r.outcomes[connect.OutcomeFailed] != 0 {
				t.Errorf("recorded %v", r.outcomes)
			}
			r.use(r.TalosconfigFor(talosdouble.Reader, time.Now().Add(time.Hour), "127.0.2.2"))
			r.expectUnknown("no request forwarding")
		})
	}
}

func TestAnotherClustersTalosconfigProvesNothing(t *testing.T) {
	r := newRig(t)
	r.use(newRig(t).TalosconfigFor(talosdouble.Reader, time.Now().Add(time.Hour), r.Endpoint()))
	r.expectUnknown("certificate signed by unknown authority")
}

func TestAnOversizedEntryProvesNothing(t *testing.T) {
	r := newRig(t)
	r.Add(talosdouble.Member{Name: "huge", Hostname: strings.Repeat("h", 2<<20)})
	r.expectUnknown("larger than max")
}

func BenchmarkJudge(b *testing.B) {
	for _, size := range []int{500, 5000} {
		var query existence.Request
		var members []member
		for i := range size {
			name, address := fmt.Sprint("w-", i), netip.AddrFrom4([4]byte{127, 1, byte(i >> 8), byte(i)})
			node := &nodes.Node{Name: name, MachineID: name, Addresses: []netip.Addr{address}, Health: nodes.Ready}
			query.Cluster, query.Subjects = append(query.Cluster, node), append(query.Subjects, existence.Subject{Node: node})
			members = append(members, member{machineID: name, name: name, hostname: name, addresses: node.Addresses})
		}
		views := slices.Repeat([]view{{asked: query.Cluster[0], self: &members[0], others: members[1:]}}, 3)
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			for b.Loop() {
				judge(views, query)
			}
		})
	}
}

func TestATalosconfigIsReadHoweverItWasSaved(t *testing.T) {
	r := newRig(t)
	conformance.AsPeopleSaveIt(t, map[string][]byte{"config": r.Talosconfig(talosdouble.Reader)}, func(t *testing.T, saved map[string][]byte) {
		r.t = t
		r.use(saved["CONFIG"])
		r.expect("w-1:witness w-3:gone")
	})
}
