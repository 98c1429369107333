// Package scenarios follows single cases through the real SDKs, matching, witnesses
// and state machine, with the default policy's timings on a fake clock and no API server.
package scenarios

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/existence/sources"
	"nodecleanup.dev/node-cleanup/internal/lifecycle"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/policy"
	"nodecleanup.dev/node-cleanup/test/doubles"
	"nodecleanup.dev/node-cleanup/test/kubeletsim"
	"nodecleanup.dev/node-cleanup/test/loopback"
)

func TestMain(m *testing.M) {
	loopback.Isolate()
	os.Exit(m.Run())
}

const (
	tick = 10 * time.Second
	// interval is the time between two checks under the default policy.
	interval = 150 * time.Second
)

// world is one policy, which selects the Nodes that lack the label "other", on one provider double.
type world struct {
	t      *testing.T
	now    time.Time
	fleet  *doubles.Fleet
	double doubles.Double
	// timeout bounds each round in real time.
	timeout time.Duration

	policies policy.Set
	panels   sources.Panels
	members  []*member
	census   *lifecycle.Census
	ledger   lifecycle.Ledger
	memory   existence.Memory
}

type member struct {
	doubles.Machine
	// node is nil once it is deleted.
	node    *nodes.Node
	object  *corev1.Node
	record  *v1alpha1.NodeCleanup
	answer  *existence.Answer
	askedAt time.Time
}

// newWorld takes the policy's spec as YAML, in which $secret stands for the secretRef.
func newWorld[D doubles.Double](t *testing.T, start func(*doubles.Fleet) D, spec string) (*world, D) {
	w := &world{t: t, now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC), fleet: &doubles.Fleet{}, census: &lifecycle.Census{}, timeout: time.Minute}
	double := start(w.fleet)
	w.double = double
	t.Cleanup(double.Close)

	object := &v1alpha1.NodeCleanupPolicy{ObjectMeta: metav1.ObjectMeta{Name: "pool"}}
	spec = os.Expand(spec, func(string) string { return "secretRef: {name: cloud}" })
	if err := yaml.UnmarshalStrict([]byte("{mode: Automatic, nodeSelector: {matchExpressions: [{key: other, operator: DoesNotExist}]}, "+spec+"}"), &object.Spec); err != nil {
		t.Fatal(err)
	}
	w.policies = policy.NewSet(policy.Resolve(object, false))
	builder := &sources.Builder{
		Secret: func(context.Context, string) (*corev1.Secret, error) {
			return &corev1.Secret{Data: double.Secret()}, nil
		},
		Leases: w.leases, Memory: &w.memory, Now: func() time.Time { return w.now }, Dial: loopback.Dial,
	}
	w.panels = builder.Panels(t.Context(), w.policies[0].Spec.Sources, nil)
	if problems := w.panels[0].Problems; len(problems) > 0 {
		t.Fatal(problems)
	}
	return w, double
}

// leases has every Ready Node renew its Lease, and no other.
func (w *world) leases(context.Context, []string) (map[string]nodes.Lease, error) {
	leases := map[string]nodes.Lease{}
	for _, node := range w.cluster() {
		if node.IsReady() {
			leases[node.Name] = nodes.Lease{RenewTime: w.now}
		}
	}
	return leases, nil
}

func (w *world) cluster() []*nodes.Node {
	var cluster []*nodes.Node
	for _, m := range w.members {
		if m.node != nil {
			cluster = append(cluster, m.node)
		}
	}
	return cluster
}

type edit func(*corev1.Node, *doubles.Machine)

func in(state doubles.State) edit {
	return func(_ *corev1.Node, m *doubles.Machine) { m.State = state }
}

func at(place string) edit { return func(_ *corev1.Node, m *doubles.Machine) { m.Place = place } }

func withID(id string) edit {
	return func(node *corev1.Node, _ *doubles.Machine) { node.Spec.ProviderID = id }
}

func silentFor(w *world, duration time.Duration) edit {
	return func(node *corev1.Node, _ *doubles.Machine) {
		node.Status.Conditions[0].LastTransitionTime.Time = w.now.Add(-duration)
	}
}

func (w *world) add(ready corev1.ConditionStatus, edits []edit) *member {
	const nativeID = "native"
	m := &member{Machine: doubles.NewMachine(100 + len(w.members))}
	m.object = kubeletsim.NewNode(m.Name, nativeID, m.Machine)
	m.object.UID, m.object.CreationTimestamp = types.UID(fmt.Sprint("uid-", m.Number)), metav1.NewTime(w.now.AddDate(0, -1, 0))
	// An hour apart, so that they are no mass failure.
	since := metav1.NewTime(w.now.Add(-time.Duration(1+len(w.members)) * time.Hour))
	m.object.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: ready, LastTransitionTime: since}}
	for _, edit := range edits {
		edit(m.object, &m.Machine)
	}
	if m.object.Spec.ProviderID == nativeID {
		m.object.Spec.ProviderID = w.double.ProviderID(m.Machine)
	}
	m.node = nodes.From(m.object)
	w.members = append(w.members, m)
	w.fleet.Put(m.Machine)
	return m
}

func (w *world) ready(edits ...edit) *member { return w.add(corev1.ConditionTrue, edits) }

// silent adds a NotReady Node whose machine exists.
func (w *world) silent(edits ...edit) *member { return w.add(corev1.ConditionUnknown, edits) }

// dead adds a NotReady Node whose machine is gone without a trace.
func (w *world) dead(edits ...edit) *member {
	m := w.silent(edits...)
	w.fleet.Remove(m.Number)
	return m
}

// run lets time pass, starting with what is due right now.
func (w *world) run(duration time.Duration) {
	for end := w.now.Add(duration); w.now.Before(end); w.now = w.now.Add(tick) {
		ctx, cancel := context.WithTimeout(w.t.Context(), w.timeout)
		w.census, _ = w.census.Next(w.now, w.cluster(), w.policies)
		roster := w.policies.Roster(w.policies[0], w.cluster())
		for _, panel := range w.panels {
			if !w.now.Before(panel.NextDuty(roster.Interval)) {
				panel.Tend(ctx, roster)
			}
		}
		for w.round(ctx, roster) {
			roster.Cluster = w.cluster()
		}
		cancel()
	}
}

// round decides about every Node, and then asks their questions together. It is false if there were none.
func (w *world) round(ctx context.Context, roster existence.Roster) bool {
	questions := map[int]existence.Question{}
	for i, m := range w.members {
		if m.node != nil && roster.Own(m.node) {
			if question := w.decide(m); question != nil {
				questions[i] = *question
			}
		}
	}
	if len(questions) == 0 {
		return false
	}
	asked := slices.Sorted(maps.Keys(questions))
	batch := make([]existence.Question, len(asked))
	for q, i := range asked {
		batch[q], w.members[i].answer = questions[i], &existence.Answer{Direct: questions[i].Direct}
	}
	for _, panel := range w.panels {
		for q, part := range panel.Round(ctx, roster, batch) {
			w.members[asked[q]].answer.Merge(part)
		}
	}
	return true
}

func (w *world) decide(m *member) *existence.Question {
	s := lifecycle.Snapshot{
		Now: w.now, Node: m.node, Record: m.record, Policy: w.policies[0], Census: w.census, Ledger: &w.ledger, NoSourceFix: sources.Fix,
		Answer: m.answer, AskedAt: m.askedAt, Lease: &nodes.Lease{}, Access: &lifecycle.Access{}, Workload: &lifecycle.Workload{},
	}
	if m.answer != nil {
		m.askedAt, m.answer = m.answer.At, nil
	}
	for {
		decision := lifecycle.Decide(s)
		if decision.Need != lifecycle.NeedNothing {
			w.t.Fatalf("%s: unexpected need %d", m.Name, decision.Need)
		}
		w.ledger.Note(m.object.UID, s.Node, decision.Status, w.now)
		w.memory.Add(m.object.UID, decision.Refuted...)
		if m.record = nil; decision.Status != nil {
			m.record = &v1alpha1.NodeCleanup{Status: *decision.Status}
		}
		if s.Node == nil {
			return nil
		}
		if decision.Marks != m.node.Marks {
			nodes.SetMarks(m.object, decision.Marks)
			m.node = nodes.From(m.object)
		}
		if decision.Action != lifecycle.ActionDelete {
			return decision.Ask
		}
		s.Record, m.node = m.record, nil
		s.NoteDeleted()
	}
}

func (w *world) expectKept(m *member, reason v1alpha1.Reason) {
	w.t.Helper()
	if m.node == nil || m.node.Marks.Cordon || m.record == nil || m.record.Status.Reason != reason {
		w.t.Errorf("%s should be kept for %s: %s", m.Name, reason, m)
	}
}

func (w *world) expectDeleted(m *member, evidence v1alpha1.Evidence) {
	w.t.Helper()
	if m.node != nil || m.record.Status.Evidence != evidence {
		w.t.Errorf("%s should be deleted as %s: %s", m.Name, evidence, m)
	}
}

func (m *member) String() string {
	if m.record == nil {
		return "it has no record"
	}
	status := m.record.Status
	return fmt.Sprintf("%s %s %s: %s", status.Phase, status.Confirmed, status.Reason, status.Message)
}
