// Package plan shows what the operator would do, and changes nothing.
package plan

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/cli/credentials"
	"nodecleanup.dev/node-cleanup/internal/cli/policyfile"
	"nodecleanup.dev/node-cleanup/internal/cli/probe"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/kube"
	"nodecleanup.dev/node-cleanup/internal/lifecycle"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/policy"
)

// planner is one run of Make.
type planner struct {
	*kube.Client
	world
	report   *Report
	operator kube.Operator
	objects  []v1alpha1.NodeCleanupPolicy
	origins  map[string]Origin
	sources  *probe.Sources
	// missing is what the operator's role lacks for a deletion.
	missing []string
}

// Make asks the sources, and works out what would follow. The given policies count as applied beside the cluster's own.
func Make(ctx context.Context, c *kube.Client, given []v1alpha1.NodeCleanupPolicy, local credentials.Local) (report *Report, err error) {
	p := &planner{Client: c, report: &Report{Policies: []Policy{}, Nodes: []Node{}}, origins: map[string]Origin{}}
	if p.nodes, err = c.ListNodes(ctx); err != nil {
		return nil, err
	}
	if p.operator, err = c.Operator(ctx); err != nil {
		return nil, err
	}
	if err := p.choosePolicies(ctx, given); err != nil {
		return nil, err
	}
	if err := p.reviewOperator(ctx); err != nil {
		return nil, err
	}
	elsewhere := kube.Elsewhere{Nodes: p.nodes, Records: p.records, Policies: p.objects}
	finder := &credentials.Finder{Local: local, Clientset: c.Clientset, Namespace: p.operator.Namespace}
	if p.sources, err = probe.New(ctx, c, finder, elsewhere, p.operator.Resolve(p.objects)); err != nil {
		return nil, err
	}
	defer p.sources.Close()
	if p.report.Installed {
		p.report.Caveats = append(p.report.Caveats, p.sources.Caveats...)
	}
	others, err := c.Others(ctx)
	if err != nil {
		return nil, err
	}
	if warning := others.Warning(); warning != "" {
		p.caveat(warning)
	}
	suspects := slices.DeleteFunc(slices.Clone(p.nodes), (*nodes.Node).IsReady)
	said, err := p.ask(ctx, suspects)
	if err != nil {
		return nil, err
	}
	return p.report, p.foresee(ctx, suspects, said)
}

func (p *planner) choosePolicies(ctx context.Context, given []v1alpha1.NodeCleanupPolicy) (err error) {
	if p.objects, err = p.ListPolicies(ctx); err == nil {
		p.records, err = p.ListRecords(ctx)
	}
	switch p.report.Installed = !errors.Is(err, kube.ErrNotInstalled); {
	case !p.report.Installed:
	case apierrors.IsForbidden(err) && len(given) > 0:
		p.caveat("You may not list the cluster's own policies and records, so they are left out.")
	case err != nil:
		return err
	}
	for _, object := range p.objects {
		p.origins[object.Name] = FromCluster
	}
	p.noteUnreadableRecords()
	origin := FromFile
	if len(given)+len(p.objects) == 0 {
		var suggested policyfile.Contents
		p.report.Suggestion = suggest(p.nodes)
		if err := suggested.Read(ctx, strings.NewReader(string(p.report.Suggestion))); err != nil {
			return err
		}
		given, origin = suggested.Policies, Suggested
	}
	for _, object := range given {
		p.origins[object.Name] = origin
	}
	p.objects = applied(p.objects, given)
	return nil
}

func (p *planner) noteUnreadableRecords() {
	const maxNamed = 10
	messages := policy.UnreadableAmong(p.records, "")
	for _, message := range messages[:min(len(messages), maxNamed)] {
		p.caveat(message)
	}
	if more := len(messages) - maxNamed; more > 0 {
		p.caveat(fmt.Sprintf("%d more records cannot be read.", more))
	}
}

// applied returns the policies as they would be after kubectl apply, which leaves a pause in place.
func applied(existing, given []v1alpha1.NodeCleanupPolicy) []v1alpha1.NodeCleanupPolicy {
	all := slices.Clone(existing)
	for _, object := range given {
		i := slices.IndexFunc(all, func(other v1alpha1.NodeCleanupPolicy) bool { return other.Name == object.Name })
		if i < 0 {
			all = append(all, object)
			continue
		}
		annotations := map[string]string{}
		maps.Copy(annotations, all[i].Annotations)
		maps.Copy(annotations, object.Annotations)
		all[i] = object
		all[i].Annotations = annotations
		policy.MarkReadable(&all[i])
	}
	return all
}

func (p *planner) reviewOperator(ctx context.Context) (err error) {
	if warning := p.operator.Warning(); warning != "" {
		p.caveat(warning)
	}
	if p.operator.ServiceAccount == "" {
		return nil
	}
	if p.missing, err = p.Missing(ctx, p.operator, kube.RightsToDelete()); apierrors.IsForbidden(err) {
		p.caveat("You may not review the operator's rights, so it is taken to have them all.")
		return nil
	}
	return err
}

// ask returns what the sources say of each suspect now, and describes the policies.
func (p *planner) ask(ctx context.Context, suspects []*nodes.Node) (map[types.UID][]v1alpha1.SourceVerdict, error) {
	if err := p.sources.Survey(ctx, p.sources.Pools...); err != nil {
		return nil, err
	}
	said := map[types.UID][]v1alpha1.SourceVerdict{}
	records := make(map[types.UID]*v1alpha1.NodeCleanup, len(p.records))
	for i := range p.records {
		records[p.records[i].Spec.NodeUID] = &p.records[i]
	}
	for _, pool := range p.sources.Pools {
		var questions []existence.Question
		for _, node := range suspects {
			question := existence.Question{Node: node}
			if record := records[node.UID]; record != nil && record.Status.Basis == lifecycle.BasisOf(node, pool.SourcesDigest) {
				question.Prior = record.Status.Sources
			}
			if governing, _ := p.sources.Policies.Governing(node); governing == pool.Policy {
				questions = append(questions, question)
			}
		}
		for q, answer := range p.sources.Ask(ctx, pool, questions) {
			said[questions[q].Node.UID] = answer.Sources
		}
		health := p.sources.Health(ctx, pool)
		health.MissingToDelete = p.missing
		p.report.Policies = append(p.report.Policies, describePolicy(pool, p.origins[pool.Name], health))
	}
	return said, p.sources.WatchLeases(ctx, suspects, func(node *nodes.Node) bool {
		decisive := existence.Decisive(said[node.UID])
		return decisive.Verdict == v1alpha1.VerdictGone || decisive.Reason == v1alpha1.ReasonAwaitingTimeout
	})
}

// foresee fills in the Nodes' outcomes.
func (p *planner) foresee(ctx context.Context, suspects []*nodes.Node, said map[types.UID][]v1alpha1.SourceVerdict) error {
	known := p.newFacts()
	known.readAhead(ctx, slices.DeleteFunc(slices.Clone(suspects), func(node *nodes.Node) bool {
		return existence.Decisive(said[node.UID]).Verdict != v1alpha1.VerdictGone
	}))
	p.Progress("Working out what would happen")
	p.now, p.known, p.replay = time.Now().Truncate(time.Microsecond), known, p.sources.Replay
	p.report.At, p.report.Ready = p.now.UTC().Truncate(time.Second), len(p.nodes)-len(suspects)
	policies := p.sources.Policies
	outcomes, err := p.forecast(ctx, policies)
	var ifAutomatic map[types.UID]Outcome
	if err == nil && slices.ContainsFunc(policies, isDryRun) {
		ifAutomatic, err = p.forecast(ctx, automatic(policies))
	}
	for _, s := range suspects {
		node := Node{Name: s.Name, ProviderID: s.ProviderID, NotReadySince: s.Since.UTC(), Sources: said[s.UID], Outcome: outcomes[s.UID].rounded()}
		if governing, _ := policies.Governing(s); governing != nil {
			if node.Policy = governing.Name; isDryRun(governing) {
				node.IfAutomatic = new(ifAutomatic[s.UID].rounded())
			}
		}
		p.report.Nodes = append(p.report.Nodes, node)
	}
	return err
}

func isDryRun(p *policy.Policy) bool { return p.Mode == v1alpha1.ModeDryRun }

// automatic returns the policies, with Automatic in place of DryRun.
func automatic(policies policy.Set) policy.Set {
	changed := slices.Clone(policies)
	for i, p := range policies {
		if isDryRun(p) && p.SelectorErr == nil && p.Unreadable == "" {
			changed[i] = new(*p)
			changed[i].Mode, changed[i].DryRunFix = v1alpha1.ModeAutomatic, ""
		}
	}
	return changed
}

func (p *planner) caveat(caveat string) {
	if !slices.Contains(p.report.Caveats, caveat) {
		p.report.Caveats = append(p.report.Caveats, caveat)
	}
}
