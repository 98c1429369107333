package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/test/controlplane"
	"nodecleanup.dev/node-cleanup/test/doubles"
	"nodecleanup.dev/node-cleanup/test/doubles/hclouddouble"
	"nodecleanup.dev/node-cleanup/test/testbed"
)

const (
	cloudLatency = 20 * time.Millisecond
	parallel     = 16
)

// shape is how many Nodes a cluster has, and how many labels each has at least.
type shape struct {
	size, labels int
	// scheduler and nodeGrace are the control plane's options.
	scheduler bool
	nodeGrace time.Duration
}

// rig is one cluster and one cloud, on which the controllers take turns. Every tenth Node is NotReady.
// There is no controller manager and no heartbeat: those alone would take most of two cores.
type rig struct {
	*testbed.Bed
	shape
	fleet    *doubles.Fleet
	cloud    *hclouddouble.Double
	audit    auditLog
	suspects []doubles.Machine
}

// startRig gives a cluster of no Nodes a controller manager.
func startRig(ctx context.Context, dir string, cluster shape) (*rig, error) {
	size := cluster.size
	r := &rig{fleet: &doubles.Fleet{}, shape: cluster, audit: auditLog(filepath.Join(dir, fmt.Sprintf("audit-%d-%d", size, cluster.labels)))}
	policy := filepath.Join(dir, "audit-policy.yaml")
	err := os.WriteFile(policy, []byte(auditPolicy), 0o600)
	if err != nil {
		return nil, err
	}
	flags := map[string]string{"audit-policy-file": policy, "audit-log-path": string(r.audit), "audit-log-maxsize": "4000"}
	options := controlplane.Options{NoControllerManager: size > 0, APIServerFlags: flags, Scheduler: cluster.scheduler, NodeGrace: cluster.nodeGrace}
	if r.Bed, err = testbed.Start(ctx, options); err != nil {
		return nil, err
	}
	r.cloud = hclouddouble.Start(r.fleet)
	r.cloud.SetRateLimit(10_000_000)
	r.fleet.SetLatency(cloudLatency)

	var healthy []doubles.Machine
	for number := 1; number <= size; number++ {
		if machine := doubles.NewMachine(1000 + number); number%10 == 0 {
			r.suspects = append(r.suspects, machine)
		} else {
			healthy = append(healthy, machine)
		}
	}
	r.fleet.Put(healthy...)
	log.Printf("creating %d Nodes", size)
	_, account := r.Kubectl(ctx, "", "create", "serviceaccount", "peer", "-n", controlplane.Namespace)
	_, binding := r.Kubectl(ctx, "", "create", "clusterrolebinding", "peer", "--clusterrole=cluster-admin", "--serviceaccount="+controlplane.Namespace+":peer")
	if err := errors.Join(account, binding, r.createNodes(ctx, healthy, true)); err != nil {
		return nil, errors.Join(err, r.stop())
	}
	return r, nil
}

func (r *rig) stop() error {
	r.cloud.Close()
	return r.Stop()
}

func each(ctx context.Context, machines []doubles.Machine, do func(context.Context, doubles.Machine) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallel)
	for _, machine := range machines {
		group.Go(func() error { return do(ctx, machine) })
	}
	return group.Wait()
}

func (r *rig) createNodes(ctx context.Context, machines []doubles.Machine, ready bool) error {
	return each(ctx, machines, func(ctx context.Context, machine doubles.Machine) error {
		err := client.IgnoreAlreadyExists(r.Client.Create(ctx, r.node(machine, ready)))
		if err != nil || ready {
			return err
		}
		return client.IgnoreAlreadyExists(r.Client.Create(ctx, &coordinationv1.Lease{
			ObjectMeta: metav1.ObjectMeta{Namespace: corev1.NamespaceNodeLease, Name: machine.Name},
			Spec:       coordinationv1.LeaseSpec{RenewTime: &metav1.MicroTime{Time: time.Now().Add(-time.Hour)}, LeaseDurationSeconds: new(int32(40))},
		}))
	})
}

// reset brings back the NotReady Nodes, with their machines in that state, and removes what the last controller stored.
func (r *rig) reset(ctx context.Context, state doubles.State) error {
	r.setSuspects(state)
	return errors.Join(r.removeStored(ctx), r.createNodes(ctx, r.suspects, false))
}

// revive makes the NotReady Nodes Ready ones, and removes what the last controller stored.
func (r *rig) revive(ctx context.Context) error {
	r.setSuspects(doubles.Running)
	err := each(ctx, r.suspects, func(ctx context.Context, machine doubles.Machine) error {
		return client.IgnoreNotFound(r.Clientset.CoreV1().Nodes().Delete(ctx, machine.Name, metav1.DeleteOptions{}))
	})
	return errors.Join(err, r.removeStored(ctx), r.createNodes(ctx, r.suspects, true))
}

func (r *rig) removeStored(ctx context.Context) error {
	return errors.Join(
		r.Client.DeleteAllOf(ctx, &v1alpha1.NodeCleanupPolicy{}),
		r.Client.DeleteAllOf(ctx, &v1alpha1.NodeCleanup{}),
		r.Client.DeleteAllOf(ctx, &corev1.Secret{}, client.InNamespace(controlplane.Namespace)),
		r.Client.DeleteAllOf(ctx, &corev1.ConfigMap{}, client.InNamespace(controlplane.Namespace)))
}

// setSuspects changes all of the NotReady Nodes' machines at once. Hetzner lists no Terminated one.
func (r *rig) setSuspects(state doubles.State) {
	for i := range r.suspects {
		r.suspects[i].State = state
	}
	r.fleet.Put(r.suspects...)
}

func (r *rig) records(ctx context.Context) ([]v1alpha1.NodeCleanup, error) {
	var records v1alpha1.NodeCleanupList
	err := r.Client.List(ctx, &records, &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: "0"}})
	return records.Items, err
}

// awaitRecords waits until every NotReady Node's record passes a test.
func (r *rig) awaitRecords(ctx context.Context, passes func(v1alpha1.NodeCleanupStatus) bool) error {
	return poll(ctx, time.Duration(r.size)*200*time.Microsecond, func() (bool, error) {
		records, err := r.records(ctx)
		passed := 0
		for _, record := range records {
			if passes(record.Status) {
				passed++
			}
		}
		return passed == len(r.suspects), err
	})
}

func (r *rig) awaitIdentified(ctx context.Context, count int) error {
	return poll(ctx, time.Second, func() (bool, error) {
		var policy v1alpha1.NodeCleanupPolicy
		err := r.Client.Get(ctx, client.ObjectKey{Name: "all"}, &policy)
		return int(policy.Status.Identified) == count, err
	})
}

func poll(ctx context.Context, every time.Duration, done func() (bool, error)) error {
	ctx, cancel := context.WithTimeout(ctx, 15*time.Minute)
	defer cancel()
	for {
		if ok, err := done(); ok || err != nil {
			return err
		}
		if err := sleep(ctx, every); err != nil {
			return err
		}
	}
}

func sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-time.After(duration):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
