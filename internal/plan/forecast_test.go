package plan

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/existence/sources"
	"nodecleanup.dev/node-cleanup/internal/gather"
	"nodecleanup.dev/node-cleanup/internal/lifecycle"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/policy"
	"nodecleanup.dev/node-cleanup/internal/policyfile"
	"nodecleanup.dev/node-cleanup/internal/survey"
	"nodecleanup.dev/node-cleanup/internal/text"
)

type spec = v1alpha1.NodeCleanupPolicySpec

var start = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

func answer(finding existence.Finding) existence.Answer {
	return existence.Answer{At: start, GoneAt: finding.GoneAt, Sources: []v1alpha1.SourceVerdict{
		{Source: "cloud", Verdict: finding.Verdict, Evidence: finding.Evidence, Reason: finding.Reason, Message: finding.Message},
	}}
}

// newWorld has five Ready Nodes, and that many whose machines went days apart.
func newWorld(dead int) *world {
	w := &world{now: start, meet: func(_ context.Context, c *gather.Case, need lifecycle.Need) error {
		if need == lifecycle.NeedWorkload {
			c.Workload = &lifecycle.Workload{}
		} else {
			c.Refusals = &lifecycle.Evictions{Refused: []string{"a budget refuses"}}
		}
		return nil
	}}
	for i := range dead + 5 {
		name := fmt.Sprint("n", i)
		node := &nodes.Node{Name: name, UID: types.UID(name), Health: nodes.Ready, ControlPlane: i == dead, Created: start.AddDate(-20, 0, 0)}
		if w.nodes = append(w.nodes, node); i < dead {
			node.Health, node.Since = nodes.Silent, start.AddDate(0, 0, -1-i)
			s := &suspect{Case: gather.Case{Name: name, UID: node.UID}, reply: survey.Reply{Now: answer(existence.Gone(v1alpha1.EvidenceAbsent, "gone"))}}
			s.Node, s.Lease, s.Access = node, &nodes.Lease{}, &lifecycle.Access{}
			w.suspects = append(w.suspects, s)
		}
	}
	return w
}

func policyOf(s spec) policy.Set {
	object := &v1alpha1.NodeCleanupPolicy{Spec: s}
	object.Name = "all"
	return policy.NewSet(policy.Resolve(object, false))
}

func brief(outcomes []Outcome) string {
	var words []string
	for _, o := range outcomes {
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
		{"a running machine keeps its Node", 1, func(_ *spec, s *suspect) { s.reply.Now = answer(existence.Running("up")) }, "Kept MachineRunning"},
		{"a source that cannot tell keeps the Node", 1, func(_ *spec, s *suspect) { s.reply.Now = answer(existence.Unknown("401")) }, "Kept SourceUnknown"},
		{"a renewing Lease goes on renewing", 1, func(_ *spec, s *suspect) { s.renewing, s.Node.Since = true, start }, "Kept LeaseRenewing"},
		{"a DryRun holds", 1, func(p *spec, _ *suspect) { p.Mode = v1alpha1.ModeDryRun }, "Held 5m0s DryRun"},
		{"no policy keeps the Node", 1, func(p *spec, _ *suspect) { p.NodeSelector.MatchLabels = map[string]v1alpha1.LabelValue{"a": "b"} }, "Kept"},
		{"an opt-out ends", 1, func(_ *spec, s *suspect) { s.Node.OptOut.Until = start.Add(30 * time.Hour) }, "Deleted 30h0m0s OptedOut"},
		{"an opt-out outlasts the forecast", 1, func(_ *spec, s *suspect) { s.Node.OptOut.Until = start.AddDate(5, 0, 0) }, "Held 5m0s OptedOut"},
		{"a refused eviction costs drain.timeout", 1, func(_ *spec, s *suspect) { s.Workload = &lifecycle.Workload{Evictable: 1} }, "Deleted 6m0s"},
		{"volumes are given their full wait", 1, func(_ *spec, s *suspect) { s.Node.HasVolumes = true }, "Deleted 7m0s"},
		{"a finalizer does not stop the delete", 1, func(_ *spec, s *suspect) { s.Node.Finalizers = []string{"theirs"} }, "Deleted 5m0s"},
		{"a missing right holds", 1, func(_ *spec, s *suspect) { s.Access.Missing = []string{"delete nodes"} }, "Held 5m0s MissingPermission"},
		{"a time-out passes", 1, func(_ *spec, s *suspect) {
			s.reply = survey.Reply{Now: answer(existence.AwaitingTimeout("silent", start, start.Add(time.Hour))), Lapsed: answer(existence.Gone(v1alpha1.EvidencePresumed, "silent"))}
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
	s.Record = &v1alpha1.NodeCleanup{
		Spec: v1alpha1.NodeCleanupSpec{ApprovedHolds: []v1alpha1.Hold{v1alpha1.HoldAwaitingApproval}},
		Status: v1alpha1.NodeCleanupStatus{
			Phase: v1alpha1.PhaseConfirming, Confirmations: 2, Basis: lifecycle.BasisOf(s.Node, policies[0].SourcesDigest),
			NotReadySince: micro(s.Node.Since), FirstGoneAt: micro(start.Add(-4 * time.Minute)), LastGoneAt: micro(start.Add(-90 * time.Second)),
		},
	}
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
		"hcloud":            {{ProviderID: "talos://hcloud/10.0.0.2", Talos: true}, {}},
		"talos":             {{ProviderID: "talos://nocloud/10.0.0.2", Talos: true}},
		"aws hcloud hrobot": {{ProviderID: "hcloud://1"}, {ProviderID: "hcloud://bm-9"}, {ProviderID: "aws:///eu-west-1a/i-0123456789abcdef0"}},
		"azure gce oci":     {{ProviderID: "azure:///x"}, {ProviderID: "gce://p/z/n"}, {ProviderID: "oci://ocid1.instance.x"}},
		"openstack proxmox": {{ProviderID: "openstack:///x"}, {ProviderID: "proxmox://r/100"}},
	} {
		var contents policyfile.Contents
		if err := contents.Read(t.Context(), strings.NewReader(string(suggest(cluster)))); err != nil {
			t.Fatalf("%s: %v", want, err)
		}
		var kinds []string
		for _, entry := range contents.Policies[0].Spec.Sources {
			kind, _ := sources.Describe(entry)
			kinds = append(kinds, kind)
		}
		if !slices.Equal(kinds, strings.Fields(want)) || contents.Policies[0].Spec.Mode != v1alpha1.ModeDryRun {
			t.Errorf("got %v, want %s", kinds, want)
		}
	}
}

// BenchmarkForecast has a backlog that takes the rate limit 20 hours.
func BenchmarkForecast(b *testing.B) {
	w, policies := newWorld(1000), policyOf(spec{Mode: v1alpha1.ModeAutomatic})
	for b.Loop() {
		if outcomes, err := w.forecast(b.Context(), policies); err != nil || outcomes[999].Fate != Deleted {
			b.Fatal(outcomes[999], err)
		}
	}
}

func micro(t time.Time) *metav1.MicroTime { return &metav1.MicroTime{Time: t} }
