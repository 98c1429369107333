package check

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/leftovers"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

func linesOf(report *Report) []string {
	var lines []string
	for _, finding := range report.Findings {
		lines = append(lines, string(finding.Result)+" "+finding.Message)
	}
	return lines
}

func strandedClaims(pod string) []v1alpha1.Leftover {
	var claims []v1alpha1.Leftover
	for _, template := range []string{"data-", "wal-"} {
		replica := &v1alpha1.LeftoverPod{Namespace: "ns", Name: pod, Manager: v1alpha1.ManagerStatefulSet}
		claims = append(claims, v1alpha1.Leftover{Kind: v1alpha1.LeftoverClaim, Namespace: "ns", Name: template + pod, Pod: replica, Stranded: true})
	}
	leftovers.AddFixes(claims, "w1")
	return claims
}

func TestLeftoversAreNamedByHowMuchTheyHurt(t *testing.T) {
	type status = v1alpha1.NodeCleanupStatus
	then := &metav1.MicroTime{}
	stranded := status{DeletedAt: then, StrandedSince: then, Leftovers: strandedClaims("db-1")}
	inHand := status{DeletedAt: then, Leftovers: strandedClaims("db-2")}
	released := status{DeletedAt: then, Leftovers: []v1alpha1.Leftover{{Kind: v1alpha1.LeftoverVolume, Name: "pv-1"}}}
	repeat := func(count int, each status) (all []status) {
		for range count {
			all = append(all, each)
		}
		return all
	}
	for name, test := range map[string]struct {
		statuses []status
		lines    int
		last     string
	}{
		"a stranded pod, once for both claims": {
			[]status{stranded}, 1, "failed w1: The pod ns/db-1 is Pending, as it needs the local claim ns/data-db-1. " +
				"Run: kubectl -n ns delete pvc data-db-1 wal-db-1. That gives up the data",
		},
		"one that needs no person comes after": {[]status{inHand, stranded}, 2, "warning w1: The pod ns/db-2 is Pending, until deleteLocalClaims"},
		"what keeps no pod down":               {[]status{released}, 1, "warning w1 has left the released volume pv-1. For what to do"},
		"a DryRun's preview":                   {[]status{{Leftovers: released.Leftovers}, {DeletedAt: then}}, 0, ""},
		"many pods":                            {repeat(500, stranded), maxStrandedPods + 1, "failed 490 more pods"},
		"many Nodes":                           {repeat(500, released), maxNodesWithLeftovers + 1, "warning 495 more Nodes"},
	} {
		c := &checker{report: &Report{}}
		for _, status := range test.statuses {
			c.records = append(c.records, v1alpha1.NodeCleanup{Spec: v1alpha1.NodeCleanupSpec{NodeName: "w1"}, Status: status})
		}
		if err := c.checkLeftovers(t.Context()); err != nil {
			t.Fatal(err)
		}
		lines := linesOf(c.report)
		if len(lines) != test.lines || (test.lines > 0 && !strings.HasPrefix(lines[test.lines-1], test.last)) {
			t.Errorf("%s: got %q, want %d lines that end with %q", name, lines, test.lines, test.last)
		}
	}
}

func TestAListedClassMustExistAndBeLocal(t *testing.T) {
	cluster := []*nodes.Node{{Name: "w1", Labels: nodes.NewLabels(map[string]string{corev1.LabelHostname: "w1", corev1.LabelTopologyZone: "a"})}}
	pinned := func(key, value string) []corev1.NodeSelectorTerm {
		requirement := corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{value}}
		return []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{requirement}}}
	}
	waits := &storagev1.StorageClass{VolumeBindingMode: new(storagev1.VolumeBindingWaitForFirstConsumer)}
	for name, test := range map[string]struct {
		class *storagev1.StorageClass
		terms []corev1.NodeSelectorTerm
		want  string
	}{
		"local":                  {waits, pinned(corev1.LabelHostname, "w1"), "ok deleteLocalClaims applies"},
		"on a Node that is gone": {waits, pinned(corev1.LabelHostname, "w0"), "ok deleteLocalClaims applies"},
		"misspelt":               {nil, nil, "warning deleteLocalClaims lists the storage class disks, which does not exist"},
		"zonal":                  {waits, pinned(corev1.LabelTopologyZone, "a"), "whose volume pv is not tied to one host"},
		"on the network":         {waits, nil, "whose volume pv is not tied to one host"},
		"bound at once":          {&storagev1.StorageClass{}, pinned(corev1.LabelHostname, "w1"), "warning The storage class disks binds a claim before"},
	} {
		s := &storage{
			classes: map[string]*storagev1.StorageClass{"disks": test.class},
			volumes: map[string][]*leftovers.Volume{"disks": {{Name: "pv", Terms: test.terms}}},
		}
		report := &Report{}
		s.noteClass(report.about("Policy"), "disks", cluster)
		if got := fmt.Sprint(linesOf(report)); !strings.Contains(got, test.want) {
			t.Errorf("%s: got %s, want %q", name, got, test.want)
		}
	}
}
