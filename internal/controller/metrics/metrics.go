// Package metrics defines what the operator exports to Prometheus. No label holds a Node's name.
package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/source/connect"
)

// Metrics is a prometheus.Collector of all the operator's metrics.
type Metrics struct {
	version string
	// state returns nil on a replica that does not lead.
	state func() *State

	verdicts      *prometheus.CounterVec
	calls         *prometheus.CounterVec
	deletions     *prometheus.CounterVec
	failovers     *prometheus.CounterVec
	returns       *prometheus.CounterVec
	restores      *prometheus.CounterVec
	notifications *prometheus.CounterVec
	callDuration  *prometheus.HistogramVec
	cleanupTime   *prometheus.HistogramVec
}

// New returns metrics that are not yet registered.
func New(version string, state func() *State) *Metrics {
	return &Metrics{
		version:       version,
		state:         state,
		verdicts:      verdicts.counter(),
		calls:         calls.counter(),
		deletions:     deletions.counter(),
		failovers:     failovers.counter(),
		returns:       returns.counter(),
		restores:      restores.counter(),
		notifications: notifications.counter(),
		callDuration:  callDuration.histogram([]float64{.05, .1, .25, .5, 1, 2.5, 5, 10, 30}),
		cleanupTime:   cleanupTime.histogram([]float64{60, 300, 600, 720, 900, 1800, 3600, 7200, 21600, 86400, 604800}),
	}
}

// Policy starts a policy's rare counters at zero, so that their first rise shows in a rate.
func (m *Metrics) Policy(policy string) {
	for _, evidence := range []v1alpha1.Evidence{v1alpha1.EvidenceTerminated, v1alpha1.EvidenceAbsent, v1alpha1.EvidencePresumed} {
		m.deletions.WithLabelValues(policy, string(evidence))
	}
	m.returns.WithLabelValues(policy, string(v1alpha1.ReasonMachineReturned))
	m.returns.WithLabelValues(policy, string(v1alpha1.ReasonDeletedByOther))
	m.returns.WithLabelValues(policy, string(v1alpha1.ReasonRejoined))
	m.notifications.WithLabelValues(policy, string(NotificationDropped))
	m.failovers.WithLabelValues(policy)
	m.restores.WithLabelValues(policy)
	m.cleanupTime.WithLabelValues(policy)
}

// Verdict counts one verdict.
func (m *Metrics) Verdict(policy string, verdict v1alpha1.SourceVerdict) {
	m.verdicts.WithLabelValues(policy, verdict.Source, string(verdict.Verdict)).Inc()
}

// Call counts one call to a provider.
func (m *Metrics) Call(source string, outcome connect.Outcome, took time.Duration) {
	m.calls.WithLabelValues(source, string(outcome)).Inc()
	m.callDuration.WithLabelValues(source).Observe(took.Seconds())
}

// Deleted counts a deletion of ours.
func (m *Metrics) Deleted(status *v1alpha1.NodeCleanupStatus) {
	m.deletions.WithLabelValues(status.Policy, string(status.Evidence)).Inc()
	if status.DeletedAt != nil && status.NotReadySince != nil {
		took := status.DeletedAt.Sub(status.NotReadySince.Time)
		m.cleanupTime.WithLabelValues(status.Policy).Observe(took.Seconds())
	}
}

// FailedOver counts a failover.
func (m *Metrics) FailedOver(status *v1alpha1.NodeCleanupStatus) {
	m.failovers.WithLabelValues(status.Policy).Inc()
}

// Returned counts a delete that has turned out wrong.
func (m *Metrics) Returned(status *v1alpha1.NodeCleanupStatus) {
	m.returns.WithLabelValues(status.Policy, string(status.Reason)).Inc()
}

// Restored counts a restore.
func (m *Metrics) Restored(status *v1alpha1.NodeCleanupStatus) {
	m.restores.WithLabelValues(status.Policy).Inc()
}

// NotificationOutcome is how one try to send a message went.
type NotificationOutcome string

// The outcomes. A message is dropped when its last try fails.
const (
	NotificationSent    NotificationOutcome = "sent"
	NotificationFailed  NotificationOutcome = "failed"
	NotificationDropped NotificationOutcome = "dropped"
)

// Notified counts one try to send a message.
func (m *Metrics) Notified(policy string, outcome NotificationOutcome) {
	m.notifications.WithLabelValues(policy, string(outcome)).Inc()
}
