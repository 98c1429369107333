package trust_test

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/existence/match"
	"nodecleanup.dev/node-cleanup/internal/existence/trust"
	"nodecleanup.dev/node-cleanup/internal/existence/trust/sourceset"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/test/doubles/providerdouble"
)

const (
	interval    = 150 * time.Second
	graceWindow = 5 * time.Minute
	credential  = "hunter2"
)

// rig is a cluster, a clock, and a checker of two sources. The machines are the
// first's. The second is in the checker only after useBothClouds.
type rig struct {
	*trust.Checker
	t   *testing.T
	now time.Time

	pool     existence.Pool
	foreign  []*nodes.Node
	leases   map[string]nodes.Lease
	leaseErr error

	cloud, secondCloud *providerdouble.Provider
	sources            []existence.Source
	memory             *existence.Memory
}

func newRig(t *testing.T) *rig {
	r := &rig{
		t: t, now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC), leases: map[string]nodes.Lease{},
		cloud: &providerdouble.Provider{}, secondCloud: &providerdouble.Provider{}, memory: &existence.Memory{},
	}
	r.pool = existence.Pool{GraceWindow: graceWindow, Interval: interval, Own: func(n *nodes.Node) bool { return !slices.Contains(r.foreign, n) }}
	r.use(r.sourceFor(r.cloud))
	return r
}

func (r *rig) sourceFor(provider infra.Provider) existence.Source {
	source, err := match.New(provider, providerdouble.Traits(), []v1alpha1.MatchKey{v1alpha1.MatchByName}, nil)
	if err != nil {
		r.t.Fatal(err)
	}
	return source
}

func (r *rig) use(sources ...existence.Source) {
	r.sources = sources
	r.restart("v1")
}

func (r *rig) useBothClouds() { r.use(r.sourceFor(r.cloud), r.sourceFor(r.secondCloud)) }

// restart builds the checker anew, with that version of its settings. Only the memory stays.
func (r *rig) restart(version string) {
	config := sourceset.Config{Kind: "fake", Version: version, FormerVersion: "former-" + version, Memory: r.memory, Now: func() time.Time { return r.now }}
	config.Leases = func(context.Context, []string) (map[string]nodes.Lease, error) { return r.leases, r.leaseErr }
	for i, source := range r.sources {
		config.Sources = append(config.Sources, sourceset.Source{Name: fmt.Sprint("fake-", i+1), Source: source, Digest: fmt.Sprint(i), HasSecret: true, Scrub: strings.NewReplacer(credential, "[redacted]").Replace})
	}
	r.Checker = trust.New(config)
}

// missing adds a Ready Node that has no machine. Its id is fake://<id>, and its name the last part of that.
func (r *rig) missing(id string) *nodes.Node {
	n := &nodes.Node{Name: path.Base(id), UID: types.UID(id), ProviderID: "fake://" + id, Health: nodes.Ready, Created: r.now.AddDate(0, 0, -7)}
	r.pool.Cluster = append(r.pool.Cluster, n)
	r.leases[n.Name] = nodes.Lease{RenewTime: r.now}
	return n
}

// ready adds a Ready Node with a running machine.
func (r *rig) ready(id string) *nodes.Node {
	n := r.missing(id)
	r.put(n, infra.StateRunning)
	return n
}

// dead adds a silent Node that has no machine.
func (r *rig) dead(id string) *nodes.Node { return r.silence(r.missing(id)) }

func (r *rig) silence(n *nodes.Node) *nodes.Node {
	n.Health, n.Since = nodes.Silent, r.now
	return n
}

func (r *rig) put(n *nodes.Node, state infra.State) {
	r.destroy(n)
	r.cloud.Machines = append(r.cloud.Machines, infra.Machine{ID: "fake://" + string(n.UID), Names: []string{n.Name}, State: state})
}

func (r *rig) destroy(n *nodes.Node) {
	r.cloud.Machines = slices.DeleteFunc(r.cloud.Machines, func(m infra.Machine) bool { return m.ID == "fake://"+string(n.UID) })
}

// replacement is a machine that took the Node over yesterday.
func (r *rig) replacement(n *nodes.Node) infra.Machine {
	return infra.Machine{ID: "fake://new", Names: []string{n.Name}, State: infra.StateRunning, Created: r.now.AddDate(0, 0, -1)}
}

func (r *rig) pass(d time.Duration) { r.now = r.now.Add(d) }

func (r *rig) survey() { r.Survey(r.t.Context(), r.pool) }

func (r *rig) surveyStep() { r.SurveyStep(r.t.Context(), r.pool) }

// renew has the kubelet renew its Lease, and the checker see that.
func (r *rig) renew(n *nodes.Node) {
	r.pass(10 * time.Second)
	r.leases[n.Name] = nodes.Lease{RenewTime: r.now}
	r.surveyStep()
}

func (r *rig) ask(question existence.Question) existence.Answer {
	return r.Round(r.t.Context(), r.pool, []existence.Question{question})[0]
}

// expect asks about the Node. want is the decisive reason, followed by those of the doubts.
func (r *rig) expect(n *nodes.Node, want string) v1alpha1.SourceVerdict {
	r.t.Helper()
	return r.expectAnswer(r.ask(existence.Question{Node: n}), want)
}

func (r *rig) expectAnswer(answer existence.Answer, want string) v1alpha1.SourceVerdict {
	r.t.Helper()
	decisive := existence.Decisive(answer.Sources)
	got := string(decisive.Reason)
	for _, doubt := range existence.Doubts(answer.Sources) {
		got += " " + string(doubt.Reason)
	}
	if got != want {
		r.t.Errorf("got %s, want %s: %+v", got, want, answer.Sources)
	}
	return decisive.SourceVerdict
}

func (r *rig) expectSays(message string, parts ...string) {
	r.t.Helper()
	for _, part := range parts {
		if !strings.Contains(message, part) {
			r.t.Errorf("%q does not say %q", message, part)
		}
	}
}

// rollCall is a source that is no cloud: it knows who is present, by name.
type rollCall struct {
	info    existence.Info
	present []string
}

func (s *rollCall) Info() existence.Info { return s.info }

func (*rollCall) Claim(n *nodes.Node) (existence.Claim, bool) {
	return existence.Claim{Key: n.Name, By: infra.ByName, Proof: infra.ByName}, true
}

func (s *rollCall) Observe(_ context.Context, query existence.Request) []existence.Observation {
	findings := slices.Repeat([]existence.Observation{{State: existence.StateMissing, Detail: "silent"}}, len(query.Subjects))
	for i, subject := range query.Subjects {
		if slices.Contains(s.present, subject.Node.Name) {
			findings[i] = existence.Observation{State: existence.StateRunning, Detail: "present"}
		}
	}
	return findings
}
