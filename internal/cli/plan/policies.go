package plan

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/cli/credentials"
	"nodecleanup.dev/node-cleanup/internal/cli/policyfile"
	"nodecleanup.dev/node-cleanup/internal/kube"
	"nodecleanup.dev/node-cleanup/internal/policy"
)

// readInstalled reads the cluster's own policies and records, where there are any and the user may see them.
func (p *planner) readInstalled(ctx context.Context, given []v1alpha1.NodeCleanupPolicy) error {
	err := p.listPoliciesAndRecords(ctx)
	if errors.Is(err, kube.ErrNotInstalled) {
		return nil
	}
	p.report.Installed = true
	// The user's own files are enough for a plan.
	if apierrors.IsForbidden(err) && len(given) > 0 {
		p.caveat("You may not list the cluster's own policies and records, so they are left out.")
		return nil
	}
	return err
}

func (p *planner) listPoliciesAndRecords(ctx context.Context) error {
	var err error
	p.objects, err = p.ListPolicies(ctx)
	if err != nil {
		return err
	}
	p.records, err = p.ListRecords(ctx)
	return err
}

// choosePolicies applies the given policies over the cluster's own. With none of either, the plan is for a suggested policy.
func (p *planner) choosePolicies(ctx context.Context, given []v1alpha1.NodeCleanupPolicy, finder *credentials.Finder) error {
	if err := p.readInstalled(ctx, given); err != nil {
		return err
	}
	for _, object := range p.objects {
		p.origins[object.Name] = FromCluster
	}
	p.noteUnreadableRecords()
	if len(given) > 0 || len(p.objects) > 0 {
		p.apply(given, FromFile)
		return nil
	}

	p.report.Suggestion = suggest(p.nodes, findBMCSecret(ctx, finder))
	var suggested policyfile.Contents
	if err := suggested.Read(ctx, strings.NewReader(string(p.report.Suggestion))); err != nil {
		return err
	}
	p.apply(suggested.Policies, Suggested)
	return nil
}

func (p *planner) apply(objects []v1alpha1.NodeCleanupPolicy, origin Origin) {
	for _, object := range objects {
		p.origins[object.Name] = origin
	}
	p.objects = applied(p.objects, objects)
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

func isDryRun(p *policy.Policy) bool { return p.Mode == v1alpha1.ModeDryRun }

// automatic returns the policies, with Automatic in place of DryRun.
func automatic(policies policy.Set) policy.Set {
	changed := slices.Clone(policies)
	for i, p := range policies {
		// A broken policy is a DryRun whatever its mode says.
		isBroken := p.SelectorErr != nil || p.Unreadable != ""
		if !isDryRun(p) || isBroken {
			continue
		}
		copied := *p
		copied.Mode = v1alpha1.ModeAutomatic
		copied.DryRunFix = ""
		changed[i] = &copied
	}
	return changed
}
