// Package plan shows what the operator would do, and changes nothing.
package plan

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/access"
	"nodecleanup.dev/node-cleanup/internal/cluster"
	"nodecleanup.dev/node-cleanup/internal/credentials"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/gather"
	"nodecleanup.dev/node-cleanup/internal/lifecycle"
	"nodecleanup.dev/node-cleanup/internal/policy"
	"nodecleanup.dev/node-cleanup/internal/policyfile"
	"nodecleanup.dev/node-cleanup/internal/survey"
)

// planner is one run of Make.
type planner struct {
	*cluster.Cluster
	world
	report   *Report
	operator cluster.Operator
	objects  []v1alpha1.NodeCleanupPolicy
	origins  map[string]Origin
	sources  *survey.Sources
	// missing is what the operator's role lacks for a deletion. mayEvict is the user's own right, once it is known.
	missing  []string
	mayEvict *bool
}

// Make asks the sources, and works out what would follow. The given policies count as applied beside the cluster's own.
func Make(ctx context.Context, c *cluster.Cluster, given []v1alpha1.NodeCleanupPolicy, local credentials.Local) (report *Report, err error) {
	p := &planner{Cluster: c, report: &Report{Policies: []Policy{}, Nodes: []Node{}}, origins: map[string]Origin{}}
	p.meet = p.gatherFact
	if p.nodes, err = c.Nodes(ctx); err != nil {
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
	policies := p.operator.Resolve(p.objects)
	finder := &credentials.Finder{Local: local, Clientset: c.Clientset, Namespace: p.operator.Namespace}
	if p.sources, err = survey.New(ctx, c, finder, p.nodes, policies); err != nil {
		return nil, err
	}

	if p.report.Installed {
		p.report.Caveats = append(p.report.Caveats, p.sources.Caveats...)
	}
	if err := p.ask(ctx, policies); err != nil {
		return nil, err
	}
	if err := p.readLeases(ctx); err != nil {
		return nil, err
	}
	return p.report, p.foresee(ctx, policies)
}

func (p *planner) choosePolicies(ctx context.Context, given []v1alpha1.NodeCleanupPolicy) (err error) {
	if p.objects, err = p.Policies(ctx); err == nil {
		p.records, err = p.Records(ctx)
	}
	switch p.report.Installed = !errors.Is(err, cluster.ErrNotInstalled); {
	case !p.report.Installed:
	case apierrors.IsForbidden(err) && len(given) > 0:
		p.caveat("You may not list the cluster's own policies and records, so they are left out.")
	case err != nil:
		return err
	}
	for _, object := range p.objects {
		p.origins[object.Name] = FromCluster
	}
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
	if p.missing, err = p.Missing(ctx, p.operator, access.ToDelete()); apierrors.IsForbidden(err) {
		p.caveat("You may not review the operator's rights, so it is taken to have them all.")
		return nil
	}
	return err
}

// ask is the only place where the sources are called.
func (p *planner) ask(ctx context.Context, policies policy.Set) error {
	governed := map[*policy.Policy][]*suspect{}
	for _, node := range p.nodes {
		if !node.IsReady() {
			s := &suspect{Case: gather.Case{Name: node.Name, UID: node.UID}}
			s.Node, s.Record, s.Access = node, cluster.RecordOf(node, p.records), &lifecycle.Access{Missing: p.missing}
			s.Policy, _ = policies.Governing(node)
			p.suspects, governed[s.Policy] = append(p.suspects, s), append(governed[s.Policy], s)
		}
	}
	pools := make([]*survey.Pool, len(policies))
	for i := range policies {
		pools[i] = p.sources.Open(ctx, policies[i])
	}
	if err := p.sources.Survey(ctx, pools...); err != nil {
		return err
	}
	for _, pool := range pools {
		suspects := governed[pool.Policy]
		questions := make([]existence.Question, len(suspects))
		for i, s := range suspects {
			if questions[i].Node = s.Node; s.Record != nil && s.Record.Status.Basis == lifecycle.BasisOf(s.Node, pool.SourcesDigest) {
				questions[i].Prior = s.Record.Status.Sources
			}
		}
		for i, reply := range p.sources.Ask(ctx, pool, questions) {
			suspects[i].reply = reply.NoSoonerThan(suspects[i].Node.Since.Add(pool.NotReadyFor))
		}
		health := p.sources.Health(ctx, pool)
		health.MissingToDelete = p.missing
		p.report.Policies = append(p.report.Policies, describePolicy(pool, p.origins[pool.Name], health))
	}
	return ctx.Err()
}

// foresee fills in the Nodes' outcomes.
func (p *planner) foresee(ctx context.Context, policies policy.Set) error {
	p.Progress("Working out what would happen")
	p.now = time.Now().Truncate(time.Microsecond)
	p.report.At = p.now.UTC().Truncate(time.Second)
	outcomes, err := p.forecast(ctx, policies)
	if err != nil {
		return err
	}
	var ifAutomatic []Outcome
	if slices.ContainsFunc(policies, isDryRun) {
		if ifAutomatic, err = p.forecast(ctx, automatic(policies)); err != nil {
			return err
		}
	}
	for i, s := range p.suspects {
		node := Node{Name: s.Name, ProviderID: s.Node.ProviderID, NotReadySince: s.Node.Since.UTC(), Sources: s.reply.Now.Sources, Outcome: outcomes[i].rounded()}
		if s.Policy != nil {
			if node.Policy = s.Policy.Name; isDryRun(s.Policy) {
				node.IfAutomatic = new(ifAutomatic[i].rounded())
			}
		}
		p.report.Nodes = append(p.report.Nodes, node)
	}
	p.report.Ready = len(p.nodes) - len(p.suspects)
	return nil
}

func isDryRun(p *policy.Policy) bool { return p.Mode == v1alpha1.ModeDryRun }

// automatic returns the policies, with Automatic in place of DryRun.
func automatic(policies policy.Set) policy.Set {
	changed := slices.Clone(policies)
	for i, p := range policies {
		if isDryRun(p) {
			object := &v1alpha1.NodeCleanupPolicy{Spec: p.Spec}
			object.Name, object.Spec.Mode = p.Name, v1alpha1.ModeAutomatic
			changed[i] = policy.Resolve(object, false)
		}
	}
	return changed
}

func (p *planner) caveat(caveat string) {
	if !slices.Contains(p.report.Caveats, caveat) {
		p.report.Caveats = append(p.report.Caveats, caveat)
	}
}
