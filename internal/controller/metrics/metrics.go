// Package metrics defines what the operator exports to Prometheus. No label holds a Node's name.
package metrics

import (
	"iter"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/source/connect"
)

// Definition describes one metric. The reference page and the dashboard's test read these.
type Definition struct {
	Name, Type, Help string
	Labels           []string
}

var (
	buildInfo     = Definition{"node_cleanup_build_info", "gauge", "Always 1, on every replica.", []string{"version"}}
	leading       = Definition{"node_cleanup_leading", "gauge", "1 on the replica that does the work, once it has started.", nil}
	nodeCount     = Definition{"node_cleanup_nodes", "gauge", "Records, by phase and reason.", []string{"policy", "phase", "reason"}}
	holdCount     = Definition{"node_cleanup_holds", "gauge", "Held Nodes, by hold. A Node counts once for each of its holds.", []string{"policy", "hold"}}
	condition     = Definition{"node_cleanup_policy_condition", "gauge", "1 if the policy's condition is True, and otherwise 0.", []string{"policy", "type", "reason"}}
	failingWrites = Definition{"node_cleanup_failing_writes", "gauge", "Writes to the API server that keep failing. The write is Marks, Eviction, Delete, Restore, Record, Memory, PolicyStatus, or Read for a read that a step needs.", []string{"policy", "write"}}
	verdicts      = Definition{"node_cleanup_verdicts_total", "counter", "Verdicts about NotReady and deleted Nodes.", []string{"policy", "source", "verdict"}}
	calls         = Definition{"node_cleanup_source_calls_total", "counter", "Calls to providers. The outcome is answered, denied, throttled or failed.", []string{"source", "outcome"}}
	callDuration  = Definition{"node_cleanup_source_call_duration_seconds", "histogram", "How long calls to providers take.", []string{"source"}}
	deletions     = Definition{"node_cleanup_deletions_total", "counter", "Nodes that the operator deleted.", []string{"policy", "evidence"}}
	failovers     = Definition{"node_cleanup_failovers_total", "counter", "Nodes of stopped machines that the operator put out of service.", []string{"policy"}}
	cleanupTime   = Definition{"node_cleanup_time_to_cleanup_seconds", "histogram", "Time from NotReady to the delete.", []string{"policy"}}
	returns       = Definition{"node_cleanup_machines_returned_total", "counter", "Deleted Nodes whose machine was found running. The reason is MachineReturned or DeletedByOther.", []string{"policy", "reason"}}
	notifications = Definition{"node_cleanup_notifications_total", "counter", "Tries to send a message. The outcome is sent, failed, or dropped after the last try.", []string{"policy", "outcome"}}
	restores      = Definition{"node_cleanup_restores_total", "counter", "Nodes that were created again, by the operator or by command.", []string{"policy"}}
)

// Definitions lists every metric.
func Definitions() []Definition {
	return []Definition{buildInfo, leading, nodeCount, holdCount, condition, failingWrites, verdicts, calls, callDuration, deletions, failovers, cleanupTime, returns, restores, notifications}
}

func (d Definition) desc() *prometheus.Desc { return prometheus.NewDesc(d.Name, d.Help, d.Labels, nil) }

func (d Definition) counter() *prometheus.CounterVec {
	return prometheus.NewCounterVec(prometheus.CounterOpts{Name: d.Name, Help: d.Help}, d.Labels)
}

func (d Definition) histogram(buckets []float64) *prometheus.HistogramVec {
	return prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: d.Name, Help: d.Help, Buckets: buckets}, d.Labels)
}

// State is what the gauges count.
type State struct {
	Records       iter.Seq[*v1alpha1.NodeCleanup]
	Policies      []v1alpha1.NodeCleanupPolicy
	WriteFailures map[string][]v1alpha1.WriteFailure
}

// Metrics is a prometheus.Collector of all of them.
type Metrics struct {
	version string
	// state returns nil on a replica that does not lead.
	state func() *State

	verdicts, calls, deletions, failovers, returns, restores, notifications *prometheus.CounterVec
	callDuration, cleanupTime                                               *prometheus.HistogramVec
}

// New returns metrics that are not yet registered.
func New(version string, state func() *State) *Metrics {
	return &Metrics{
		version: version, state: state,
		verdicts: verdicts.counter(), calls: calls.counter(), deletions: deletions.counter(),
		failovers: failovers.counter(), returns: returns.counter(), restores: restores.counter(), notifications: notifications.counter(),
		callDuration: callDuration.histogram([]float64{.05, .1, .25, .5, 1, 2.5, 5, 10, 30}),
		cleanupTime:  cleanupTime.histogram([]float64{60, 300, 600, 720, 900, 1800, 3600, 7200, 21600, 86400, 604800}),
	}
}

// Policy starts a policy's rare counters at zero, so that their first rise shows in a rate.
func (m *Metrics) Policy(policy string) {
	for _, evidence := range []v1alpha1.Evidence{v1alpha1.EvidenceTerminated, v1alpha1.EvidenceAbsent, v1alpha1.EvidencePresumed} {
		m.deletions.WithLabelValues(policy, string(evidence))
	}
	m.returns.WithLabelValues(policy, string(v1alpha1.ReasonMachineReturned))
	m.returns.WithLabelValues(policy, string(v1alpha1.ReasonDeletedByOther))
	m.notifications.WithLabelValues(policy, "dropped")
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
		m.cleanupTime.WithLabelValues(status.Policy).Observe(status.DeletedAt.Sub(status.NotReadySince.Time).Seconds())
	}
}

// FailedOver counts a failover.
func (m *Metrics) FailedOver(status *v1alpha1.NodeCleanupStatus) {
	m.failovers.WithLabelValues(status.Policy).Inc()
}

// Returned counts a machine that runs although its Node is deleted.
func (m *Metrics) Returned(status *v1alpha1.NodeCleanupStatus) {
	m.returns.WithLabelValues(status.Policy, string(status.Reason)).Inc()
}

// Restored counts a restore.
func (m *Metrics) Restored(status *v1alpha1.NodeCleanupStatus) {
	m.restores.WithLabelValues(status.Policy).Inc()
}

// Notified counts one try to send a message.
func (m *Metrics) Notified(policy string, failed, givenUp bool) {
	outcome := "sent"
	if givenUp {
		outcome = "dropped"
	} else if failed {
		outcome = "failed"
	}
	m.notifications.WithLabelValues(policy, outcome).Inc()
}

// Describe implements prometheus.Collector.
func (m *Metrics) Describe(out chan<- *prometheus.Desc) {
	for _, definition := range Definitions() {
		out <- definition.desc()
	}
}

// Collect implements prometheus.Collector. The gauges are counted from the cache at each scrape, so none goes stale.
func (m *Metrics) Collect(out chan<- prometheus.Metric) {
	for _, vector := range []prometheus.Collector{m.verdicts, m.calls, m.deletions, m.failovers, m.returns, m.restores, m.notifications, m.callDuration, m.cleanupTime} {
		vector.Collect(out)
	}
	gauge := func(d Definition, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(d.desc(), prometheus.GaugeValue, value, labels...)
	}
	state := m.state()
	gauge(buildInfo, 1, m.version)
	if gauge(leading, oneIf(state != nil)); state == nil {
		return
	}

	phases, holds := map[[3]string]float64{}, map[[2]string]float64{}
	for record := range state.Records {
		status := record.Status
		phases[[3]string{status.Policy, string(status.Phase), string(status.Reason)}]++
		for _, hold := range status.Holds {
			holds[[2]string{status.Policy, string(hold)}]++
		}
	}
	for labels, count := range phases {
		gauge(nodeCount, count, labels[:]...)
	}
	for labels, count := range holds {
		gauge(holdCount, count, labels[:]...)
	}
	for _, policy := range state.Policies {
		for _, write := range v1alpha1.AllWrites() {
			others := func(failure v1alpha1.WriteFailure) bool { return failure.Write != write }
			// The memory is no one policy's, and bears on all.
			failing := slices.DeleteFunc(slices.Concat(state.WriteFailures[policy.Name], state.WriteFailures[""]), others)
			gauge(failingWrites, float64(len(failing)), policy.Name, string(write))
		}
		for _, c := range policy.Status.Conditions {
			gauge(condition, oneIf(c.Status == metav1.ConditionTrue), policy.Name, c.Type, c.Reason)
		}
	}
}

func oneIf(yes bool) float64 {
	if yes {
		return 1
	}
	return 0
}
