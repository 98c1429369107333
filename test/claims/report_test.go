package claims

import (
	"fmt"
	"regexp"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/notify"
	"nodecleanup.dev/node-cleanup/test/localstorage"
	"nodecleanup.dev/node-cleanup/test/testbed"
)

// A command in a fix ends at a full stop or a comma that a space follows.
var commandInFix = regexp.MustCompile(`(kubectl .*?)[.,] `)

// runFix runs each command of a leftover's fix, of which there must be that many.
func runFix(t *testing.T, leftover v1alpha1.Leftover, want int) {
	t.Helper()
	commands := commandInFix.FindAllStringSubmatch(leftover.Fix, -1)
	if len(commands) != want {
		t.Fatalf("want %d commands in: %s", want, leftover.Fix)
	}
	for _, match := range commands {
		shell(t, match[1])
	}
}

func TestByDefaultAStrandedPodIsNamedUntilItsCommandIsRun(t *testing.T) {
	pool := newPool(t)
	db := pool.StartDatabase(localstorage.LocalPath)
	chat := pool.StartChat()
	pool.Apply(chat.Notify)
	lost := db.Replicas[1]
	host := db.HostOf(lost)
	host.Destroy()

	wantBehind := []string{"the local volume of the claim " + pool.Name + "/data-db-1", "the local volume of the claim " + pool.Name + "/wal-db-1"}
	if got := host.AwaitDeleted().LeftBehind; !slices.Equal(got, wantBehind) {
		t.Errorf("leftBehind is %q, want %q", got, wantBehind)
	}
	db.CollectPod(lost)

	stranded := host.Await("stranded", func(s status) bool { return s.StrandedSince != nil })
	pending := "The pod " + pool.Name + "/db-1 is Pending"
	fix := "kubectl -n " + pool.Name + " delete pvc data-db-1 wal-db-1. That gives up the data"
	metric := func(pods int) string { return fmt.Sprintf(`node_cleanup_stranded_pods{policy=%q} %d`, pool.Name, pods) }
	testbed.Contains(t, stranded.Message, pending, fix)
	testbed.Contains(t, command(t, pool, "check"), "failed", host.Name+": "+pending, fix)
	testbed.Contains(t, command(t, pool, "explain", host.Name), "the pod "+pool.Name+"/db-1 needs the local claim", fix)
	testbed.Contains(t, host.AwaitEvent("PodsStranded"), pending, fix)
	testbed.AwaitMetric(t, metricsAddress, metric(1))
	db.ExpectUntouched(lost)

	runFix(t, stranded.Leftovers[0], 1)
	db.AwaitMoved(lost)
	after := awaitNoLeftovers(host)
	if after.StrandedSince != nil || !slices.Equal(after.LeftBehind, wantBehind) {
		t.Errorf("once it is put right, strandedSince is %v and leftBehind %q", after.StrandedSince, after.LeftBehind)
	}
	testbed.AwaitMetric(t, metricsAddress, metric(0))
	testbed.Contains(t, chat.Await(host, notify.Deleted, notify.Stranded)[1].Message, pending, fix)
	if events := host.Events("PodsStranded"); len(events) != 1 || events[0].Series != nil {
		t.Errorf("want one event, got %+v", events)
	}
}

func TestAStuckAttachmentIsFollowedUntilItIsGone(t *testing.T) {
	pool := newPool(t)
	pool.Live("witness")
	host := pool.Dead("host")
	attachment := &storagev1.VolumeAttachment{
		ObjectMeta: metav1.ObjectMeta{Name: host.Name, Finalizers: []string{"external-attacher/disk-example-com"}},
		Spec:       storagev1.VolumeAttachmentSpec{Attacher: "disk.example.com", NodeName: host.Name, Source: storagev1.VolumeAttachmentSource{PersistentVolumeName: &host.Name}},
	}
	pool.Create(attachment)
	// Kubernetes has asked for the detach, and the driver does not answer.
	testbed.Must(t, pool.Client.Delete(t.Context(), attachment))

	// On silence alone no volume is released, so the drain does not wait two minutes for that.
	pool.Apply(func(s *spec) { s.Sources = []v1alpha1.Source{{Lease: &v1alpha1.LeaseSource{SilentFor: "10m"}}} })
	host.AwaitHeld(v1alpha1.HoldStorage)
	host.Await("approved, and deleted", func(s status) bool {
		// On a busy machine a late check restarts the count, which voids an approval.
		if s.Phase == v1alpha1.PhaseHeld {
			host.Approve(v1alpha1.HoldStorage)
		}
		return s.Phase == v1alpha1.PhaseDeleted
	})
	left := awaitReviewedLeftover(t, host, v1alpha1.LeftoverAttachment)
	testbed.Contains(t, command(t, pool, "explain", host.Name), "the VolumeAttachment "+attachment.Name, "That detaches nothing by itself")

	runFix(t, left, 2)
	awaitNoLeftovers(host)
}

const longhornKind = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[1]s.longhorn.io}
spec:
  group: longhorn.io
  scope: Namespaced
  names: {plural: %[1]s, kind: %[2]s}
  versions:
    - name: v1beta2
      served: true
      storage: true
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
---`

const longhornObjects = `
{apiVersion: longhorn.io/v1beta2, kind: Node, metadata: {name: %[1]s}, spec: {allowScheduling: true}}
---
{apiVersion: longhorn.io/v1beta2, kind: Replica, metadata: {name: on-the-node, labels: {longhornnode: %[1]s}}}
---
{apiVersion: longhorn.io/v1beta2, kind: Replica, metadata: {name: elsewhere, labels: {longhornnode: another}}}`

func TestLonghornsNodeObjectIsFollowedUntilItIsGone(t *testing.T) {
	pool := newPool(t)
	kubectl := func(stdin string, args ...string) string {
		output, err := pool.Kubectl(t.Context(), stdin, args...)
		testbed.Must(t, err)
		return output
	}
	pool.Live("witness")
	host := pool.Dead("host")
	host.Pod("manager", func(pod *corev1.Pod) { pod.Labels["app"] = "longhorn-manager" })
	kubectl(fmt.Sprintf(longhornKind, "nodes", "Node")+fmt.Sprintf(longhornKind, "replicas", "Replica"), "apply", "-f", "-")
	kubectl("", "wait", "--for=condition=Established", "crd", "--all")
	kubectl("---"+fmt.Sprintf(longhornObjects, host.Name), "apply", "-f", "-")

	pool.Apply()
	left := awaitReviewedLeftover(t, host, v1alpha1.LeftoverLonghorn)
	runFix(t, left, 3)
	awaitNoLeftovers(host)
	if got := kubectl("", "get", "replicas.longhorn.io", "-o=name"); got != "replica.longhorn.io/elsewhere\n" {
		t.Errorf("the replicas that are left: %s", got)
	}
}

// awaitReviewedLeftover returns a deleted Node's only leftover, once that has outlasted a review.
// A review that changes nothing leaves no trace, so the record is given a second entry, which is not there and which the review drops.
func awaitReviewedLeftover(t *testing.T, host *testbed.Member, kind v1alpha1.LeftoverKind) v1alpha1.Leftover {
	t.Helper()
	host.AwaitDeleted()
	const addEntry = `[{"op": "add", "path": "/status/leftovers/-", "value": {"kind": "VolumeAttachment", "name": "gone", "uid": "gone"}}]`
	_, err := host.Kubectl(t.Context(), "", "patch", "nc", host.RecordName(), "--subresource=status", "--type=json", "-p", addEntry)
	testbed.Must(t, err)

	left := host.Await("reviewed", func(s status) bool { return len(s.Leftovers) < 2 }).Leftovers
	if len(left) != 1 || left[0].Kind != kind {
		t.Fatalf("got %+v, want one %s", left, kind)
	}
	return left[0]
}
