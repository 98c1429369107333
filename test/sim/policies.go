package sim

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/existence/match"
	"nodecleanup.dev/node-cleanup/internal/existence/trust"
	"nodecleanup.dev/node-cleanup/internal/existence/trust/sourceset"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/policy"
	"nodecleanup.dev/node-cleanup/internal/source/connect"
	leasesource "nodecleanup.dev/node-cleanup/internal/source/lease"
)

const (
	kindCloud   = "cloud"
	kindMembers = "members"
	kindLease   = "lease"
)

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
		ObjectMeta: metav1.ObjectMeta{
			Name:        name,
			UID:         types.UID(s.String()),
			Annotations: map[string]string{v1alpha1.AnnotationPaused: strconv.FormatBool(s.paused)},
		},
		Spec: v1alpha1.NodeCleanupPolicySpec{
			NodeSelector:      v1alpha1.NodeSelector{MatchLabels: map[string]v1alpha1.LabelValue{"pool": v1alpha1.LabelValue(strconv.Itoa(index))}},
			Sources:           s.entries(index),
			Mode:              s.mode,
			NotReadyFor:       duration(s.notReadyFor),
			GraceWindow:       duration(s.window),
			Confirmations:     int32(s.confirmations),
			Witnesses:         choose(s.optionalWitness, v1alpha1.WitnessesOptional, v1alpha1.WitnessesRequired),
			StoppedMachines:   choose(s.failsOver(), v1alpha1.Failover, disposition(s.offIsGone)),
			FastTrack:         choose(s.fastTrack, &v1alpha1.FastTrack{NotReadyFor: duration(fastNotReadyFor), GraceWindow: duration(fastWindow)}, nil),
			ControlPlane:      disposition(s.deleteControlPlanes),
			ManagedNodes:      disposition(s.deleteManaged),
			Limits:            v1alpha1.Limits{DeletionsPerHour: new(int32(s.perHour)), SettleFor: duration(s.settleFor)},
			Restore:           choose(s.manualRestore, v1alpha1.RestoreManual, ""),
			DeleteLocalClaims: choose(s.deletesClaims, &v1alpha1.DeleteLocalClaims{StorageClasses: []string{listedClass}}, nil),
			KeepRecordsFor:    duration(s.keepsRecordsFor()),
		},
	}
}

var sourceNames = map[sourceSet][]string{
	oneCloud:        {kindCloud},
	twoProjects:     {"first project", "second project"},
	cloudAndMembers: {kindCloud, kindMembers},
	membersOnly:     {kindMembers},
	leaseOnly:       {kindLease},
	leaseAndBMC:     {kindLease, kindBMC},
}

// entries stand for the pool's sources, in the order in which Groups builds them. The policy only digests them.
func (s settings) entries(pool int) (entries []v1alpha1.Source) {
	for _, name := range sourceNames[s.sources] {
		entries = append(entries, v1alpha1.Source{MatchBy: []v1alpha1.MatchKey{v1alpha1.MatchKey(name + strconv.Itoa(pool))}})
	}
	return entries
}

// setPolicies follows a change to a policy or Secret.
func (o *operator) setPolicies() {
	const dryRun = false
	var policies []*policy.Policy
	for i, s := range o.policies {
		if !s.removed {
			policies = append(policies, policy.Resolve(s.object("pool-"+strconv.Itoa(i), i), dryRun))
		}
	}
	if o.rival && !o.policies[0].removed {
		policies = append(policies, policy.Resolve(o.policies[0].object("rival", 0), dryRun))
	}
	o.engine.SetPolicies(o.life, policy.NewSet(policies...))
}

// NoSourceFix implements engine.Sources.
func (*operator) NoSourceFix(*nodes.Node, existence.Pool) string { return "Add a source." }

// Groups implements engine.Sources.
func (o *operator) Groups(_ context.Context, p *policy.Policy, existing existence.Groups) (groups existence.Groups) {
	pool := must(strconv.Atoi(string(p.Spec.NodeSelector.MatchLabels["pool"])))
	s := o.policies[pool]
	digests := p.SourceDigests
	add := func(kind, version string, sources ...existence.Source) {
		config := sourceset.Config{Kind: kind, Version: version, Memory: o.memory, Leases: o.readLeases, Probe: o.probe, Now: o.Now}
		for i, source := range sources {
			name := kind + choose(len(sources) > 1, strconv.Itoa(i), "")
			config.Sources = append(config.Sources, sourceset.Source{Name: name, Source: source, Digest: digests[i], HasSecret: true})
		}
		digests = digests[len(sources):]
		groups = append(groups, cmp.Or(existing.WithVersion(version), &existence.Group{Checker: &checker{o, trust.New(config), pool}, Kind: kind, Version: version}))
	}
	cloud := func(second bool) existence.Source {
		return watchedCloud{must(match.New(provider{o.world, pool, s.sources == twoProjects, second}, o.cloudTraits(), s.matchBy, nil)), o.world}
	}
	version := fmt.Sprint(kindCloud, pool, "v", o.secrets[pool])
	switch {
	case s.sources == twoProjects:
		add(kindCloud, version, cloud(false), cloud(true))
	case s.sources.hasCloud():
		add(kindCloud, version, cloud(false))
	case s.sources.hasLease():
		spec := v1alpha1.LeaseSource{SilentFor: v1alpha1.Duration(silentFor.String())}
		add(kindLease, kindLease, must(leasesource.New(spec, &connect.Env{Now: o.Now, Leases: o.readLeases})))
	}
	if s.sources == leaseAndBMC {
		add(kindBMC, kindBMC, bmcs{o.world})
	}
	if s.sources.hasMembers() {
		add(kindMembers, kindMembers, members{o.world})
	}
	return groups
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// lookTag marks a verdict that is none: it carries the number of a look through the engine, to operator.weighing.
const lookTag = "look"

// checker lets the audit see what the product's Checker is shown, and makes its calls take time.
type checker struct {
	*operator
	*trust.Checker
	pool int
}

func (c *checker) SurveyStep(ctx context.Context, pool existence.Pool) {
	c.noteMissed(c)
	c.Checker.SurveyStep(ctx, pool)
}

func (c *checker) IdentifyStep(ctx context.Context, pool existence.Pool) {
	calls := c.calls
	c.Checker.IdentifyStep(ctx, pool)
	// Most of these steps only read Leases.
	if c.calls != calls {
		c.noteMaligned(c)
		c.noteIdentified(c)
	}
}

// Round sees the world as it is when the calls begin, and returns when they end.
func (c *checker) Round(ctx context.Context, pool existence.Pool, questions []existence.Question) []existence.Answer {
	first := len(c.looks)
	for _, question := range questions {
		c.looks = append(c.looks, c.observe(c, question.Node))
		c.noteLastCheck(c, question)
	}
	c.noteMissed(c)
	answers := c.Checker.Round(ctx, pool, questions)
	c.sleep(ctx, choose(c.outlook.slow > 0 && c.Kind == kindCloud, slowCall, 200*time.Millisecond))
	for q := range answers {
		answer := &answers[q]
		if c.disarmed == witnessRule {
			for i := range answer.Sources {
				answer.Sources[i].Doubts = slices.DeleteFunc(answer.Sources[i].Doubts, isDoubtOfSight)
			}
		}
		answer.Done = c.operator.Now()
		answer.Sources = append(answer.Sources, v1alpha1.SourceVerdict{Source: lookTag, Message: strconv.Itoa(first + q)})
	}
	return answers
}

// isDoubtOfSight says whether a doubt is about what the source can see, and not about the Node's host.
func isDoubtOfSight(doubt v1alpha1.Doubt) bool { return doubt.Reason != v1alpha1.ReasonHostAnswers }
