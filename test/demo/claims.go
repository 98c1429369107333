package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/test/localstorage"
)

const (
	// The StatefulSet localSet has a replica on diskNode and one on peerNode. spareNode has room for another.
	localSet  = "postgres"
	diskNode  = "worker-6"
	peerNode  = "worker-2"
	spareNode = "worker-3"
	// storageTaint keeps the other scenes' pods off those Nodes.
	storageTaint = "storage"
)

// database is the StatefulSet of the scene about local claims.
type database struct {
	localstorage.Driver
	stopDriver func()
	// lost is the replica that ran on diskNode.
	lost localstorage.Replica
}

func localClaimsScene() scene {
	db := &database{Driver: localstorage.Driver{Shape: localstorage.LocalPath, Class: "local-path", Namespace: "shop"}}
	showClaims := kubectl("-n", db.Namespace, "get", "pvc", "-o",
		`custom-columns=CLAIM:metadata.name,VOLUME:spec.volumeName,NODE:metadata.annotations.volume\.kubernetes\.io/selected-node`)
	return scene{
		title: "A machine is destroyed with a replica's data on its own disk, under deleteLocalClaims",
		promise: "The replica must start on another Node with a new claim, with no person involved.\n" +
			"Its old volume must be kept, in case the disk comes back.",
		topics: []string{diskNode}, loses: []string{diskNode},
		steps: []step{
			remark("The component local-claims is applied, and a StatefulSet starts two replicas on local-path volumes."),
			func(ctx context.Context, s *stage) error { return s.cluster.AllowClaimDeletion(ctx) },
			kubectl("patch", "ncp", policyName, "--type=merge", "-p", `{"spec":{"deleteLocalClaims":{"storageClasses":["local-path"]}}}`),
			db.start, showClaims,
			do(destroy, diskNode),
			see(nodeIs(diskNode, deleted), recordIs(diskNode, v1alpha1.PhaseDeleted, "3/3", v1alpha1.ReasonMachineAbsent)),
			db.awaitMove, showClaims, db.showOldVolume,
		},
	}
}

func (db *database) start(ctx context.Context, s *stage) (err error) {
	db.Client = s.cluster.Client
	db.stopDriver, err = db.Start(ctx)
	if err != nil {
		return err
	}
	set := db.StatefulSet(localSet, 2, "data")
	set.Spec.Template.Spec.Tolerations = []corev1.Toleration{{Key: storageTaint, Operator: corev1.TolerationOpExists}}
	if err := errors.Join(makeRoom(ctx, s, diskNode), makeRoom(ctx, s, peerNode), db.Client.Create(ctx, set)); err != nil {
		return err
	}
	for i := range *set.Spec.Replicas {
		var replica localstorage.Replica
		err := eventually(ctx, func() (err error) {
			replica, err = db.Running(ctx, fmt.Sprint(localSet, "-", i))
			return err
		})
		if err != nil {
			return err
		}
		if replica.Node() == diskNode {
			db.lost = replica
		}
	}
	return makeRoom(ctx, s, spareNode)
}

// makeRoom lets the scheduler put the StatefulSet's pods on a Node. The other Nodes report no room for pods.
func makeRoom(ctx context.Context, s *stage, node string) error {
	if _, err := s.cluster.Kubectl(ctx, "", "taint", "node", node, storageTaint+":NoSchedule"); err != nil {
		return err
	}
	const room = `{"status": {"capacity": {"pods": "110"}, "allocatable": {"pods": "110"}}}`
	_, err := s.cluster.Kubectl(ctx, "", "patch", "node", node, "--subresource=status", "-p", room)
	return err
}

func (db *database) awaitMove(ctx context.Context, s *stage) error {
	defer db.stopDriver()
	var moved localstorage.Replica
	err := eventually(ctx, func() (err error) {
		moved, err = db.Moved(ctx, db.lost)
		return errors.Join(err, db.CheckRetained(ctx, db.lost))
	})
	if err != nil {
		return fmt.Errorf("%w. The operator's log:\n%s", err, s.operator.Log())
	}
	s.screen.line("pod", moved.Pod.Name+"  running on "+moved.Node())
	return nil
}

func (db *database) showOldVolume(ctx context.Context, s *stage) error {
	const columns = "custom-columns=VOLUME:metadata.name,STATUS:status.phase,POLICY:spec.persistentVolumeReclaimPolicy"
	return s.kubectl(ctx, "get", "pv", db.lost.Claims[0].Spec.VolumeName, "-o", columns)
}

// eventually waits until check returns nil, and otherwise returns its last error.
func eventually(ctx context.Context, check func() error) error {
	const askAtOnce = true
	var last error
	err := wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, patience, askAtOnce, func(context.Context) (bool, error) {
		last = check()
		return last == nil, nil
	})
	return errors.Join(err, last)
}
