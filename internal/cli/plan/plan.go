// Package plan shows what the operator would do, and changes nothing.
package plan

import (
	"context"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/cli/credentials"
	"nodecleanup.dev/node-cleanup/internal/cli/probe"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/kube"
	"nodecleanup.dev/node-cleanup/internal/lifecycle"
	"nodecleanup.dev/node-cleanup/internal/nodes"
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
	// missing is what the operator's role lacks.
	missing               lifecycle.Access
	missingToDeleteClaims []string
}

// verdictsByNode holds what the sources say of each NotReady Node.
type verdictsByNode map[types.UID][]v1alpha1.SourceVerdict

// Make asks the sources, and works out what would follow. The given policies count as applied beside the cluster's own.
func Make(ctx context.Context, c *kube.Client, given []v1alpha1.NodeCleanupPolicy, local credentials.Local) (*Report, error) {
	p := &planner{
		Client:  c,
		report:  &Report{Policies: []Policy{}, Nodes: []Node{}},
		origins: map[string]Origin{},
	}
	var err error
	p.nodes, err = c.ListNodes(ctx)
	if err != nil {
		return nil, err
	}
	p.operator, err = c.Operator(ctx)
	if err != nil {
		return nil, err
	}
	finder := &credentials.Finder{Local: local, Clientset: c.Clientset, Namespace: p.operator.Namespace}
	if err := p.choosePolicies(ctx, given, finder); err != nil {
		return nil, err
	}
	if err := p.reviewOperator(ctx); err != nil {
		return nil, err
	}

	elsewhere := kube.Elsewhere{Nodes: p.nodes, Records: p.records, Policies: p.objects}
	p.sources, err = probe.New(ctx, c, finder, elsewhere, p.operator.Resolve(p.objects))
	if err != nil {
		return nil, err
	}
	defer p.sources.Close()
	if p.report.Installed {
		p.report.Caveats = append(p.report.Caveats, p.sources.Caveats...)
	}
	if err := p.noteOtherControllers(ctx); err != nil {
		return nil, err
	}

	suspects := slices.DeleteFunc(slices.Clone(p.nodes), (*nodes.Node).IsReady)
	verdicts, err := p.ask(ctx, suspects)
	if err != nil {
		return nil, err
	}
	if err := p.foresee(ctx, suspects, verdicts); err != nil {
		return nil, err
	}
	if p.sources.DialledHosts() {
		p.caveat("The silent Nodes' hosts were dialled from this machine, and not from the operator's network. " +
			"They may answer otherwise there, which decides the hold HostAnswers.")
	}
	return p.report, nil
}

// reviewOperator finds out whether an installed operator runs, and has the rights to delete a Node.
func (p *planner) reviewOperator(ctx context.Context) error {
	if warning := p.operator.Warning(); warning != "" {
		p.caveat(warning)
	}
	if p.operator.ServiceAccount == "" {
		return nil
	}
	var err error
	p.missing.Missing, err = p.Missing(ctx, p.operator, kube.RightsToDelete())
	if err == nil {
		p.missing.MissingToKeepLeases, err = p.Missing(ctx, p.operator, kube.RightsToKeepLeases())
	}
	if err == nil {
		p.missingToDeleteClaims, err = p.Missing(ctx, p.operator, kube.RightsToDeleteClaims())
	}
	if apierrors.IsForbidden(err) {
		p.caveat("You may not review the operator's rights, so it is taken to have them all.")
		return nil
	}
	return err
}

func (p *planner) noteOtherControllers(ctx context.Context) error {
	others, err := p.Others(ctx)
	if err != nil {
		return err
	}
	if warning := others.Warning(); warning != "" {
		p.caveat(warning)
	}
	return nil
}

// ask returns what the sources say of each suspect now, and describes the policies.
func (p *planner) ask(ctx context.Context, suspects []*nodes.Node) (verdictsByNode, error) {
	if err := p.sources.Survey(ctx, p.sources.Pools...); err != nil {
		return nil, err
	}
	records := make(map[types.UID]*v1alpha1.NodeCleanup, len(p.records))
	for i := range p.records {
		records[p.records[i].Spec.NodeUID] = &p.records[i]
	}

	answers := map[types.UID]*existence.Answer{}
	for _, pool := range p.sources.Pools {
		questions := p.questionsFor(pool, suspects, records)
		for i, answer := range p.sources.Ask(ctx, pool, questions) {
			answers[questions[i].Node.UID] = &answer
		}
		health := p.sources.Health(ctx, pool)
		health.MissingToDelete = p.missing.Missing
		health.MissingToKeepLeases = p.missing.MissingToKeepLeases
		health.MissingToDeleteClaims = p.missingToDeleteClaims
		p.report.Policies = append(p.report.Policies, describePolicy(pool, p.origins[pool.Name], health))
	}

	// A Lease that is still renewed overrules the sources and a retirement, so it matters for each Node that they would let go.
	mayBeGone := func(node *nodes.Node) bool {
		answer := answers[node.UID]
		if answer == nil {
			return false
		}
		isRetired := lifecycle.StandingRetirement(records[node.UID], node) != nil
		decisive := existence.Decisive(answer.Sources)
		return isRetired || decisive.Verdict == v1alpha1.VerdictGone || decisive.Reason == v1alpha1.ReasonAwaitingTimeout
	}
	if err := p.sources.WatchLeases(ctx, suspects, mayBeGone); err != nil {
		return nil, err
	}
	return p.weigh(suspects, answers, records), nil
}

// weigh returns the answers as the operator would record them: with a Node's successor and its retirement, and a fallback set aside.
func (p *planner) weigh(suspects []*nodes.Node, answers map[types.UID]*existence.Answer, records map[types.UID]*v1alpha1.NodeCleanup) verdictsByNode {
	state, _ := new(lifecycle.ClusterState).Next(time.Now(), p.nodes, p.sources.Policies, &lifecycle.Deletions{})
	verdicts := verdictsByNode{}
	for _, node := range suspects {
		governing, _ := p.sources.Policies.Governing(node)
		if governing == nil {
			continue
		}
		verdicts[node.UID] = lifecycle.Verdicts(lifecycle.Snapshot{
			Node:         node,
			Record:       records[node.UID],
			Policy:       governing,
			ClusterState: state,
			Answer:       answers[node.UID],
			Lease:        new(p.sources.Lease(node)),
		})
	}
	return verdicts
}

// questionsFor returns a question about each suspect that the pool's policy governs.
func (p *planner) questionsFor(pool *probe.Pool, suspects []*nodes.Node, records map[types.UID]*v1alpha1.NodeCleanup) []existence.Question {
	var questions []existence.Question
	for _, node := range suspects {
		governing, _ := p.sources.Policies.Governing(node)
		if governing != pool.Policy {
			continue
		}
		question := existence.Question{Node: node}
		// The operator's earlier verdicts count only while the Node and the sources are the same.
		record := records[node.UID]
		if record != nil && record.Status.Basis == lifecycle.BasisOf(node, pool.SourcesDigest) {
			question.Prior = record.Status.Sources
		}
		questions = append(questions, question)
	}
	return questions
}

// foresee fills in the Nodes' outcomes.
func (p *planner) foresee(ctx context.Context, suspects []*nodes.Node, verdicts verdictsByNode) error {
	var gone []*nodes.Node
	for _, node := range suspects {
		if existence.Decisive(verdicts[node.UID]).Verdict == v1alpha1.VerdictGone {
			gone = append(gone, node)
		}
	}
	known := p.newFacts()
	known.readAhead(ctx, gone)

	p.Progress("Working out what would happen")
	p.now = time.Now().Truncate(time.Microsecond)
	p.known = known
	p.replay = p.sources.Replay
	policies := p.sources.Policies
	outcomes, err := p.forecast(ctx, policies)
	if err != nil {
		return err
	}
	var ifAutomatic map[types.UID]Outcome
	if slices.ContainsFunc(policies, isDryRun) {
		ifAutomatic, err = p.forecast(ctx, automatic(policies))
		if err != nil {
			return err
		}
	}

	p.report.At = p.now.UTC().Truncate(time.Second)
	p.report.Ready = len(p.nodes) - len(suspects)
	for _, suspect := range suspects {
		node := Node{
			Name:          suspect.Name,
			ProviderID:    suspect.ProviderID,
			NotReadySince: suspect.Since.UTC(),
			Sources:       verdicts[suspect.UID],
			Outcome:       outcomes[suspect.UID].rounded(),
		}
		governing, _ := policies.Governing(suspect)
		if governing != nil {
			node.Policy = governing.Name
			if isDryRun(governing) {
				node.IfAutomatic = new(ifAutomatic[suspect.UID].rounded())
			}
		}
		p.report.Nodes = append(p.report.Nodes, node)
	}
	return nil
}

func (p *planner) caveat(caveat string) {
	if !slices.Contains(p.report.Caveats, caveat) {
		p.report.Caveats = append(p.report.Caveats, caveat)
	}
}
