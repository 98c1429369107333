package kube

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// nodeLabel is a key and a value. A Node's name counts as one, under the key metadata.name.
type nodeLabel struct{ key, value string }

// pinnedVolume is a PersistentVolume that has a required node affinity.
type pinnedVolume struct {
	description string
	terms       []corev1.NodeSelectorTerm
	// onHostDisk is true for the kinds local and hostPath.
	onHostDisk bool

	// users are up to two Ready Nodes that can use the volume, each of another host. They are looked for when first needed.
	users      []*nodes.Node
	usersKnown bool
}

// hostTerm is one term of a volume's affinity that may stand for a single host.
type hostTerm struct {
	volume *pinnedVolume
	term   corev1.NodeSelectorTerm
}

// affinityIndex finds a Node's local volumes without matching every volume against every Node.
type affinityIndex struct {
	nodes        []*nodes.Node
	nodesByLabel map[nodeLabel][]*nodes.Node

	// termsByLabel holds each term under the rarest label that it asks for. otherTerms ask for none.
	termsByLabel map[nodeLabel][]hostTerm
	otherTerms   []hostTerm
	// volumesByValue holds each volume under every value that it asks for.
	volumesByValue map[string][]*pinnedVolume
}

func newAffinityIndex(volumes []*pinnedVolume, cluster []*nodes.Node) *affinityIndex {
	index := &affinityIndex{
		nodes:          cluster,
		nodesByLabel:   map[nodeLabel][]*nodes.Node{},
		termsByLabel:   map[nodeLabel][]hostTerm{},
		volumesByValue: map[string][]*pinnedVolume{},
	}
	wantedKeys := index.indexValues(volumes)
	index.indexNodes(wantedKeys)
	// The terms come last, as the Nodes tell which label is the rarest.
	for _, volume := range volumes {
		for _, term := range volume.terms {
			if volume.onHostDisk || mayNameAHost(term) {
				index.addTerm(hostTerm{volume: volume, term: term})
			}
		}
	}
	return index
}

// indexValues fills volumesByValue, and returns the keys of the labels that the volumes ask for.
func (x *affinityIndex) indexValues(volumes []*pinnedVolume) (wantedKeys map[string]bool) {
	wantedKeys = map[string]bool{}
	for _, volume := range volumes {
		for _, term := range volume.terms {
			for _, requirement := range wantedValues(term) {
				wantedKeys[requirement.Key] = true
				for _, value := range requirement.Values {
					x.volumesByValue[value] = append(x.volumesByValue[value], volume)
				}
			}
		}
	}
	return wantedKeys
}

// indexNodes fills nodesByLabel, for the labels with those keys.
func (x *affinityIndex) indexNodes(keys map[string]bool) {
	for _, node := range x.nodes {
		for _, label := range labelsOf(node) {
			if keys[label.key] {
				x.nodesByLabel[label] = append(x.nodesByLabel[label], node)
			}
		}
	}
}

func (x *affinityIndex) addTerm(t hostTerm) {
	labels := x.rarestLabels(t.term)
	if len(labels) == 0 {
		x.otherTerms = append(x.otherTerms, t)
	}
	for _, label := range labels {
		x.termsByLabel[label] = append(x.termsByLabel[label], t)
	}
}

// localTo describes the volumes that are tied to the Node's host, and that no Ready Node of another host can use.
func (x *affinityIndex) localTo(node *nodes.Node) []string {
	var local []string
	terms := slices.Clone(x.otherTerms)
	for _, label := range labelsOf(node) {
		terms = append(terms, x.termsByLabel[label]...)
	}
	for _, t := range terms {
		if !x.isUsableElsewhere(t.volume, node) && termMatches(t.term, node) {
			local = append(local, t.volume.description)
		}
	}
	// A Node that was registered again lacks a storage driver's label until that driver has run. Most drivers put the Node's name in the label.
	for _, volume := range slices.Concat(x.volumesByValue[node.Name], x.volumesByValue[hostnameOf(node)]) {
		if !x.isUsableElsewhere(volume, node) {
			local = append(local, volume.description)
		}
	}
	slices.Sort(local)
	return slices.Compact(local)
}

// isUsableElsewhere does not count a namesake: a new machine with the old hostname fits the affinity, but need not have the data.
func (x *affinityIndex) isUsableElsewhere(volume *pinnedVolume, node *nodes.Node) bool {
	if !volume.usersKnown {
		volume.users = x.findUsers(volume)
		volume.usersKnown = true
	}
	return slices.ContainsFunc(volume.users, func(user *nodes.Node) bool { return !isSameHost(user, node) })
}

// findUsers stops at two hosts, since one of those is another host whichever Node asks.
func (x *affinityIndex) findUsers(volume *pinnedVolume) []*nodes.Node {
	var users []*nodes.Node
	for _, term := range volume.terms {
		for _, node := range x.candidatesFor(term) {
			if !node.IsReady() || !termMatches(term, node) {
				continue
			}
			if len(users) == 0 {
				users = append(users, node)
			} else if !isSameHost(users[0], node) {
				return append(users, node)
			}
		}
	}
	return users
}

func (x *affinityIndex) candidatesFor(term corev1.NodeSelectorTerm) []*nodes.Node {
	labels := x.rarestLabels(term)
	if len(labels) == 0 {
		return x.nodes
	}
	var candidates []*nodes.Node
	for _, label := range labels {
		candidates = append(candidates, x.nodesByLabel[label]...)
	}
	return candidates
}

// rarestLabels returns the labels of the requirement that the fewest Nodes meet. A Node that fits the term has one of them.
func (x *affinityIndex) rarestLabels(term corev1.NodeSelectorTerm) []nodeLabel {
	var rarest []nodeLabel
	fewest := 0
	for _, requirement := range wantedValues(term) {
		var labels []nodeLabel
		count := 0
		for _, value := range requirement.Values {
			label := nodeLabel{requirement.Key, value}
			labels = append(labels, label)
			count += len(x.nodesByLabel[label])
		}
		if rarest == nil || count < fewest {
			rarest = labels
			fewest = count
		}
	}
	return rarest
}

// termMatches shows Kubernetes' own matcher those of the Node's labels that the term reads.
func termMatches(term corev1.NodeSelectorTerm, node *nodes.Node) bool {
	object := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node.Name, Labels: map[string]string{}}}
	for _, requirement := range term.MatchExpressions {
		value, isSet := node.Labels.Lookup(requirement.Key)
		if isSet {
			object.Labels[requirement.Key] = value
		}
	}
	selector := nodeaffinity.NewLazyErrorNodeSelector(&corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{term}})
	// A term that cannot be parsed fits no Node, for the scheduler as well.
	matches, _ := selector.Match(object)
	return matches
}

// mayNameAHost is false for the term of a zonal disk, which outlives its host even if that is the zone's only Node.
func mayNameAHost(term corev1.NodeSelectorTerm) bool {
	return slices.ContainsFunc(wantedValues(term), func(requirement corev1.NodeSelectorRequirement) bool {
		return !isWiderThanAHost(requirement.Key)
	})
}

// isWiderThanAHost goes by the key's last word, as each driver has its own: topology.gke.io/zone, csi.hetzner.cloud/location.
func isWiderThanAHost(key string) bool {
	lastWord := key[strings.LastIndexAny(key, "/.-_")+1:]
	return slices.Contains([]string{"zone", "region", "location", "datacenter", "os", "arch"}, strings.ToLower(lastWord))
}

// wantedValues returns the term's requirements that list the values which a Node may have.
func wantedValues(term corev1.NodeSelectorTerm) []corev1.NodeSelectorRequirement {
	requirements := slices.Concat(term.MatchExpressions, term.MatchFields)
	return slices.DeleteFunc(requirements, func(requirement corev1.NodeSelectorRequirement) bool {
		return requirement.Operator != corev1.NodeSelectorOpIn
	})
}

func labelsOf(node *nodes.Node) []nodeLabel {
	var labels []nodeLabel
	for key, value := range node.Labels.All() {
		labels = append(labels, nodeLabel{key, value})
	}
	return append(labels, nodeLabel{metav1.ObjectNameField, node.Name})
}

func hostnameOf(node *nodes.Node) string {
	return cmp.Or(node.Labels.Get(corev1.LabelHostname), node.Name)
}

func isSameHost(a, b *nodes.Node) bool {
	return a.Name == b.Name || hostnameOf(a) == hostnameOf(b)
}
