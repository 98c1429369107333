package localstorage

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"nodecleanup.dev/node-cleanup/test/kubeletsim"
)

// retryEvery is for what no watch reports: a write that failed, a Node that is Ready again, or a change of the probes.
const retryEvery = 2 * time.Second

// Driver serves one storage class, and runs the pods of one namespace.
type Driver struct {
	Client    client.WithWatch
	Shape     Shape
	Class     string
	Namespace string

	// unready holds the names of the pods whose readiness probes fail.
	unready sync.Map
}

// Start creates the class and the namespace, and serves them until stop is called.
func (d *Driver) Start(ctx context.Context) (stop func(), _ error) {
	objects := []client.Object{
		&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: d.Namespace}},
		&storagev1.CSIDriver{ObjectMeta: metav1.ObjectMeta{Name: openEBSDriver}, Spec: storagev1.CSIDriverSpec{AttachRequired: new(false)}},
		&storagev1.StorageClass{
			ObjectMeta:        metav1.ObjectMeta{Name: d.Class},
			Provisioner:       d.Shape.provisioner(),
			VolumeBindingMode: new(storagev1.VolumeBindingWaitForFirstConsumer),
		},
	}
	for _, object := range objects {
		if err := client.IgnoreAlreadyExists(d.Client.Create(ctx, object)); err != nil {
			return nil, err
		}
	}

	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	changed := make(chan struct{}, 1)
	running.Go(func() { d.watch(ctx, &corev1.PodList{}, changed) })
	running.Go(func() { d.watch(ctx, &corev1.PersistentVolumeClaimList{}, changed) })
	running.Go(func() { d.serve(ctx, changed) })
	return func() {
		cancel()
		running.Wait()
	}, nil
}

// AddDisks makes that many volumes on a Node beforehand, as the shape Local needs.
func (d *Driver) AddDisks(ctx context.Context, node *corev1.Node, count int) error {
	for i := range count {
		if err := d.Client.Create(ctx, d.Shape.volume(fmt.Sprintf("%s-disk-%d", node.Name, i), d.Class, node)); err != nil {
			return err
		}
	}
	return nil
}

// FailProbes keeps the pods of that name from being Ready, as a replica is while it copies the data.
func (d *Driver) FailProbes(pod string) { d.unready.Store(pod, true) }

// PassProbes undoes FailProbes.
func (d *Driver) PassProbes(pod string) { d.unready.Delete(pod) }

// watch reports changes to the namespace's objects of one kind. If it fails, retryEvery still gets the work done.
func (d *Driver) watch(ctx context.Context, kind client.ObjectList, changed chan<- struct{}) {
	watcher, err := d.Client.Watch(ctx, kind, client.InNamespace(d.Namespace))
	if err != nil {
		return
	}
	defer watcher.Stop()
	for range watcher.ResultChan() {
		select {
		case changed <- struct{}{}:
		default:
		}
	}
}

func (d *Driver) serve(ctx context.Context, changed <-chan struct{}) {
	for ticks := time.Tick(retryEvery); ; {
		select {
		case <-ctx.Done():
			return
		case <-changed:
		case <-ticks:
		}
		// The next round tries again, and whoever waits for the outcome says what never came.
		_ = errors.Join(d.provision(ctx), d.runPods(ctx))
	}
}

// provision makes a volume for each claim for which the scheduler has chosen a Node.
func (d *Driver) provision(ctx context.Context) error {
	var claims corev1.PersistentVolumeClaimList
	err := d.Client.List(ctx, &claims, client.InNamespace(d.Namespace))
	for _, claim := range claims.Items {
		selected := claim.Annotations["volume.kubernetes.io/selected-node"]
		if selected == "" || claim.Spec.VolumeName != "" {
			continue
		}
		node := d.liveNode(ctx, selected)
		if node == nil {
			continue
		}
		volume := d.Shape.volume("pvc-"+string(claim.UID), d.Class, node)
		volume.Spec.ClaimRef = &corev1.ObjectReference{Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID}
		err = errors.Join(err, client.IgnoreAlreadyExists(d.Client.Create(ctx, volume)))
	}
	return err
}

// runPods starts and ends the pods of the Nodes whose kubelets run.
func (d *Driver) runPods(ctx context.Context) error {
	var pods corev1.PodList
	err := d.Client.List(ctx, &pods, client.InNamespace(d.Namespace))
	for _, pod := range pods.Items {
		_, failsProbes := d.unready.Load(pod.Name)
		isAsWanted := pod.Status.Phase == corev1.PodRunning && isReady(&pod) != failsProbes
		if pod.DeletionTimestamp == nil && isAsWanted {
			continue
		}
		if pod.Spec.NodeName == "" || d.liveNode(ctx, pod.Spec.NodeName) == nil {
			continue
		}
		if pod.DeletionTimestamp != nil {
			err = errors.Join(err, d.Client.Delete(ctx, &pod, client.GracePeriodSeconds(0), client.Preconditions{UID: &pod.UID}))
			continue
		}
		ready := corev1.ConditionTrue
		if failsProbes {
			ready = corev1.ConditionFalse
		}
		patch := fmt.Appendf(nil, `{"metadata": {"uid": %q}, "status": {"phase": "Running", "conditions": [{"type": "Ready", "status": %q}]}}`, pod.UID, ready)
		err = errors.Join(err, d.Client.Status().Patch(ctx, &pod, client.RawPatch(types.StrategicMergePatchType, patch)))
	}
	return err
}

// liveNode returns nil unless the Node exists, and is Ready.
func (d *Driver) liveNode(ctx context.Context, name string) *corev1.Node {
	node := &corev1.Node{}
	if d.Client.Get(ctx, client.ObjectKey{Name: name}, node) != nil || kubeletsim.ReportedStatus(node) != corev1.ConditionTrue {
		return nil
	}
	return node
}

func isReady(pod *corev1.Pod) bool {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodReady {
			return condition.Status == corev1.ConditionTrue
		}
	}
	return false
}
