package metrics

import (
	"iter"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/leftovers"
)

// State is what the gauges count.
type State struct {
	Records       iter.Seq[*v1alpha1.NodeCleanup]
	Policies      []v1alpha1.NodeCleanupPolicy
	WriteFailures map[string][]v1alpha1.WriteFailure
}

// Describe implements prometheus.Collector.
func (m *Metrics) Describe(out chan<- *prometheus.Desc) {
	for _, definition := range Definitions() {
		out <- definition.desc()
	}
}

// Collect implements prometheus.Collector. The gauges are counted from the cache at each scrape, so none goes stale.
func (m *Metrics) Collect(out chan<- prometheus.Metric) {
	m.verdicts.Collect(out)
	m.calls.Collect(out)
	m.deletions.Collect(out)
	m.failovers.Collect(out)
	m.returns.Collect(out)
	m.restores.Collect(out)
	m.notifications.Collect(out)
	m.callDuration.Collect(out)
	m.cleanupTime.Collect(out)

	state := m.state()
	out <- buildInfo.gauge(1, m.version)
	if state == nil {
		out <- leading.gauge(0)
		return
	}
	out <- leading.gauge(1)
	state.collectRecords(out)
	for _, policy := range state.Policies {
		state.collectFailingWrites(out, policy.Name)
		collectConditions(out, policy.Name, policy.Status.Conditions)
	}
}

// collectRecords counts the records by phase and by hold, and their stranded pods.
func (s *State) collectRecords(out chan<- prometheus.Metric) {
	type phaseLabels struct{ policy, phase, reason string }
	type holdLabels struct{ policy, hold string }
	phases := map[phaseLabels]float64{}
	holds := map[holdLabels]float64{}
	stranded := map[string]int{}
	for _, policy := range s.Policies {
		stranded[policy.Name] = 0
	}
	for record := range s.Records {
		status := &record.Status
		if pods := leftovers.StrandedPods(status.Leftovers); len(pods) > 0 {
			stranded[status.Policy] += len(pods)
		}
		phases[phaseLabels{status.Policy, string(status.Phase), string(status.Reason)}]++
		for _, hold := range status.Holds {
			holds[holdLabels{status.Policy, string(hold)}]++
		}
	}
	for labels, count := range phases {
		out <- nodeCount.gauge(count, labels.policy, labels.phase, labels.reason)
	}
	for policy, count := range stranded {
		out <- strandedPods.gauge(float64(count), policy)
	}
	for labels, count := range holds {
		out <- holdCount.gauge(count, labels.policy, labels.hold)
	}
}

func (s *State) collectFailingWrites(out chan<- prometheus.Metric, policy string) {
	// A failing write of the stored memory is filed under no policy, and bears on all of them.
	failures := slices.Concat(s.WriteFailures[policy], s.WriteFailures[""])
	counts := map[v1alpha1.Write]float64{}
	for _, failure := range failures {
		counts[failure.Write]++
	}
	for _, write := range v1alpha1.AllWrites() {
		out <- failingWrites.gauge(counts[write], policy, string(write))
	}
}

func collectConditions(out chan<- prometheus.Metric, policy string, conditions []metav1.Condition) {
	for _, c := range conditions {
		value := 0.0
		if c.Status == metav1.ConditionTrue {
			value = 1
		}
		out <- condition.gauge(value, policy, c.Type, c.Reason)
	}
}
