package status

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/kube"
	"nodecleanup.dev/node-cleanup/internal/leftovers"
	"nodecleanup.dev/node-cleanup/internal/lifecycle"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/outlook"
	"nodecleanup.dev/node-cleanup/internal/policy"
	"nodecleanup.dev/node-cleanup/internal/text"
)

// Report is the status of a cluster. Its text leaves out what does not fit one screen, and its fields leave out nothing.
type Report struct {
	At time.Time `json:"at"`
	// OperatorProblem is set unless an operator is seen to run.
	OperatorProblem string `json:"operatorProblem,omitempty"`
	// Nodes is zero if they could not be read. Down then counts those that have a record.
	Nodes  int     `json:"nodes"`
	Down   int     `json:"down"`
	Groups []Group `json:"groups"`

	WrongDeletes []Item `json:"wrongDeletes,omitempty"`
	StrandedPods []Item `json:"strandedPods,omitempty"`
	// Policies are those that are paused, that cannot do their work, or whose sources or notifications fail.
	Policies []Item `json:"policies,omitempty"`
	Unread   []Item `json:"unread,omitempty"`

	down   []outlook.Node
	owners map[string][]kube.Owner
}

// Group is Nodes that failed together.
type Group struct {
	outlook.Group
	Workloads []Workload `json:"workloads,omitempty"`
	Choices   []Choice   `json:"choices"`
}

// Workload is the owner of pods that are down with their Nodes.
type Workload struct {
	kube.Owner
	Pods int `json:"pods"`
}

// Item is one thing that a person should know of a Node, a policy or a Part.
type Item struct {
	Name    string `json:"name"`
	Message string `json:"message"`
}

// Report sums the facts up.
func (f Facts) Report() *Report {
	r := &Report{
		At:              f.Now.UTC().Truncate(time.Second),
		OperatorProblem: f.operatorProblem(),
		Nodes:           len(f.Nodes),
		Groups:          []Group{},
		WrongDeletes:    f.wrongDeletes(),
		StrandedPods:    f.strandedPods(),
		Policies:        f.policyProblems(),
		owners:          f.Owners,
	}
	groups := outlook.Rebuild(f.Now, f.knownNodes(), f.Records, f.knownPolicies(), f.History).Groups()
	for _, group := range groups {
		r.down = append(r.down, group.Nodes...)
	}
	r.Down = len(r.down)
	for _, group := range groups {
		r.Groups = append(r.Groups, r.withDetails(group))
	}
	if f.isInstalled() {
		r.Unread = f.unread(r.Down)
	}
	return r
}

func (r *Report) withDetails(group outlook.Group) Group {
	pods := map[kube.Owner]int{}
	for _, node := range group.Nodes {
		for _, owner := range r.owners[node.Name] {
			pods[owner]++
		}
	}
	var workloads []Workload
	for owner, count := range pods {
		workloads = append(workloads, Workload{Owner: owner, Pods: count})
	}
	slices.SortFunc(workloads, func(a, b Workload) int {
		return cmp.Or(cmp.Compare(a.rank(), b.rank()), cmp.Compare(b.Pods, a.Pods), cmp.Compare(a.String(), b.String()))
	})
	return Group{Group: group, Workloads: workloads, Choices: choicesFor(group, r.down)}
}

// rank puts StatefulSets first, since their pods stay down for as long as the Node does.
func (w Workload) rank() int {
	if w.Kind == "StatefulSet" {
		return 0
	}
	return 1
}

func (w Workload) String() string {
	return fmt.Sprintf("%s %s/%s (%s)", w.Kind, w.Namespace, w.Name, text.Count(w.Pods, "pod"))
}

// knownNodes falls back on the Nodes that the records tell of.
func (f Facts) knownNodes() []*nodes.Node {
	if f.Unread[PartNodes] == nil {
		return f.Nodes
	}
	var recorded []*nodes.Node
	for _, record := range f.Records {
		since := record.Status.NotReadySince
		if record.Status.DeletedAt == nil && since != nil {
			recorded = append(recorded, &nodes.Node{Name: record.Spec.NodeName, UID: record.Spec.NodeUID, Health: nodes.Silent, Since: since.Time})
		}
	}
	return recorded
}

// knownPolicies is empty without the Nodes, whose labels say which policy governs them. The records then speak for themselves.
func (f Facts) knownPolicies() policy.Set {
	if f.Unread[PartNodes] != nil {
		return nil
	}
	return f.Operator.Resolve(f.Policies)
}

func (f Facts) operatorProblem() string {
	switch {
	case !f.isInstalled():
		return "No operator is running, as node-cleanup is not installed. To see what it would do, run: kubectl node-cleanup plan"
	case f.Operator.Liveness == kube.Stopped:
		return f.Operator.Warning()
	case f.Operator.Liveness == kube.Unseen:
		return "No running operator is to be seen, so what follows may be out of date. To find out why, run: kubectl node-cleanup check"
	}
	return ""
}

// wrongDeletes names the kubelets that have no Node first, as those need a person.
func (f Facts) wrongDeletes() []Item {
	var items []Item
	for _, record := range lifecycle.FreshWrongDeletes(f.Records, f.Now) {
		items = append(items, Item{Name: record.Spec.NodeName, Message: lifecycle.DescribeWrongDelete(&record.Status)})
	}
	return items
}

func (f Facts) strandedPods() []Item {
	var items []Item
	for _, record := range f.Records {
		if record.Status.StrandedSince == nil {
			continue
		}
		for _, leftover := range leftovers.FirstOfEachStrandedPod(record.Status.Leftovers) {
			items = append(items, Item{Name: record.Spec.NodeName, Message: leftovers.Advice(leftover)})
		}
	}
	return items
}

func (f Facts) policyProblems() []Item {
	if len(f.Policies) == 0 && f.Unread[PartPolicies] == nil {
		return []Item{{Name: "none", Message: "There is no policy, so no Node is watched. For one that fits, run: kubectl node-cleanup plan --suggest"}}
	}
	var items []Item
	for _, object := range f.Policies {
		if nodes.SwitchedOn(object.Annotations, v1alpha1.AnnotationPaused) {
			items = append(items, Item{Name: object.Name, Message: policy.DescribePause(object.Name, policy.PausedSince(object.Status))})
		}
		for _, condition := range failedConditions(object.Status.Conditions) {
			message := fmt.Sprintf("%s since %s: %s", condition.Reason, text.Time(condition.LastTransitionTime.Time), text.FirstLine(condition.Message))
			items = append(items, Item{Name: object.Name, Message: message})
		}
	}
	return items
}

// failedConditions has one for each reason. Ready comes last, since its message repeats those of the others.
func failedConditions(conditions []metav1.Condition) []*metav1.Condition {
	var failed []*metav1.Condition
	types := []string{v1alpha1.ConditionSourcesTrusted, v1alpha1.ConditionSourcesAnswering, v1alpha1.ConditionNotifying, v1alpha1.ConditionReady}
	for _, conditionType := range types {
		if !meta.IsStatusConditionFalse(conditions, conditionType) {
			continue
		}
		condition := meta.FindStatusCondition(conditions, conditionType)
		if !slices.ContainsFunc(failed, func(other *metav1.Condition) bool { return other.Reason == condition.Reason }) {
			failed = append(failed, condition)
		}
	}
	return failed
}

var whatIsMissed = map[Part]string{
	PartOperator: "It is not known whether the operator runs",
	PartNodes:    "Only the Nodes that have a record are shown",
	PartPolicies: "Nothing is foreseen for Nodes that have no record",
	PartRecords:  "What the sources have said is left out, so the times may be wrong",
	PartHistory:  "A mass failure that built up slowly may be missed",
	PartPods:     "The workloads are left out",
}

func (f Facts) unread(down int) []Item {
	var items []Item
	for _, part := range slices.Sorted(maps.Keys(f.Unread)) {
		// The history only bears on Nodes that are down.
		if part != PartHistory || down > 0 {
			items = append(items, Item{Name: string(part), Message: whatIsMissed[part] + ": " + text.Sentence(causeOf(f.Unread[part]))})
		}
	}
	return items
}
