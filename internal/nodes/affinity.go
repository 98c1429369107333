package nodes

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
)

// Fits says whether the Node meets one term of a node affinity. It shows Kubernetes' own matcher those of the Node's labels that the term reads.
func (n *Node) Fits(term corev1.NodeSelectorTerm) bool {
	object := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: n.Name, Labels: map[string]string{}}}
	for _, requirement := range term.MatchExpressions {
		value, isSet := n.Labels.Lookup(requirement.Key)
		if isSet {
			object.Labels[requirement.Key] = value
		}
	}
	selector := nodeaffinity.NewLazyErrorNodeSelector(&corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{term}})
	// A term that cannot be parsed fits no Node, for the scheduler as well.
	matches, _ := selector.Match(object)
	return matches
}

// Hostname returns the Node's hostname label, or else its name.
func (n *Node) Hostname() string { return cmp.Or(n.Labels.Get(corev1.LabelHostname), n.Name) }
