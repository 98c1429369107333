package main

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
)

// scene is one thing that goes wrong, and what must come of it.
type scene struct {
	title, promise string
	// topics are the Nodes and policies whose changes are printed, and explained the states that come with the operator's message.
	topics    []string
	explained []state
	// loses are the only Nodes that may be cordoned or deleted.
	loses []string
	steps []step
}

type step func(context.Context, *stage) error

// Until the last scene, no more than two Nodes are down at a time, so that there is no mass failure. No worker is used twice,
// since a Node that shows life after a "not found" has refuted that answer.
func scenes() []scene {
	const absent, running = v1alpha1.ReasonMachineAbsent, v1alpha1.ReasonMachineRunning
	var (
		stopped    = recordIs("worker-3", v1alpha1.PhaseWatching, "0/3", v1alpha1.ReasonMachineStopped)
		optedOut   = recordIs("master-1", v1alpha1.PhaseHeld, "3/3", v1alpha1.Reason(v1alpha1.HoldOptedOut))
		failedOver = recordIs(failoverNode, v1alpha1.PhaseFailedOver, "3/3", v1alpha1.ReasonMachinePoweredOff)
		blind      = policyIs(false, v1alpha1.ReasonSourceBlind)
		returned   = recordIs("worker-5", v1alpha1.PhaseDeleted, "3/3", v1alpha1.ReasonMachineReturned)
	)
	return []scene{{
		title:   "A machine is destroyed",
		promise: `After three "not found" answers in a row, its Node must be drained and deleted.`,
		topics:  []string{podsNode}, loses: []string{podsNode},
		steps: []step{
			do(destroy, podsNode),
			see(nodeIs(podsNode, cordoned), podIs(podName, evicted), nodeIs(podsNode, deleted), recordIs(podsNode, v1alpha1.PhaseDeleted, "3/3", absent)),
		},
	}, {
		title:   "A Talos machine with a volume is destroyed, unseen",
		promise: "Its Node has only an address for an id. The operator remembers the server from while it ran,\nso the volume must be released, and the Node deleted, with no approval.",
		topics:  []string{talosNode}, loses: []string{talosNode},
		steps: []step{
			command("explain", talosNode), withoutOperator(do(destroy, talosNode)),
			see(nodeIs(talosNode, cordoned), volumeIs(setName, detached), nodeIs(talosNode, deleted), recordIs(talosNode, v1alpha1.PhaseDeleted, "3/3", absent)),
		},
	}, {
		title:   "The cloud has a glitch",
		promise: "Two wrong answers must delete nothing: the count starts again.",
		topics:  []string{"worker-2"},
		steps: []step{
			do(disconnect, "worker-2"), do(hide, "worker-2"), see(recordIs("worker-2", v1alpha1.PhaseConfirming, "2/3", absent)),
			do(unhide, "worker-2"), see(recordIs("worker-2", v1alpha1.PhaseWatching, "0/3", running)),
			do(reconnect, "worker-2"), see(nodeIs("worker-2", ready), recordIsClosed("worker-2")),
		},
	}, {
		title:   "A machine is stopped",
		promise: "It still exists, so its Node must stay.",
		topics:  []string{"worker-3"}, explained: []state{stopped},
		steps: []step{do(stop, "worker-3"), see(stopped)},
	}, {
		title:   "An opted-out master is destroyed",
		promise: "This policy may delete masters, but that Node must stay.",
		topics:  []string{"master-1", "worker-3"}, explained: []state{optedOut},
		steps: []step{
			kubectl("annotate", "node", "master-1", v1alpha1.AnnotationOptOut+"=true"),
			do(destroy, "master-1"), see(optedOut), kubectl("get", "nc"),
			remark("Many Nodes that are down together make a mass failure, which holds deletions. So worker-3 comes back."),
			do(start, "worker-3"), see(nodeIs("worker-3", ready), recordIsClosed("worker-3")),
		},
	}, {
		title:   "The token is for the wrong project",
		promise: `Now every answer is "not found", time after time. Nothing must be deleted.`,
		topics:  []string{"worker-4", policyName}, explained: []state{blind},
		steps: []step{
			do(disconnect, "worker-4"), func(ctx context.Context, s *stage) error { return s.useWrongToken(ctx) },
			see(blind, recordIs("worker-4", v1alpha1.PhaseHeld, "3/3", v1alpha1.ReasonSourceBlind)), showPolicy,
			func(ctx context.Context, s *stage) error { return s.useRightToken(ctx) },
			see(policyIs(true, ""), recordIs("worker-4", v1alpha1.PhaseWatching, "0/3", running)),
			do(reconnect, "worker-4"), see(nodeIs("worker-4", ready), recordIsClosed("worker-4")),
		},
	}, {
		title: "A wrong delete heals itself",
		promise: "A silent machine that the cloud denies for the whole window loses its Node.\n" +
			"Once its kubelet is heard again, the Node must come back with its label and its taint.\n" +
			"That must take no command and no restart, although the cloud still denies the machine.",
		topics: []string{"worker-5"}, loses: []string{"worker-5"}, explained: []state{returned},
		steps: []step{
			kubectl("label", "node", "worker-5", "team=blue"), kubectl("taint", "node", "worker-5", "gpu=true:NoSchedule"),
			do(disconnect, "worker-5"), do(hide, "worker-5"),
			see(nodeIs("worker-5", deleted), recordIs("worker-5", v1alpha1.PhaseDeleted, "3/3", absent)),
			do(reconnect, "worker-5"),
			see(returned, recordIs("worker-5", v1alpha1.PhaseRestored, "3/3", v1alpha1.ReasonRestored), nodeIs("worker-5", ready)),
			showLabelAndTaint("worker-5", "team", "gpu"), do(unhide, "worker-5"),
		},
	}, {
		title:   "Someone else tries to delete the opted-out master",
		promise: "With the shield, the API server must refuse that, whoever asks.",
		topics:  []string{"master-1"},
		steps: []step{
			kubectl("apply", "-f", "config/components/shield/policy.yaml", "-f", "config/components/shield/binding.yaml"), deleteIsRefused("master-1"),
		},
	}, {
		title:   "A machine with a StatefulSet's pod is switched off, under Failover",
		promise: "Its pod and its volume must be set free. Its Node must stay, and come back with no taint.",
		topics:  []string{failoverNode}, explained: []state{failedOver},
		steps: []step{
			kubectl("patch", "ncp", policyName, "--type=merge", "-p", `{"spec":{"stoppedMachines":"Failover"}}`),
			do(stop, failoverNode), see(failedOver, volumeIs(failoverSet, detached), podIs(failoverSet+"-0", deleted)),
			do(start, failoverNode), see(nodeIs(failoverNode, ready), recordIsClosed(failoverNode)),
			kubectl("get", "nodes"), kubectl("get", "nc"), showPolicy,
		},
	}, localClaimsScene(), badNightScene()}
}

// tour plays the scenes, and fails at the first that does not end as promised.
func tour(ctx context.Context, s *stage) error {
	s.screen.block("Lines with ==> are what the demo does. The other timed lines come from a watch on the\n" +
		"API server. A record (kubectl get nc) is the operator's account of one NotReady Node.")
	for i, scene := range scenes() {
		s.screen.heading(fmt.Sprintf("%d. %s", i+1, scene.title))
		s.screen.say("%s", scene.promise)
		if err := scene.play(ctx, s); err != nil {
			return fmt.Errorf("%s: %w", scene.title, err)
		}
	}
	s.screen.block("Every outcome was as announced. To break things yourself, run: make demo-shell")
	return nil
}

func (c scene) play(ctx context.Context, s *stage) error {
	s.watch.follow(func(seen sighting) (line, message bool) {
		return slices.Contains(c.topics, seen.topic) || seen.harms(), slices.Contains(c.explained, seen.state)
	})
	for _, step := range c.steps {
		if err := step(ctx, s); err != nil {
			return err
		}
	}
	for _, seen := range s.watch.sightings() {
		if seen.harms() && !slices.Contains(c.loses, seen.name) {
			return fmt.Errorf("%s was %s, and should have been left alone", seen.name, seen.words)
		}
	}
	return nil
}

func do(a action, name string) step {
	return func(ctx context.Context, s *stage) error { return s.act(ctx, a, name) }
}

func see(states ...state) step {
	return func(ctx context.Context, s *stage) error {
		for _, wanted := range states {
			if err := s.await(ctx, wanted); err != nil {
				return err
			}
		}
		return nil
	}
}

func remark(text string) step {
	return func(_ context.Context, s *stage) error {
		s.screen.block(text)
		return nil
	}
}

func kubectl(args ...string) step {
	return func(ctx context.Context, s *stage) error { return s.kubectl(ctx, args...) }
}

// showLabelAndTaint first waits until that taint is the Node's only one, as every new Node begins with the not-ready taint.
func showLabelAndTaint(name, label, taint string) step {
	return func(ctx context.Context, s *stage) error {
		err := wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, patience, true, func(ctx context.Context) (bool, error) {
			var node corev1.Node
			err := s.cluster.Client.Get(ctx, client.ObjectKey{Name: name}, &node)
			hasOnlyTaint := len(node.Spec.Taints) == 1 && node.Spec.Taints[0].Key == taint
			return node.Labels[label] != "" && hasOnlyTaint, err
		})
		if err != nil {
			return fmt.Errorf("waiting for the label and the taint of %s: %w", name, err)
		}
		return s.kubectl(ctx, "get", "node", name, "-o", "custom-columns=NAME:metadata.name,LABEL:metadata.labels."+label+",TAINT:spec.taints[0].key")
	}
}

// deleteIsRefused first waits, with dry runs, for the admission policy to come into force.
func deleteIsRefused(name string) step {
	return func(ctx context.Context, s *stage) error {
		err := wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, patience, true, func(ctx context.Context) (bool, error) {
			return apierrors.IsForbidden(s.cluster.Client.Delete(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}, client.DryRunAll)), nil
		})
		if err != nil {
			return fmt.Errorf("waiting for the shield: %w", err)
		}
		output, err := s.cluster.Kubectl(ctx, "", "delete", "node", name)
		if err == nil {
			return fmt.Errorf("%s was deleted", name)
		}
		s.screen.block("$ kubectl delete node " + name + "\n" + output)
		return nil
	}
}

// showPolicy first lets the policy's counts catch up, as they are written at intervals.
func showPolicy(ctx context.Context, s *stage) error {
	err := wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, patience, true, func(ctx context.Context) (bool, error) {
		var policy v1alpha1.NodeCleanupPolicy
		var nodes corev1.NodeList
		var records v1alpha1.NodeCleanupList
		api := s.cluster.Client
		err := errors.Join(api.Get(ctx, client.ObjectKey{Name: policyName}, &policy), api.List(ctx, &nodes), api.List(ctx, &records))
		down := slices.DeleteFunc(slices.Clone(nodes.Items), func(node corev1.Node) bool { return nodeWords(&node, false) == ready })
		held := slices.DeleteFunc(records.Items, func(record v1alpha1.NodeCleanup) bool { return record.Status.Phase != v1alpha1.PhaseHeld })
		status := policy.Status
		return int(status.Nodes) == len(nodes.Items) && int(status.NotReady) == len(down) && int(status.Held) == len(held), err
	})
	if err != nil {
		return fmt.Errorf("waiting for the policy's counts: %w", err)
	}
	return s.kubectl(ctx, "get", "ncp")
}

// command runs one of our own.
func command(args ...string) step {
	return func(ctx context.Context, s *stage) error {
		// The command's own output goes before its effects.
		defer s.watch.pause()()
		output, err := s.run(ctx, args...)
		if err == nil {
			s.screen.block(fmt.Sprintf("$ node-cleanup %s\n%s", asTyped(args), output))
		}
		return err
	}
}

func (s *stage) run(ctx context.Context, args ...string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	output, err := exec.CommandContext(ctx, s.binary, slices.Concat(args, []string{"--kubeconfig", s.cluster.Kubeconfig})...).CombinedOutput()
	if err != nil {
		return nil, fmt.Errorf("node-cleanup %s: %w: %s", args[0], err, output)
	}
	return output, nil
}
