package sim

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/existence/connect"
	"nodecleanup.dev/node-cleanup/internal/existence/lease"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/policy"
)

const (
	kindCloud   = "cloud"
	kindMembers = "members"
	kindLease   = "lease"
)

// pool is a policy with its running sources.
type pool struct {
	*policy.Policy
	// revision changes with the settings and the Secret.
	revision string
	runners  []*runner
}

func choose[T any](condition bool, yes, no T) T {
	if condition {
		return yes
	}
	return no
}

func (s settings) object(name string, index int) *v1alpha1.NodeCleanupPolicy {
	duration := func(d time.Duration) v1alpha1.Duration { return v1alpha1.Duration(d.String()) }
	disposition := func(deletes bool) v1alpha1.Disposition { return choose(deletes, v1alpha1.Delete, v1alpha1.Keep) }
	return &v1alpha1.NodeCleanupPolicy{
		ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{v1alpha1.AnnotationPaused: strconv.FormatBool(s.paused)}},
		Spec: v1alpha1.NodeCleanupPolicySpec{
			NodeSelector: v1alpha1.NodeSelector{MatchLabels: map[string]v1alpha1.LabelValue{"pool": v1alpha1.LabelValue(strconv.Itoa(index))}},
			// The policy only digests its sources, so one entry can stand for them all.
			Sources: []v1alpha1.Source{{MatchBy: append([]v1alpha1.MatchKey{v1alpha1.MatchKey(s.sources)}, s.matchBy...)}},
			Mode:    s.mode, NotReadyFor: duration(s.notReadyFor), GraceWindow: duration(s.window), Confirmations: int32(s.confirmations),
			Witnesses:       choose(s.optionalWitness, v1alpha1.WitnessesOptional, v1alpha1.WitnessesRequired),
			StoppedMachines: disposition(s.offIsGone), ControlPlane: disposition(s.deleteControlPlanes), ManagedNodes: disposition(s.deleteManaged),
			Limits:  v1alpha1.Limits{DeletionsPerHour: new(int32(s.perHour)), SettleFor: duration(s.settleFor)},
			Restore: choose(s.restores, v1alpha1.RestoreAutomatic, v1alpha1.RestoreManual),
		},
	}
}

// refreshPools follows a change to a policy or Secret. Sources whose settings are the same run on.
func (o *operator) refreshPools() {
	last := o.pools
	o.pools = nil
	var policies []*policy.Policy
	add := func(name string, index int) {
		p := o.nextPool(name, index, find(last, func(p *pool) bool { return p.Name == name }))
		o.pools, policies = append(o.pools, p), append(policies, p.Policy)
	}
	for i, s := range o.policies {
		if !s.removed {
			add("pool-"+strconv.Itoa(i), i)
		}
	}
	if o.rival && !o.policies[0].removed {
		add("rival", 0)
	}
	o.set = policy.NewSet(policies...)

	for _, was := range last {
		is := o.poolNamed(was.Name)
		for _, r := range was.runners {
			r.stopped = is == nil || !slices.Contains(is.runners, r)
			r.requestSurvey()
		}
	}
	o.clusterChanged(true)
	o.enqueueSuspects()
}

func (o *operator) poolNamed(name string) *pool {
	return find(o.pools, func(p *pool) bool { return p.Name == name })
}

func (o *operator) poolOf(n *nodes.Node) *pool {
	if p, _ := o.set.Governing(n); p != nil {
		return o.poolNamed(p.Name)
	}
	return nil
}

func (o *operator) nextPool(name string, index int, was *pool) *pool {
	s := o.policies[index]
	revision := fmt.Sprint(s.String(), o.secrets[index])
	if was != nil && was.revision == revision {
		return was
	}
	p := &pool{Policy: policy.Resolve(s.object(name, index), false), revision: revision}
	add := func(kind, version string, sources ...existence.Source) {
		if was != nil {
			if kept := find(was.runners, func(r *runner) bool { return r.Version == version }); kept != nil {
				p.runners = append(p.runners, kept)
				return
			}
		}
		var panel []existence.Member
		for i, source := range sources {
			panel = append(panel, existence.Member{Name: kind + choose(len(sources) > 1, strconv.Itoa(i), ""), Source: source})
		}
		r := &runner{operator: o, Panel: existence.NewPanel(kind, version, panel, o.memory, o.readLeases, o.clock), policy: name, pool: index}
		p.runners = append(p.runners, r)
		r.wakeBy(o.now)
	}

	cloud := func(second bool) existence.Source {
		return must(existence.NewCloud(provider{o.world, index, s.sources == twoProjects, second}, o.cloudTraits(), s.matchBy, nil))
	}
	switch version := fmt.Sprint(kindCloud, index, "v", o.secrets[index]); {
	case s.sources == twoProjects:
		add(kindCloud, version, cloud(false), cloud(true))
	case s.sources.hasCloud():
		add(kindCloud, version, cloud(false))
	case s.sources == leaseOnly:
		spec := v1alpha1.LeaseSource{SilentFor: v1alpha1.Duration(silentFor.String())}
		add(kindLease, kindLease, must(lease.New(spec, &connect.Env{Now: o.clock, Leases: o.readLeases})))
	}
	if s.sources.hasMembers() {
		add(kindMembers, kindMembers, members{o.world})
	}
	return p
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (p *pool) requestSurvey() {
	for _, r := range p.runners {
		r.requestSurvey()
	}
}

// ask puts a question to each panel that owns the Node, and calls done once all have answered.
func (p *pool) ask(question existence.Question, done func(existence.Answer, look)) {
	parts, outstanding := make([]existence.Answer, len(p.runners)), len(p.runners)
	var truth look
	for i, r := range p.runners {
		deliver := func(part existence.Answer, shown look) {
			parts[i], truth = part, truth.with(shown)
			if outstanding--; outstanding > 0 {
				return
			}
			whole := existence.Answer{Direct: question.Direct}
			for _, part := range parts {
				whole.Merge(part)
			}
			truth.direct = question.Direct
			done(whole, truth)
		}
		if r.Claims(question.Node) {
			r.queue = append(r.queue, errand{question, deliver})
			r.wakeBy(r.now)
		} else {
			deliver(r.Disown(), look{})
		}
	}
}

// runner schedules one panel's work as existence.Batcher does, but on the virtual clock.
type runner struct {
	*operator
	*existence.Panel
	policy  string
	pool    int
	stopped bool

	queue                       []errand
	wakeAt, busyTill, nextRound time.Time
	trust                       existence.Trust
}

type errand struct {
	existence.Question
	answer func(existence.Answer, look)
}

func (r *runner) requestSurvey() {
	r.RequestSurvey()
	r.wakeBy(r.now)
}

func (r *runner) wakeBy(at time.Time) {
	r.remind(&r.wakeAt, latest(at, r.busyTill), r.work)
}

func (r *runner) work() {
	if r.stopped {
		return
	}
	roster := r.set.Roster(r.poolNamed(r.policy).Policy, r.fleet)
	if !r.now.Before(r.NextDuty(roster.Interval)) {
		r.noteMissed(r)
		r.Tend(context.Background(), roster)
		r.tended()
	}
	errands := r.take(true)
	if len(errands) == 0 && !r.now.Before(r.nextRound) {
		if errands = r.take(false); len(errands) > 0 {
			r.nextRound = r.now.Add(roster.Interval / 5)
		}
	}
	if len(errands) > 0 {
		r.round(roster, errands)
	}
	if r.wakeBy(r.NextDuty(roster.Interval)); len(r.queue) > 0 {
		r.wakeBy(r.nextRound)
	}
}

func (r *runner) take(direct bool) (taken []errand) {
	r.queue = slices.DeleteFunc(r.queue, func(e errand) bool {
		if e.Direct == direct {
			taken = append(taken, e)
		}
		return e.Direct == direct
	})
	return taken
}

// round sees the world as it is when the calls begin, and hands the answers out when they end.
func (r *runner) round(roster existence.Roster, errands []errand) {
	questions, truths := make([]existence.Question, len(errands)), make([]look, len(errands))
	for i, e := range errands {
		questions[i], truths[i] = e.Question, r.observe(r, e.Node)
	}
	r.noteMissed(r)
	answers := r.Round(context.Background(), roster, questions)
	takes := choose(r.outlook.slow > 0 && r.Kind == kindCloud, slowCall, 200*time.Millisecond)
	r.busyTill = r.now.Add(takes)
	r.later(takes, func() {
		if r.stopped {
			return
		}
		r.tended()
		for i, e := range errands {
			answers[i].Done = r.now
			e.answer(answers[i], truths[i])
		}
	})
}

// tended has the suspects asked about again when the doubts about the sources change.
func (r *runner) tended() {
	doubts := func(t existence.Trust) [3]bool { return [3]bool{len(t.Blind) > 0, len(t.Pending) > 0, t.Failure != ""} }
	last := r.trust
	r.trust = r.Trust()
	if r.memory.Version() != r.savedMemory {
		r.touch()
	}
	if !last.Surveyed || doubts(last) == doubts(r.trust) {
		return
	}
	r.trace("%s: %s has the trust %+v", r.policy, r.Kind, r.trust)
	for _, m := range r.memos {
		if m.pool != nil && m.pool.Name == r.policy && m.surveyBound {
			m.askedAt = time.Time{}
			r.enqueue(m)
		}
	}
}
