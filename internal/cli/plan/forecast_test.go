package plan

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/cli/policyfile"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/lifecycle"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/policy"
	"nodecleanup.dev/node-cleanup/internal/source/registry"
	"nodecleanup.dev/node-cleanup/internal/text"
)

type spec = v1alpha1.NodeCleanupPolicySpec

var start = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

// suspect is a NotReady Node, and what is true of it.
type suspect struct {
	Node     *nodes.Node
	finding  existence.Observation
	renewing bool
	workload lifecycle.Workload
	missing  []string
}

// testWorld stands in for the cluster's facts, and for the policy's one source.
type testWorld struct {
	world
	suspects []*suspect
	byName   map[string]*suspect
}

// newWorld has five Ready Nodes, and that many whose machines went days apart.
func newWorld(dead int) *testWorld {
	w := &testWorld{world: world{now: start}, byName: map[string]*suspect{}}
	w.known, w.replay = w, w.sources
	for i := range dead + 5 {
		name := fmt.Sprint("n", i)
		node := &nodes.Node{Name: name, UID: types.UID(name), Health: nodes.Ready, ControlPlane: i == dead, Created: start.AddDate(-20, 0, 0)}
		s := &suspect{Node: node, finding: existence.Observation{State: existence.StateRunning, Detail: "up"}, renewing: true}
		if w.nodes, w.byName[name] = append(w.nodes, node), s; i < dead {
			node.Health, node.Since = nodes.Silent, start.AddDate(0, 0, -1-i)
			s.finding, s.renewing = existence.Observation{State: existence.StateMissing, By: existence.ByProviderID, Detail: "gone"}, false
			w.suspects = append(w.suspects, s)
		}
	}
	return w
}

func (w *testWorld) sources(now func() time.Time) *registry.Builder {
	return &registry.Builder{
		Memory: &existence.Memory{}, Now: now,
		Secret: func(context.Context, string) (*corev1.Secret, error) {
			return &corev1.Secret{Data: map[string][]byte{"token": []byte(strings.Repeat("t", 64))}}, nil
		},
		Wrap: func(_ string, source existence.Source) existence.Source {
			if source.Info().ByHeartbeat {
				return source
			}
			return w
		},
		Leases: func(_ context.Context, names []string) (map[string]nodes.Lease, error) {
			leases := map[string]nodes.Lease{}
			for _, name := range names {
				if w.byName[name].renewing {
					leases[name] = nodes.Lease{RenewTime: now()}
				}
			}
			return leases, nil
		},
	}
}

func (*testWorld) Info() existence.Info { return existence.Info{} }

func (*testWorld) Claim(node *nodes.Node) (existence.Claim, bool) {
	return existence.Claim{Key: node.Name, By: infra.ByID, Proof: infra.ByID}, true
}

func (w *testWorld) Observe(_ context.Context, query existence.Request) (findings []existence.Observation) {
	for _, subject := range query.Subjects {
		findings = append(findings, w.byName[subject.Node.Name].finding)
	}
	return findings
}

func (w *testWorld) MissingRights(context.Context) (lifecycle.Access, error) {
	return lifecycle.Access{Missing: w.suspects[0].missing}, nil
}

func (w *testWorld) Workload(_ context.Context, node *nodes.Node) (*lifecycle.Workload, error) {
	return &w.byName[node.Name].workload, nil
}

func (*testWorld) TryEvictions(context.Context, *nodes.Node, []metav1.ObjectMeta) ([]string, error) {
	return []string{"a budget refuses"}, nil
}

func (*testWorld) EtcdMember(context.Context, *policy.Policy, *nodes.Node, []*nodes.Node) lifecycle.EtcdMember {
	return lifecycle.EtcdMember{ID: "8e9e05c52164694d"}
}

func policyOf(s spec) policy.Set {
	if s.Sources == nil {
		s.Sources = []v1alpha1.Source{{HCloud: &v1alpha1.HCloudSource{}}}
		s.Sources[0].HCloud.SecretRef = &v1alpha1.SecretRef{Name: "hcloud"}
	}
	object := &v1alpha1.NodeCleanupPolicy{Spec: s}
	object.Name = "all"
	return policy.NewSet(policy.Resolve(object, false))
}

func brief(outcomes map[types.UID]Outcome) string {
	var words []string
	for _, uid := range slices.Sorted(maps.Keys(outcomes)) {
		o := outcomes[uid]
		what := fmt.Sprint(o.Fate, " ", o.Reason)
		if o.Fate != Kept {
			what = fmt.Sprint(o.Fate, " ", o.At.Sub(start).Round(time.Second), " ", text.Join(v1alpha1.HoldNames(o.Holds)))
		}
		words = append(words, strings.TrimSpace(what))
	}
	return strings.Join(words, "; ")
}

func TestForecast(t *testing.T) {
	for _, test := range []struct {
		name  string
		dead  int
		given func(*spec, *suspect)
		want  string
	}{
		{"a dead Node goes after one grace window", 1, func(*spec, *suspect) {}, "Deleted 5m0s"},
		{"a fresh failure first waits for notReadyFor", 1, func(_ *spec, s *suspect) { s.Node.Since = start.Add(-time.Minute) }, "Deleted 9m0s"},
		{"a running machine keeps its Node", 1, func(_ *spec, s *suspect) {
			s.finding = existence.Observation{State: existence.StateRunning, Detail: "up"}
		}, "Kept MachineRunning"},
		{"a source that cannot tell keeps the Node", 1, func(_ *spec, s *suspect) { s.finding = existence.CannotTell("401") }, "Kept SourceUnknown"},
		{"a renewing Lease goes on renewing", 1, func(_ *spec, s *suspect) { s.renewing, s.Node.Since = true, start }, "Kept LeaseRenewing"},
		{"a DryRun holds", 1, func(p *spec, _ *suspect) { p.Mode = v1alpha1.ModeDryRun }, "Held 5m0s DryRun"},
		{"no policy keeps the Node", 1, func(p *spec, _ *suspect) { p.NodeSelector.MatchLabels = map[string]v1alpha1.LabelValue{"a": "b"} }, "Kept"},
		{"an opt-out ends", 1, func(_ *spec, s *suspect) { s.Node.OptOut.Until = start.Add(30 * time.Hour) }, "Deleted 30h0m0s OptedOut"},
		{"an opt-out outlasts the forecast", 1, func(_ *spec, s *suspect) { s.Node.OptOut.Until = start.AddDate(5, 0, 0) }, "Held 5m0s OptedOut"},
		{"a refused eviction costs drain.timeout", 1, func(_ *spec, s *suspect) { s.workload.Evictable = []metav1.ObjectMeta{{Name: "db"}} }, "Deleted 6m0s"},
		{"volumes are given their full wait", 1, func(_ *spec, s *suspect) { s.Node.HasVolumes = true }, "Deleted 7m0s"},
		{"a finalizer does not stop the delete", 1, func(_ *spec, s *suspect) { s.Node.Finalizers = "theirs" }, "Deleted 5m0s"},
		{"a missing right holds", 1, func(_ *spec, s *suspect) { s.missing = []string{"delete nodes"} }, "Held 5m0s MissingPermission"},
		{"an etcd member leaves first", 1, func(p *spec, s *suspect) {
			p.ControlPlane, p.EtcdMemberRemoval, s.Node.ControlPlane, s.Node.Talos = v1alpha1.Delete, &v1alpha1.EtcdMemberRemoval{}, true, true
		}, "Deleted 5m0s"},
		{"a time-out passes", 1, func(p *spec, _ *suspect) {
			p.Sources = []v1alpha1.Source{{Lease: &v1alpha1.LeaseSource{SilentFor: "25h"}}}
		}, "Deleted 1h5m0s"},
		{"the rate limit is shared", 3, func(p *spec, _ *suspect) { p.Limits.DeletionsPerHour = new(int32(1)) },
			"Deleted 5m0s; Deleted 1h5m0s RateLimited; Deleted 2h5m0s RateLimited"},
		{"a limit of zero never lifts", 1, func(p *spec, _ *suspect) { p.Limits.DeletionsPerHour = new(int32(0)) }, "Held 5m0s RateLimited"},
		{"a mass failure settles", 3, func(_ *spec, s *suspect) { s.Node.Since = start.Add(-10 * time.Minute) },
			"Deleted 50m0s MassFailure; Deleted 50m0s MassFailure; Deleted 50m0s MassFailure"},
		{"control planes go one at a time", 2, func(p *spec, s *suspect) {
			p.ControlPlane, s.Node.ControlPlane, s.Node.HasVolumes = v1alpha1.Delete, true, true
		}, "Deleted 7m0s; Deleted 9m0s ControlPlane"},
	} {
		t.Run(test.name, func(t *testing.T) {
			w, s := newWorld(test.dead), spec{Mode: v1alpha1.ModeAutomatic}
			for _, suspect := range w.suspects {
				test.given(&s, suspect)
			}
			// A second forecast shows that the first left the world as it was.
			for range 2 {
				if outcomes, err := w.forecast(t.Context(), policyOf(s)); err != nil || brief(outcomes) != test.want {
					t.Fatalf("got %q, want %q: %v", brief(outcomes), test.want, err)
				}
			}
		})
	}
}

func TestForecastGoesOnFromTheRecord(t *testing.T) {
	w, policies := newWorld(1), policyOf(spec{Mode: v1alpha1.ModeManual})
	s := w.suspects[0]
	w.records = []v1alpha1.NodeCleanup{{
		Spec: v1alpha1.NodeCleanupSpec{NodeName: s.Node.Name, NodeUID: s.Node.UID, ApprovedHolds: []v1alpha1.Hold{v1alpha1.HoldAwaitingApproval}},
		Status: v1alpha1.NodeCleanupStatus{
			Phase: v1alpha1.PhaseConfirming, Confirmations: 2, Basis: lifecycle.BasisOf(s.Node, policies[0].SourcesDigest),
			NotReadySince: micro(s.Node.Since), FirstGoneAt: micro(start.Add(-4 * time.Minute)), LastGoneAt: micro(start.Add(-90 * time.Second)),
		},
	}}
	if outcomes, err := w.forecast(t.Context(), policies); err != nil || brief(outcomes) != "Deleted 1m0s" {
		t.Errorf("got %q: %v", brief(outcomes), err)
	}
}

func TestApplyingAFileLeavesAPauseInPlace(t *testing.T) {
	existing, given := make([]v1alpha1.NodeCleanupPolicy, 1), make([]v1alpha1.NodeCleanupPolicy, 2)
	existing[0].Name, existing[0].Annotations = "a", map[string]string{v1alpha1.AnnotationPaused: "true"}
	given[0].Name, given[0].Spec.Priority, given[1].Name = "a", 7, "b"
	if all := applied(existing, given); len(all) != 2 || all[0].Spec.Priority != 7 || all[0].Annotations[v1alpha1.AnnotationPaused] != "true" {
		t.Errorf("got %+v", all)
	}
}

func TestSuggestionsAreValidAndFit(t *testing.T) {
	for want, cluster := range map[string][]*nodes.Node{
		"lease":             {{ProviderID: "k3s://a"}, {}},
		"hcloud lease":      {{ProviderID: "talos://hcloud/10.0.0.2", Talos: true}, {}},
		"talos":             {{ProviderID: "talos://nocloud/10.0.0.2", Talos: true}},
		"aws hcloud hrobot": {{ProviderID: "hcloud://1"}, {ProviderID: "hcloud://bm-9"}, {ProviderID: "aws:///eu-west-1a/i-0123456789abcdef0"}},
		"azure gce oci":     {{ProviderID: "azure:///x"}, {ProviderID: "gce://p/z/n"}, {ProviderID: "oci://ocid1.instance.x"}},
		"libvirt vsphere":   {{ProviderID: "libvirt://x"}, {ProviderID: "vsphere://x"}, {ProviderID: "talos://vmware/10.0.0.2", Talos: true}},
		"openstack proxmox": {{ProviderID: "openstack:///x"}, {ProviderID: "proxmox://r/100"}},
	} {
		var contents policyfile.Contents
		if err := contents.Read(t.Context(), strings.NewReader(string(suggest(cluster, "")))); err != nil {
			t.Fatalf("%s: %v", want, err)
		}
		var kinds []string
		for _, entry := range contents.Policies[0].Spec.Sources {
			kind, _ := registry.Describe(entry)
			kinds = append(kinds, kind)
		}
		if !slices.Equal(kinds, strings.Fields(want)) || contents.Policies[0].Spec.Mode != v1alpha1.ModeDryRun {
			t.Errorf("got %v, want %s", kinds, want)
		}
	}
}

func TestASuggestionSaysWhatItPutsAtRisk(t *testing.T) {
	vm := &nodes.Node{ProviderID: "proxmox://r/100", Health: nodes.Ready}
	for want, cluster := range map[string][]*nodes.Node{
		"only switched off":            {{}},
		v1alpha1.AnnotationOptOut:      {{}},
		"It would have repair deleted": {vm, {Name: "repair", Health: nodes.Silent}},
		"Set matchBy":                  {vm, {Name: "repair", Health: nodes.Silent}, {Health: nodes.Ready}},
	} {
		if got := string(suggest(cluster, "")); !strings.Contains(got, want) {
			t.Errorf("%q is missing from: %s", want, got)
		}
	}
}

// BenchmarkForecast has a backlog that takes the rate limit 100 hours.
func BenchmarkForecast(b *testing.B) {
	w, policies := newWorld(5000), policyOf(spec{Mode: v1alpha1.ModeAutomatic})
	for b.Loop() {
		if outcomes, err := w.forecast(b.Context(), policies); err != nil || outcomes["n999"].Fate != Deleted {
			b.Fatal(outcomes["n999"], err)
		}
	}
}

func micro(t time.Time) *metav1.MicroTime { return &metav1.MicroTime{Time: t} }

func TestALongQueueBehindTheRateLimitMovesAtItsFullPace(t *testing.T) {
	const dead, perHour = 600, 10
	outcomes, err := newWorld(dead).forecast(t.Context(), policyOf(spec{Mode: v1alpha1.ModeAutomatic, Limits: v1alpha1.Limits{DeletionsPerHour: new(int32(perHour))}}))
	if err != nil {
		t.Fatal(err)
	}
	byHour := map[time.Duration]int{}
	for uid, outcome := range outcomes {
		if byHour[outcome.At.Sub(start).Truncate(time.Hour)]++; outcome.Fate != Deleted {
			t.Fatalf("%s: got %+v", uid, outcome)
		}
	}
	for hour := range time.Duration(dead / perHour) {
		if got := byHour[hour*time.Hour]; got != perHour {
			t.Errorf("hour %d has %d deletes", hour, got)
		}
	}
}
