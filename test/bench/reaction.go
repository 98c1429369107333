package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/test/doubles"
	"nodecleanup.dev/node-cleanup/test/kubeletsim"
)

// reaction times what follows the failure of one machine, in a small cluster that has a controller manager and heartbeats.
func (r *rig) reaction(ctx context.Context, out *report) error {
	kubelets := make([]*kubeletsim.Kubelet, 10)
	for i := range kubelets {
		machine := doubles.NewMachine(100 + i)
		r.fleet.Put(machine)
		kubelets[i] = kubeletsim.New(r.Clientset, kubeletsim.NewNode(machine.Name, r.cloud.ProviderID(machine), machine))
		if err := kubelets[i].Start(ctx); err != nil {
			return err
		}
		defer kubelets[i].Silence()
	}
	// fail returns the seconds from the Node's becoming NotReady until done.
	fail := func(i int, state doubles.State, done func(nodeErr error) (bool, error)) (float64, error) {
		kubelets[i].Silence()
		r.fleet.SetState(100+i, state)
		var notReadyAt time.Time
		err := poll(ctx, 50*time.Millisecond, func() (bool, error) {
			node, err := r.Clientset.CoreV1().Nodes().Get(ctx, kubelets[i].Node.Name, metav1.GetOptions{})
			if notReadyAt.IsZero() && (err != nil || kubeletsim.ReadyStatus(node) != corev1.ConditionTrue) {
				notReadyAt = time.Now()
			}
			return done(err)
		})
		return time.Since(notReadyAt).Seconds(), err
	}
	deleted := func(err error) (bool, error) { return apierrors.IsNotFound(err), client.IgnoreNotFound(err) }

	peer, err := r.startPeer(ctx, r.cloud.Secret())
	if err != nil {
		return err
	}
	peers, err := fail(0, doubles.Terminated, deleted)
	peer.Kill()
	for _, object := range kubeletsim.StatefulSet("db") {
		err = errors.Join(err, r.Client.Create(ctx, object))
	}
	if err := errors.Join(err, kubeletsim.RunStatefulPod(ctx, r.Client, "db", kubelets[2].Node.Name)); err != nil {
		return err
	}

	ours, err := r.startOurs(ctx, r.cloud.Secret(), "", func(spec *v1alpha1.NodeCleanupPolicySpec) {
		spec.StoppedMachines, spec.FastTrack = v1alpha1.Failover, &v1alpha1.FastTrack{NotReadyFor: "5s", GraceWindow: "20s"}
	})
	if err != nil {
		return err
	}
	defer ours.Kill()
	if err := r.awaitIdentified(ctx, len(kubelets)-1); err != nil {
		return err
	}
	toDelete, deleteErr := fail(1, doubles.Terminated, deleted)
	toMove, moveErr := fail(2, doubles.Off, func(error) (bool, error) {
		pod, podErr := r.Clientset.CoreV1().Pods(metav1.NamespaceDefault).Get(ctx, "db-0", metav1.GetOptions{})
		attachment, err := kubeletsim.Attachment(ctx, r.Client, kubelets[2].Node.Name)
		return podErr == nil && pod.Spec.NodeName == "" && attachment == nil, err
	})
	out.limit("From NotReady to the delete, on the fast track", "%.1f s", toDelete, peers, 60)
	out.row("From NotReady to a new pod and a free volume, on a machine that is off", fmt.Sprintf("%.1f s", toMove), "", "at most 60", outcome(toMove <= 60))
	return errors.Join(deleteErr, moveErr)
}
