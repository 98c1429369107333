package kube

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodecleanup.dev/node-cleanup/internal/leftovers"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// nodeLabel is a key and a value. A Node's name counts as one, under the key metadata.name.
type nodeLabel struct{ key, value string }

// pinnedVolume is a PersistentVolume that has a required node affinity.
type pinnedVolume struct {
	*leftovers.Volume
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
		for _, term := range volume.Terms {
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
		for _, term := range volume.Terms {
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

// localTo returns the volumes that are tied to the Node's host, and that no Ready Node of another host can use.
func (x *affinityIndex) localTo(node *nodes.Node) []*leftovers.Volume {
	var local []*leftovers.Volume
	terms := slices.Clone(x.otherTerms)
	for _, label := range labelsOf(node) {
		terms = append(terms, x.termsByLabel[label]...)
	}
	for _, t := range terms {
		if !x.isUsableElsewhere(t.volume, node) && node.Fits(t.term) {
			local = append(local, t.volume.Volume)
		}
	}
	// A Node that was registered again lacks a storage driver's label until that driver has run. Most drivers put the Node's name in the label.
	for _, volume := range slices.Concat(x.volumesByValue[node.Name], x.volumesByValue[node.Hostname()]) {
		if !x.isUsableElsewhere(volume, node) {
			local = append(local, volume.Volume)
		}
	}
	slices.SortFunc(local, func(a, b *leftovers.Volume) int { return cmp.Compare(a.Name, b.Name) })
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
	for _, term := range volume.Terms {
		for _, node := range x.candidatesFor(term) {
			if !node.IsReady() || !node.Fits(term) {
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

// mayNameAHost is false for the term of a zonal disk, which outlives its host even if that is the zone's only Node.
func mayNameAHost(term corev1.NodeSelectorTerm) bool {
	return slices.ContainsFunc(wantedValues(term), func(requirement corev1.NodeSelectorRequirement) bool {
		return !leftovers.IsWiderThanAHost(requirement.Key)
	})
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

func isSameHost(a, b *nodes.Node) bool {
	return a.Name == b.Name || a.Hostname() == b.Hostname()
}
