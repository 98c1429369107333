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
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/text"
)

// A stored policy that asks for less than these gets these.
const (
	minConfirmations  = 2
	minKeepRecordsFor = time.Hour
)

// Policy is an immutable NodeCleanupPolicy, ready for use.
type Policy struct {
	Name       string
	Generation int64
	// Revision changes whenever anything here does.
	Revision string
	// Spec has its defaults filled in.
	Spec v1alpha1.NodeCleanupPolicySpec
	// Mode is the mode in force. If that is DryRun, DryRunFix says how to end the dry run.
	Mode      v1alpha1.Mode
	DryRunFix string
	// Paused is true if the policy has the paused annotation.
	Paused bool
	// SelectorErr is set if part of the selector is invalid. The policy then selects by the rest, and is a DryRun.
	SelectorErr error
	// Unreadable is why part of the stored policy could not be decoded, or is empty. The policy then goes by the rest, and is a DryRun.
	Unreadable string
	// SourcesDigest changes with the policy's sources.
	SourcesDigest string
	// SourceDigests has a digest for each source, in order.
	SourceDigests []string

	Times
	// FastTrack is nil unless the policy has other times for hard evidence.
	FastTrack *Times

	DrainTimeout   time.Duration
	SettleFor      time.Duration
	KeepRecordsFor time.Duration

	selector labels.Selector
}

// Times pace a count of verdicts.
type Times struct {
	NotReadyFor time.Duration
	GraceWindow time.Duration
	// Interval is the time between two checks.
	Interval time.Duration
}

func newTimes(notReadyFor, graceWindow v1alpha1.Duration, confirmations int32) Times {
	window := graceWindow.Value()
	gaps := time.Duration(confirmations - 1)
	// The interval is rounded up to a millisecond, so that the checks always span the window.
	interval := (window / gaps).Truncate(time.Millisecond)
	if interval*gaps < window {
		interval += time.Millisecond
	}
	return Times{NotReadyFor: notReadyFor.Value(), GraceWindow: window, Interval: interval}
}

// Resolve prepares a policy. dryRun is the operator's --dry-run.
func Resolve(object *v1alpha1.NodeCleanupPolicy, dryRun bool) *Policy {
	spec := *object.Spec.DeepCopy()
	spec.Default()
	spec.Confirmations = max(spec.Confirmations, minConfirmations)

	p := &Policy{
		Name:           object.Name,
		Generation:     object.Generation,
		Spec:           spec,
		Mode:           v1alpha1.ModeDryRun,
		Paused:         nodes.SwitchedOn(object.Annotations, v1alpha1.AnnotationPaused),
		Unreadable:     object.Annotations[unreadableKey],
		SourcesDigest:  jsonDigest(spec.Sources),
		Times:          newTimes(spec.NotReadyFor, spec.GraceWindow, spec.Confirmations),
		DrainTimeout:   spec.Drain.Timeout.Value(),
		SettleFor:      spec.Limits.SettleFor.Value(),
		KeepRecordsFor: max(spec.KeepRecordsFor.Value(), minKeepRecordsFor),
	}
	for _, source := range spec.Sources {
		p.SourceDigests = append(p.SourceDigests, jsonDigest(source))
	}
	if spec.FastTrack != nil {
		notReadyFor := cmp.Or(spec.FastTrack.NotReadyFor, spec.NotReadyFor)
		graceWindow := cmp.Or(spec.FastTrack.GraceWindow, spec.GraceWindow)
		p.FastTrack = new(newTimes(notReadyFor, graceWindow, spec.Confirmations))
	}
	p.selector, p.SelectorErr = parseSelector(spec.NodeSelector)

	switch {
	case p.Unreadable != "":
		p.DryRunFix = "the policy " + p.Name + " cannot be read (" + p.Unreadable + "); correct it"
	case dryRun:
		p.DryRunFix = "the operator runs with --dry-run"
	case p.Paused:
		p.DryRunFix = "the policy is paused; to resume, run: " + ResumeCommand(p.Name)
	case p.SelectorErr != nil:
		p.DryRunFix = "the policy's nodeSelector is invalid; correct it"
	case spec.Mode != v1alpha1.ModeManual && spec.Mode != v1alpha1.ModeAutomatic:
		p.DryRunFix = "the policy " + p.Name + " only reports; set its mode to Manual or Automatic"
	default:
		p.Mode = spec.Mode
	}
	p.Revision = fmt.Sprint(object.UID, object.Generation, p.DryRunFix, p.Paused)
	return p
}

func jsonDigest(settings any) string {
	encoded, _ := json.Marshal(settings) // An API type always encodes.
	return text.Digest(string(encoded))
}

// parseSelector returns a selector of the valid requirements, and an error for the invalid ones.
func parseSelector(spec v1alpha1.NodeSelector) (labels.Selector, error) {
	requirements := slices.Clone(spec.MatchExpressions)
	for key, value := range spec.MatchLabels {
		requirements = append(requirements, v1alpha1.LabelRequirement{Key: key, Operator: "In", Values: []v1alpha1.LabelValue{value}})
	}
	selector := labels.NewSelector()
	var problems []error
	for _, requirement := range requirements {
		parsed, err := parseRequirement(requirement)
		if err != nil {
			problems = append(problems, err)
			continue
		}
		selector = selector.Add(parsed...)
	}
	return selector, errors.Join(problems...)
}

func parseRequirement(requirement v1alpha1.LabelRequirement) (labels.Requirements, error) {
	term := metav1.LabelSelectorRequirement{Key: requirement.Key, Operator: metav1.LabelSelectorOperator(requirement.Operator)}
	for _, value := range requirement.Values {
		term.Values = append(term.Values, string(value))
	}
	selector, err := metav1.LabelSelectorAsSelector(&metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{term}})
	if err != nil {
		return nil, err
	}
	parsed, _ := selector.Requirements()
	return parsed, nil
}

// Selects says whether the policy's selector matches the Node.
func (p *Policy) Selects(node *nodes.Node) bool { return p.selector.Matches(&node.Labels) }
