// Package scenarios follows single cases through the engine and the real SDKs,
// with the default policy's timings on a virtual clock and no API server.
package scenarios

import (
	"context"
	"fmt"
	"os"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/engine"
	"nodecleanup.dev/node-cleanup/internal/engine/offline"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/lifecycle"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/policy"
	"nodecleanup.dev/node-cleanup/internal/source/registry"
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

	// policy is the object behind policies.
	policy   *v1alpha1.NodeCleanupPolicy
	observer engine.Observer
	policies policy.Set
	members  []*member
	clock    *offline.Clock
	nodes    *offline.Cluster
	builder  *registry.Builder
	engine   *engine.Engine
	// stop is nil while the operator is down.
	stop context.CancelFunc
}

// member is a machine and its Node.
type member struct {
	doubles.Machine
	object *corev1.Node
	// node and record are as the last run left them. node is nil once it is deleted.
	node   *nodes.Node
	record *v1alpha1.NodeCleanup
	// tainted is true once the Node has had the out-of-service taint.
	tainted bool
	// renewsAnyway has the kubelet renew its Lease, although the Node is not Ready.
	renewsAnyway bool
}

// newWorld takes the policy's spec as YAML, in which $secret stands for the secretRef.
func newWorld[D doubles.Double](t *testing.T, start func(*doubles.Fleet) D, spec string) (*world, D) {
	w := &world{t: t, now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC), fleet: &doubles.Fleet{}, timeout: time.Minute}
	double := start(w.fleet)
	w.double = double
	t.Cleanup(double.Close)

	object := &v1alpha1.NodeCleanupPolicy{ObjectMeta: metav1.ObjectMeta{Name: "pool"}}
	spec = os.Expand(spec, func(string) string { return "secretRef: {name: cloud}" })
	if err := yaml.UnmarshalStrict([]byte("{mode: Automatic, nodeSelector: {matchExpressions: [{key: other, operator: DoesNotExist}]}, "+spec+"}"), &object.Spec); err != nil {
		t.Fatal(err)
	}
	w.policy = object
	w.applyPolicy()
	w.clock, w.nodes = offline.NewClock(w.now), offline.NewCluster(w, w.leases, nil, nil)
	w.nodes.Clock = w.clock.Now
	w.builder = &registry.Builder{
		Secret: func(context.Context, string) (*corev1.Secret, error) {
			return &corev1.Secret{Data: double.Secret()}, nil
		},
		Leases: w.leases, Memory: &existence.Memory{}, Now: w.clock.Now, Dial: loopback.Dial,
	}
	return w, double
}

func (*world) MissingRights(context.Context) (lifecycle.Access, error) {
	return lifecycle.Access{}, nil
}

func (*world) Workload(_ context.Context, node *nodes.Node) (*lifecycle.Workload, error) {
	if node.Labels.Has(statefulLabel) {
		return &lifecycle.Workload{Stateful: []string{"the pod shop/db-0"}}, nil
	}
	if node.HasVolumes && !node.Marks.OutOfService {
		return &lifecycle.Workload{Attachments: []string{"VolumeAttachment data"}}, nil
	}
	return &lifecycle.Workload{}, nil
}

func (*world) TryEvictions(context.Context, *nodes.Node, []metav1.ObjectMeta) ([]string, error) {
	return nil, nil
}

// sources are the real ones, with the world's time-out on each round.
type sources struct {
	*registry.Builder
	w *world
}

func (s sources) Groups(ctx context.Context, p *policy.Policy, existing existence.Groups) existence.Groups {
	groups := s.Builder.Groups(ctx, p, existing)
	for _, group := range groups {
		if group.Checker = (impatient{group.Checker, s.w}); len(group.Problems) > 0 {
			s.w.t.Fatal(group.Problems)
		}
	}
	return groups
}

type impatient struct {
	existence.Checker
	w *world
}

func (c impatient) Round(ctx context.Context, pool existence.Pool, questions []existence.Question) []existence.Answer {
	ctx, cancel := context.WithTimeout(ctx, c.w.timeout)
	defer cancel()
	return c.Checker.Round(ctx, pool, questions)
}

// leases has every Ready Node renew its Lease, and no other unless the test says so.
func (w *world) leases(context.Context, []string) (map[string]nodes.Lease, error) {
	leases := map[string]nodes.Lease{}
	for _, node := range w.nodes.Nodes() {
		if node.IsReady() {
			leases[node.Name] = nodes.Lease{RenewTime: w.clock.Now()}
		}
	}
	for _, m := range w.members {
		if m.renewsAnyway {
			leases[m.object.Name] = nodes.Lease{RenewTime: w.clock.Now()}
		}
	}
	return leases, nil
}

type edit func(*corev1.Node, *doubles.Machine)

func in(state doubles.State) edit {
	return func(_ *corev1.Node, m *doubles.Machine) { m.State = state }
}

func at(place string) edit { return func(_ *corev1.Node, m *doubles.Machine) { m.Place = place } }

func withID(id string) edit {
	return func(node *corev1.Node, _ *doubles.Machine) { node.Spec.ProviderID = id }
}

func withVolume(node *corev1.Node, _ *doubles.Machine) {
	node.Status.VolumesAttached = []corev1.AttachedVolume{{Name: "data"}}
}

// statefulLabel marks a Node that runs the pod of a StatefulSet.
const statefulLabel = "stateful"

func labelled(key, value string) edit {
	return func(node *corev1.Node, _ *doubles.Machine) { node.Labels[key] = value }
}

func annotated(key, value string) edit {
	return func(node *corev1.Node, _ *doubles.Machine) {
		metav1.SetMetaDataAnnotation(&node.ObjectMeta, key, value)
	}
}

func renamed(name string) edit {
	return func(node *corev1.Node, m *doubles.Machine) {
		node.Name = name
		node.Labels[corev1.LabelHostname] = name
		m.Name = name
	}
}

func withFinalizer(name string) edit {
	return func(node *corev1.Node, _ *doubles.Machine) { node.Finalizers = append(node.Finalizers, name) }
}

// changedJustNow dates the last change of a Node's Ready condition.
func changedJustNow(w *world) edit {
	return func(node *corev1.Node, _ *doubles.Machine) {
		node.Status.Conditions[0].LastTransitionTime.Time = w.now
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
	w.nodes.Put(nodes.From(m.object))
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

// update stores the Node after those edits.
func (w *world) update(m *member, edits ...edit) {
	for _, edit := range edits {
		edit(m.object, &m.Machine)
	}
	w.nodes.Put(nodes.From(m.object))
}

// cutOff has the control plane give up on the Nodes now.
func (w *world) cutOff(members ...*member) {
	for _, m := range members {
		m.object.Status.Conditions[0].Status = corev1.ConditionUnknown
		w.update(m, changedJustNow(w))
	}
}

// destroy removes the machines without a trace, and their Nodes fall silent.
func (w *world) destroy(members ...*member) {
	for _, m := range members {
		w.fleet.Remove(m.Number)
	}
	w.cutOff(members...)
}

func (w *world) start() {
	var ctx context.Context
	var e *engine.Engine
	ctx, w.stop = context.WithCancel(w.t.Context())
	scheduler := offline.NewScheduler(ctx, w.clock, func(key nodes.Key) time.Time {
		result := e.Reconcile(ctx, key)
		if result.Err != nil {
			w.t.Fatal(result.Err)
		}
		return result.WakeAt
	})
	e = engine.Start(ctx, engine.Config{Cluster: w.nodes, Sources: sources{w.builder, w}, Scheduler: scheduler, Memory: w.builder.Memory, Observer: w.observer}, w.nodes.Records(""))
	w.nodes.OnChange = func(old, node *nodes.Node) {
		for _, m := range w.members {
			m.tainted = m.tainted || node != nil && node.UID == m.object.UID && node.Marks.OutOfService
		}
		if ctx.Err() == nil {
			e.NodeChanged(old, node)
		}
	}
	w.engine = e
	e.SetPolicies(ctx, w.policies)
}

// applyPolicy follows a change to the world's policy.
func (w *world) applyPolicy() {
	w.policies = policy.NewSet(policy.Resolve(w.policy, false))
	if w.engine != nil {
		w.setPolicies(w.policies)
	}
}

// setPolicies replaces the policies under the running operator.
func (w *world) setPolicies(policies policy.Set) {
	w.policies = policies
	w.engine.SetPolicies(w.t.Context(), policies)
}

// run lets time pass, from what is due right now to just before the end.
func (w *world) run(duration time.Duration) {
	if w.stop == nil {
		w.start()
	}
	w.now = w.now.Add(duration)
	w.clock.RunUntil(w.now.Add(-time.Microsecond), w.t.Failed)
	for _, m := range w.members {
		m.node, m.record = w.nodes.Node(m.object.Name), w.nodes.Record(nodes.Key{Name: m.object.Name, UID: m.object.UID})
	}
}

// runToTheEnd is run with the last microsecond too, so that what a test does next is dated on a whole second.
func (w *world) runToTheEnd(duration time.Duration) {
	w.run(duration)
	w.clock.RunUntil(w.now, w.t.Failed)
}

// runWithoutOperator stops the operator, which the next run starts again.
func (w *world) runWithoutOperator(duration time.Duration) {
	w.stop()
	w.run(duration)
	w.stop = nil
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
