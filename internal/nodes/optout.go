package nodes

import (
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/text"
)

// OptOut is what a Node's opt-outs say. Any one of them protects the Node.
type OptOut struct {
	Always bool
	// Foreign is true if another project's opt-out protects the Node.
	Foreign bool
	Until   time.Time
	// Unreadable explains an opt-out-until value that is no time. Such a value protects the Node too.
	Unreadable string
}

// Active says whether the Node is protected at that time.
func (o OptOut) Active(now time.Time) bool {
	if o.Always || o.Unreadable != "" || o.Foreign {
		return true
	}
	return now.Before(o.Until)
}

// SwitchedOn reads a protective annotation. Only "false" turns it off, so that a typo protects.
func SwitchedOn(annotations map[string]string, key string) bool {
	value, set := annotations[key]
	return set && !strings.EqualFold(value, "false")
}

func optOutOf(node *corev1.Node, foreign Markers) OptOut {
	optOut := parseOptOut(node.Annotations)
	// Our own annotation has the last word, so "false" overrules another project's opt-out.
	if _, decided := node.Annotations[v1alpha1.AnnotationOptOut]; !decided {
		optOut.Foreign = foreign.OptOut() != ""
	}
	return optOut
}

func parseOptOut(annotations map[string]string) OptOut {
	optOut := OptOut{Always: SwitchedOn(annotations, v1alpha1.AnnotationOptOut)}
	value, set := annotations[v1alpha1.AnnotationOptOutUntil]
	if !set {
		return optOut
	}
	value = strings.TrimSpace(value)
	until, ok := parseUntil(value)
	if !ok {
		optOut.Unreadable = fmt.Sprintf("%s is %q, which is neither a date (2030-01-31) nor an RFC 3339 time (2030-01-31T18:00:00Z)",
			v1alpha1.AnnotationOptOutUntil, text.Clip(value, 64))
		return optOut
	}
	optOut.Until = until
	return optOut
}

// parseUntil reads an RFC 3339 time, or a date, which stands for the end of that day in UTC.
func parseUntil(value string) (until time.Time, ok bool) {
	if until, err := time.Parse(time.RFC3339, strings.ToUpper(value)); err == nil {
		return until, true
	}
	if day, err := time.Parse(time.DateOnly, value); err == nil {
		return day.AddDate(0, 0, 1), true
	}
	return time.Time{}, false
}
