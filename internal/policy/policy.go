// Package policy resolves NodeCleanupPolicies, and says which one governs a Node.
package policy

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/text"
)

// Policy is a NodeCleanupPolicy, ready for use. It is immutable.
type Policy struct {
	Name       string
	Generation int64
	// Revision changes whenever anything here does.
	Revision string
	// Spec has its defaults filled in.
	Spec v1alpha1.NodeCleanupPolicySpec
	// Mode is the mode in force. If that is DryRun, DryRunFix says how to leave it.
	Mode      v1alpha1.Mode
	DryRunFix string
	// SelectorErr is set if part of the selector is invalid. The policy then selects by the rest, and is a DryRun.
	SelectorErr error
	// Unreadable is why part of the stored policy could not be decoded, or is empty. The policy then goes by the rest, and is a DryRun.
	Unreadable string
	// SourcesDigest changes with the policy's sources.
	SourcesDigest string
	// SourceDigests has one for each source, in order.
	SourceDigests []string

	Times
	// FastTrack is nil unless the policy has other times for hard evidence.
	FastTrack *Times

	DrainTimeout, SettleFor, KeepRecordsFor time.Duration

	selector labels.Selector
}

// Times pace a count of verdicts.
type Times struct {
	NotReadyFor, GraceWindow time.Duration
	// Interval is the time between two checks.
	Interval time.Duration
}

func newTimes(notReadyFor, graceWindow v1alpha1.Duration, confirmations int32) Times {
	// Rounded up, so that the checks always span the window.
	gaps := time.Duration(confirmations-1) * time.Millisecond
	return Times{notReadyFor.Value(), graceWindow.Value(), (graceWindow.Value() + gaps - 1) / gaps * time.Millisecond}
}

// Resolve prepares a policy. dryRun is the operator's --dry-run.
func Resolve(object *v1alpha1.NodeCleanupPolicy, dryRun bool) *Policy {
	spec := *object.Spec.DeepCopy()
	spec.Default()
	spec.Confirmations = max(spec.Confirmations, 2)
	sources, _ := json.Marshal(spec.Sources) // An API type always encodes.
	p := &Policy{
		Name: object.Name, Generation: object.Generation, Spec: spec, Mode: v1alpha1.ModeDryRun,
		Unreadable:     object.Annotations[unreadableKey],
		SourcesDigest:  text.Digest(string(sources)),
		Times:          newTimes(spec.NotReadyFor, spec.GraceWindow, spec.Confirmations),
		DrainTimeout:   spec.Drain.Timeout.Value(),
		SettleFor:      spec.Limits.SettleFor.Value(),
		KeepRecordsFor: max(spec.KeepRecordsFor.Value(), time.Hour),
	}
	for _, source := range spec.Sources {
		settings, _ := json.Marshal(source)
		p.SourceDigests = append(p.SourceDigests, text.Digest(string(settings)))
	}
	if fast := spec.FastTrack; fast != nil {
		p.FastTrack = new(newTimes(cmp.Or(fast.NotReadyFor, spec.NotReadyFor), cmp.Or(fast.GraceWindow, spec.GraceWindow), spec.Confirmations))
	}
	p.selector, p.SelectorErr = selector(spec.NodeSelector)

	switch {
	case p.Unreadable != "":
		p.DryRunFix = "the policy " + p.Name + " cannot be read (" + p.Unreadable + "); correct it"
	case dryRun:
		p.DryRunFix = "the operator runs with --dry-run"
	case nodes.SwitchedOn(object.Annotations, v1alpha1.AnnotationPaused):
		p.DryRunFix = "the policy is paused; to resume, run: kubectl annotate ncp " + p.Name + " " + v1alpha1.AnnotationPaused + "-"
	case p.SelectorErr != nil:
		p.DryRunFix = "the policy's nodeSelector is invalid; correct it"
	case spec.Mode != v1alpha1.ModeManual && spec.Mode != v1alpha1.ModeAutomatic:
		p.DryRunFix = "the policy " + p.Name + " only reports; set its mode to Manual or Automatic"
	default:
		p.Mode = spec.Mode
	}
	p.Revision = fmt.Sprint(object.UID, object.Generation, p.DryRunFix)
	return p
}

func selector(spec v1alpha1.NodeSelector) (labels.Selector, error) {
	requirements := slices.Clone(spec.MatchExpressions)
	for key, value := range spec.MatchLabels {
		requirements = append(requirements, v1alpha1.LabelRequirement{Key: key, Operator: "In", Values: []v1alpha1.LabelValue{value}})
	}
	whole := labels.NewSelector()
	var problems []error
	for _, r := range requirements {
		term := metav1.LabelSelectorRequirement{Key: r.Key, Operator: metav1.LabelSelectorOperator(r.Operator)}
		for _, value := range r.Values {
			term.Values = append(term.Values, string(value))
		}
		part, err := metav1.LabelSelectorAsSelector(&metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{term}})
		if err != nil {
			problems = append(problems, err)
			continue
		}
		parsed, _ := part.Requirements()
		whole = whole.Add(parsed...)
	}
	return whole, errors.Join(problems...)
}

// Selects says whether the policy's selector matches the Node.
func (p *Policy) Selects(node *nodes.Node) bool { return p.selector.Matches(&node.Labels) }

// Set is all of a cluster's policies, the highest priority first.
type Set []*Policy

// NewSet orders policies.
func NewSet(policies ...*Policy) Set {
	return slices.SortedFunc(slices.Values(policies), func(a, b *Policy) int {
		return cmp.Or(cmp.Compare(b.Spec.Priority, a.Spec.Priority), cmp.Compare(a.Name, b.Name))
	})
}

// Governing returns the Node's policy, or nil, and the names of those that tie with it.
func (s Set) Governing(node *nodes.Node) (winner *Policy, rivals []string) {
	for _, p := range s {
		switch {
		case winner != nil && p.Spec.Priority < winner.Spec.Priority:
			return winner, rivals
		case !p.Selects(node):
		case winner == nil:
			winner = p
		default:
			rivals = append(rivals, p.Name)
		}
	}
	return winner, rivals
}

// owns says whether the policy governs the Node or ties for it. If there is a tie, it names all the policies in it.
func (s Set) owns(p *Policy, node *nodes.Node) (own bool, tied []string) {
	if !p.Selects(node) {
		return false, nil
	}
	winner, tied := s.Governing(node)
	if len(tied) == 0 {
		return winner != nil && winner.Name == p.Name, nil
	}
	tied = append(tied, winner.Name)
	return slices.Contains(tied, p.Name), tied
}

// Named returns the policy of that name, or nil.
func (s Set) Named(name string) *Policy {
	if i := slices.IndexFunc(s, func(p *Policy) bool { return p.Name == name }); i >= 0 {
		return s[i]
	}
	return nil
}

// Pool returns the cluster as that policy's sources see it.
func (s Set) Pool(p *Policy, cluster []*nodes.Node) existence.Pool {
	return existence.Pool{
		Cluster: cluster, GraceWindow: p.GraceWindow, Interval: p.Interval,
		OffIsGone: p.Spec.StoppedMachines == v1alpha1.Delete, OffFailsOver: p.Spec.StoppedMachines == v1alpha1.Failover,
		Shares: func(node *nodes.Node, source string) bool {
			winner, rivals := s.Governing(node)
			return winner != nil && winner.Name != p.Name && !slices.Contains(rivals, p.Name) && slices.Contains(winner.SourceDigests, source)
		},
		Own: func(node *nodes.Node) bool {
			own, _ := s.owns(p, node)
			return own
		},
	}
}
