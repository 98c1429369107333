package e2e

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/kube"
	"nodecleanup.dev/node-cleanup/internal/lifecycle"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/test/doubles"
	"nodecleanup.dev/node-cleanup/test/testbed"
)

func TestDrainEndsDespiteBudgetsFinalizersAndLongGrace(t *testing.T) {
	pool := newPool(t)
	dead := pool.Dead("dead")
	once, twice := dead.Pod("once"), dead.Pod("twice")
	only, first, second := dead.Guard("only", once), dead.Guard("first", twice), dead.Guard("second", twice)
	stuck := dead.Pod("stuck", func(p *corev1.Pod) { p.Finalizers = []string{"example.com/backup"} })
	slow := dead.Pod("slow", func(p *corev1.Pod) { p.Spec.TerminationGracePeriodSeconds = new(int64(86400)) })
	mirror := dead.Pod("mirror", func(p *corev1.Pod) { p.Annotations = map[string]string{corev1.MirrorPodAnnotationKey: "hash"} })
	pool.Apply(func(s *spec) { s.Drain.Timeout = "4s" })

	status := dead.AwaitDeleted()
	if waited := status.DeletedAt.Sub(status.Drain.StartedAt.Time); waited < 4*time.Second {
		t.Errorf("the budgets were given only %s", waited)
	}
	testbed.Contains(t, strings.Join(status.LeftBehind, "\n"), only.Name, first.Name+" and "+second.Name, "example.com/backup")
	for pod, want := range map[*corev1.Pod]bool{stuck: true, slow: true, once: false, twice: false, mirror: false} {
		if got := dead.Evicted(pod); got != want {
			t.Errorf("%s: evicted is %t", pod.Name, got)
		}
	}
}

func TestAttachedVolumeIsReleasedBeforeTheDelete(t *testing.T) {
	pool := newPool(t)
	member := pool.Live("db")
	member.StatefulPod()
	pool.Apply()
	member.Destroy()

	member.AwaitMarks(nodes.Marks{Cordon: true, OutOfService: true})
	status := member.AwaitDeleted()
	if member.Attachment() != nil || len(status.LeftBehind) > 0 {
		t.Errorf("the attachment outlived the Node: %v", status.LeftBehind)
	}
}

func TestARecordNamesABudgetOnceAndAVolumeByItsClaim(t *testing.T) {
	pool := newPool(t)
	cutOff := pool.Live("cut-off")
	claim := cutOff.StatefulPod()
	for i := range 40 {
		pod := cutOff.Pod(fmt.Sprint("web-", i), func(p *corev1.Pod) { p.Labels["app"] = cutOff.Name })
		if i == 0 {
			cutOff.Guard("web", pod)
		}
	}
	pool.Apply(func(s *spec) { s.Sources = []v1alpha1.Source{{Lease: &v1alpha1.LeaseSource{SilentFor: "1s"}}} })
	cutOff.Kubelet.Silence()
	message := cutOff.AwaitHeld(v1alpha1.HoldStorage, v1alpha1.HoldDisruptionBudget).Message
	if testbed.Contains(t, message, "the attached volume of the claim default/"+claim, "and 38 more go"); strings.Count(message, "PodDisruptionBudget") != 1 {
		t.Errorf("got %s", message)
	}
}

func TestEachBudgetIsAskedOnce(t *testing.T) {
	member := newPool(t).Live("busy")
	for i := range 40 {
		app := fmt.Sprint(member.Name, "-", i%2)
		if pod := member.Pod(fmt.Sprint("web-", i), func(p *corev1.Pod) { p.Labels["app"] = app }); i < 2 {
			member.Guard(fmt.Sprint("web-", i), pod)
		}
	}
	free := member.Pod("x-free")
	evictions, config := 0, rest.CopyConfig(bed.Operator)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return promhttp.RoundTripperFunc(func(request *http.Request) (*http.Response, error) {
			if strings.HasSuffix(request.URL.Path, "/eviction") {
				evictions++
			}
			return next.RoundTrip(request)
		})
	})
	api, err := kube.Connect(config)
	testbed.Must(t, err)
	node := &nodes.Node{Name: member.Name}
	workload, err := api.Workload(t.Context(), node)
	testbed.Must(t, err)
	var refused []string
	unfinished := &lifecycle.UnfinishedError{Unasked: workload.Evictable}
	for err = unfinished; errors.As(err, &unfinished); {
		var inBatch []string
		inBatch, err = api.Evict(t.Context(), node, unfinished.Unasked)
		refused = append(refused, inBatch...)
	}
	if err != nil || evictions != 3 || len(refused) != 2 || !member.Evicted(free) {
		t.Errorf("want one request for each budget, and the unguarded pod evicted: got %d, %q, %v", evictions, refused, err)
	}
}

func TestAStatefulPodWithNoAttachmentHoldsANodeThatIsOnlySilent(t *testing.T) {
	pool := newPool(t)
	cutOff := pool.Dead("cut-off")
	pod := cutOff.Pod("db-0", func(p *corev1.Pod) {
		p.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{NFS: &corev1.NFSVolumeSource{Server: "nfs.example.com", Path: "/db"}}}}
	})
	pool.Apply(func(s *spec) { s.Sources = []v1alpha1.Source{{Lease: &v1alpha1.LeaseSource{SilentFor: "10m"}}} })
	testbed.Contains(t, cutOff.AwaitHeld(v1alpha1.HoldStorage).Message, pod.Name, "a second copy would start")
}

func TestLeavingADrainUndoesOnlyOurOwnMarks(t *testing.T) {
	t.Parallel()
	theirs := corev1.Taint{Key: "example.com/maintenance", Effect: corev1.TaintEffectNoSchedule}
	for name, callOff := range map[string]func(*testbed.Pool, *testbed.Member){
		"the machine is found": func(p *testbed.Pool, m *testbed.Member) { p.Fleet.Put(m.Machine) },
		"opt-out": func(_ *testbed.Pool, m *testbed.Member) {
			m.EditNode(func(n *corev1.Node) { n.Annotations[v1alpha1.AnnotationOptOut] = "true" })
		},
		"pause": func(p *testbed.Pool, _ *testbed.Member) {
			p.EditPolicy(func(p *v1alpha1.NodeCleanupPolicy) {
				metav1.SetMetaDataAnnotation(&p.ObjectMeta, v1alpha1.AnnotationPaused, "")
			})
		},
		"the policy is removed": func(p *testbed.Pool, _ *testbed.Member) { _ = p.Client.Delete(context.Background(), p.Policy()) },
	} {
		t.Run(name, func(t *testing.T) {
			pool := newPool(t)
			ours := pool.Dead("ours", func(n *corev1.Node, _ *doubles.Machine) { n.Spec.Taints = []corev1.Taint{theirs} })
			cordoned := pool.Dead("cordoned", func(n *corev1.Node, _ *doubles.Machine) { n.Spec.Unschedulable = true })
			for _, member := range []*testbed.Member{ours, cordoned} {
				member.Guard("budget", member.Pod("app"))
			}
			pool.Apply(func(s *spec) { s.Drain.Timeout = "1h" })
			ours.AwaitMarks(nodes.Marks{Cordon: true})
			cordoned.AwaitPhase(v1alpha1.PhaseDraining)

			callOff(pool, cordoned)
			callOff(pool, ours)
			node := ours.AwaitMarks(nodes.Marks{})
			if node.Spec.Unschedulable || node.Spec.Taints[0].Key != theirs.Key {
				t.Errorf("after the undoing: %+v", node.Spec)
			}
			ours.AwaitEvent("Uncordoned")
			if node := cordoned.AwaitMarks(nodes.Marks{}); !node.Spec.Unschedulable {
				t.Error("someone else's cordon was undone")
			}
		})
	}
}

func TestMachineRecreatedDuringTheDrainKeepsItsNode(t *testing.T) {
	pool := newPool(t)
	member, dead := pool.Live("recreated"), pool.Dead("dead")
	member.Guard("budget", member.Pod("app"))
	pool.Apply(func(s *spec) { s.Drain.Timeout = "1h" })
	member.Destroy()
	member.AwaitMarks(nodes.Marks{Cordon: true})

	successor := pool.Draft("recreated", func(_ *corev1.Node, m *doubles.Machine) { m.Number = member.Machine.Number }).Boot()
	if successor.Node.UID != member.Node.UID {
		t.Fatal("the new kubelet should have adopted the Node")
	}
	member.AwaitEvent(string(v1alpha1.ReasonMachineReplaced))
	member.AwaitNoRecord()
	if member.AwaitMarks(nodes.Marks{}).Spec.Unschedulable {
		t.Error("our cordon is still there")
	}
	dead.AwaitDeleted()
}
