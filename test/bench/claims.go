package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/test/doubles"
	"nodecleanup.dev/node-cleanup/test/kubeletsim"
	"nodecleanup.dev/node-cleanup/test/localstorage"
)

const (
	// defaultNodeGrace is kube-controller-manager's own node-monitor-grace-period.
	defaultNodeGrace = 50 * time.Second
	newClaimWithin   = 90 * time.Second
	databaseHosts    = 10
)

// databaseCluster runs StatefulSets, and is as slow to call a Node NotReady as a real one.
var databaseCluster = shape{scheduler: true, nodeGrace: defaultNodeGrace}

// host is a machine whose kubelet runs.
type host struct {
	doubles.Machine
	*kubeletsim.Kubelet
}

// claims times the way from a machine's destruction to its replica's new claim, on the fast track.
func (r *rig) claims(ctx context.Context, out *report) error {
	hosts := map[string]host{}
	for i := range databaseHosts {
		machine := doubles.NewMachine(100 + i)
		r.fleet.Put(machine)
		node := kubeletsim.NewNode(machine.Name, r.cloud.ProviderID(machine), machine)
		localstorage.Equip(node)
		kubelet := kubeletsim.New(r.Clientset, node)
		if err := kubelet.Start(ctx); err != nil {
			return err
		}
		defer kubelet.Silence()
		hosts[node.Name] = host{machine, kubelet}
	}

	driver := &localstorage.Driver{Client: r.Client, Shape: localstorage.LocalPath, Class: "local-path", Namespace: "shop"}
	stopDriver, err := driver.Start(ctx)
	if err != nil {
		return err
	}
	defer stopDriver()
	lost, err := r.startDatabase(ctx, driver)
	if err != nil {
		return err
	}

	ours, err := r.startOurs(ctx, r.cloud.Secret(), "", func(spec *v1alpha1.NodeCleanupPolicySpec) {
		spec.FastTrack = &v1alpha1.FastTrack{NotReadyFor: "5s", GraceWindow: "20s"}
		spec.DeleteLocalClaims = &v1alpha1.DeleteLocalClaims{StorageClasses: []string{driver.Class}}
	})
	if err != nil {
		return err
	}
	defer ours.Kill()
	if err := r.awaitIdentified(ctx, databaseHosts); err != nil {
		return err
	}
	return r.timeNewClaim(ctx, out, hosts[lost.Node()], lost.Claims[0])
}

// startDatabase returns the last of three replicas, which starts once the others are Ready.
func (r *rig) startDatabase(ctx context.Context, driver *localstorage.Driver) (last localstorage.Replica, _ error) {
	if err := errors.Join(r.AllowClaimDeletion(ctx), r.Client.Create(ctx, driver.StatefulSet("db", 3, "data"))); err != nil {
		return last, err
	}
	var notYet error
	err := poll(ctx, time.Second, func() (bool, error) {
		last, notYet = driver.Running(ctx, "db-2")
		return notYet == nil, nil
	})
	return last, errors.Join(err, notYet)
}

func (r *rig) timeNewClaim(ctx context.Context, out *report, destroyed host, old *corev1.PersistentVolumeClaim) error {
	const pollEvery = 100 * time.Millisecond
	destroyed.Silence()
	r.fleet.Remove(destroyed.Number)
	destroyedAt := time.Now()

	err := poll(ctx, pollEvery, func() (bool, error) {
		var node corev1.Node
		err := r.Client.Get(ctx, client.ObjectKey{Name: destroyed.Node.Name}, &node)
		return kubeletsim.ReadyStatus(&node) != corev1.ConditionTrue, err
	})
	if err != nil {
		return err
	}
	notReadyAt := time.Now()

	err = poll(ctx, pollEvery, func() (bool, error) {
		var claim corev1.PersistentVolumeClaim
		err := r.Client.Get(ctx, client.ObjectKeyFromObject(old), &claim)
		return err == nil && claim.UID != old.UID, client.IgnoreNotFound(err)
	})
	if err != nil {
		return err
	}
	total := time.Since(destroyedAt)
	measure := fmt.Sprintf("From a machine's destruction to its replica's new claim, on the fast track, with a node-monitor-grace-period of %s", r.nodeGrace)
	out.row(measure, seconds(total), "", fmt.Sprint("at most ", newClaimWithin.Seconds()), outcome(total <= newClaimWithin))
	out.note("From NotReady to that new claim", seconds(time.Since(notReadyAt)), "")
	return nil
}
