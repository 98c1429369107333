package metrics

import "github.com/prometheus/client_golang/prometheus"

// Definition describes one metric. The reference page and the dashboard's test read these.
type Definition struct {
	Name   string
	Type   string
	Help   string
	Labels []string
}

var (
	buildInfo = Definition{
		Name:   "node_cleanup_build_info",
		Type:   "gauge",
		Help:   "Always 1, on every replica.",
		Labels: []string{"version"},
	}
	leading = Definition{
		Name: "node_cleanup_leading",
		Type: "gauge",
		Help: "1 on the replica that does the work, once it has started.",
	}
	nodeCount = Definition{
		Name:   "node_cleanup_nodes",
		Type:   "gauge",
		Help:   "Records, by phase and reason.",
		Labels: []string{"policy", "phase", "reason"},
	}
	holdCount = Definition{
		Name:   "node_cleanup_holds",
		Type:   "gauge",
		Help:   "Held Nodes, by hold. A Node counts once for each of its holds.",
		Labels: []string{"policy", "hold"},
	}
	strandedPods = Definition{
		Name:   "node_cleanup_stranded_pods",
		Type:   "gauge",
		Help:   "Pods that are Pending for something that a deleted Node has left, such as a local claim.",
		Labels: []string{"policy"},
	}
	condition = Definition{
		Name:   "node_cleanup_policy_condition",
		Type:   "gauge",
		Help:   "1 if the policy's condition is True, and otherwise 0.",
		Labels: []string{"policy", "type", "reason"},
	}
	failingWrites = Definition{
		Name: "node_cleanup_failing_writes",
		Type: "gauge",
		Help: "Writes to the API server that keep failing. " +
			"The write is Marks, Eviction, Delete, Restore, Record, Memory, PolicyStatus, or Read for a read that a step needs.",
		Labels: []string{"policy", "write"},
	}
	verdicts = Definition{
		Name:   "node_cleanup_verdicts_total",
		Type:   "counter",
		Help:   "Verdicts about NotReady and deleted Nodes.",
		Labels: []string{"policy", "source", "verdict"},
	}
	calls = Definition{
		Name:   "node_cleanup_source_calls_total",
		Type:   "counter",
		Help:   "Calls to providers. The outcome is answered, denied, throttled or failed.",
		Labels: []string{"source", "outcome"},
	}
	callDuration = Definition{
		Name:   "node_cleanup_source_call_duration_seconds",
		Type:   "histogram",
		Help:   "How long calls to providers take.",
		Labels: []string{"source"},
	}
	deletions = Definition{
		Name:   "node_cleanup_deletions_total",
		Type:   "counter",
		Help:   "Nodes that the operator deleted.",
		Labels: []string{"policy", "evidence"},
	}
	failovers = Definition{
		Name:   "node_cleanup_failovers_total",
		Type:   "counter",
		Help:   "Nodes of stopped machines that the operator put out of service.",
		Labels: []string{"policy"},
	}
	cleanupTime = Definition{
		Name:   "node_cleanup_time_to_cleanup_seconds",
		Type:   "histogram",
		Help:   "Time from NotReady to the delete.",
		Labels: []string{"policy"},
	}
	returns = Definition{
		Name:   "node_cleanup_machines_returned_total",
		Type:   "counter",
		Help:   "Deletes that turned out wrong. The reason is MachineReturned or DeletedByOther for a kubelet that ran on, or Rejoined for one that booted.",
		Labels: []string{"policy", "reason"},
	}
	notifications = Definition{
		Name:   "node_cleanup_notifications_total",
		Type:   "counter",
		Help:   "Tries to send a message. The outcome is sent, failed, or dropped after the last try.",
		Labels: []string{"policy", "outcome"},
	}
	restores = Definition{
		Name:   "node_cleanup_restores_total",
		Type:   "counter",
		Help:   "Nodes that were created again, by the operator or by command.",
		Labels: []string{"policy"},
	}
)

// Definitions lists every metric.
func Definitions() []Definition {
	return []Definition{
		buildInfo, leading, nodeCount, holdCount, strandedPods, condition, failingWrites,
		verdicts, calls, callDuration,
		deletions, failovers, cleanupTime, returns, restores, notifications,
	}
}

func (d Definition) desc() *prometheus.Desc {
	return prometheus.NewDesc(d.Name, d.Help, d.Labels, nil)
}

// gauge returns one sample of a gauge.
func (d Definition) gauge(value float64, labels ...string) prometheus.Metric {
	return prometheus.MustNewConstMetric(d.desc(), prometheus.GaugeValue, value, labels...)
}

func (d Definition) counter() *prometheus.CounterVec {
	return prometheus.NewCounterVec(prometheus.CounterOpts{Name: d.Name, Help: d.Help}, d.Labels)
}

func (d Definition) histogram(buckets []float64) *prometheus.HistogramVec {
	return prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: d.Name, Help: d.Help, Buckets: buckets}, d.Labels)
}
