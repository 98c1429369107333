package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"nodecleanup.dev/node-cleanup/test/controlplane"
	"nodecleanup.dev/node-cleanup/test/kubeletsim"
	"nodecleanup.dev/node-cleanup/test/loopback"
)

//go:embed policy.yaml
var policyYAML string

const (
	policyName = "demo"
	podName    = "web"
	podsNode   = "worker-1"
	// talosNode runs the pod of the StatefulSet setName.
	talosNode = "talos-1"
	setName   = "db"
	// failoverNode runs that of failoverSet.
	failoverNode = "worker-7"
	failoverSet  = "queue"
	// patience is generous, since it only runs out in a demo that fails.
	patience = time.Minute
)

// stage is all that the demo runs. A part is nil until it has started.
type stage struct {
	screen   *screen
	binary   string
	cluster  *controlplane.Cluster
	cloud    *cloud
	operator *controlplane.Process
	watch    *watch

	serviceAccount *rest.Config
}

func (s *stage) open(ctx context.Context) error {
	s.screen.heading("Setting up")
	if _, err := controlplane.Binaries(ctx, os.Stdout); err != nil {
		return err
	}
	for _, step := range []struct {
		what string
		do   func(context.Context) error
	}{
		{"Building the operator (several minutes the first time)", s.build},
		{"Starting a real etcd, kube-apiserver, kube-controller-manager and kube-scheduler on loopback", s.startCluster},
		{fmt.Sprintf("Starting a stand-in for Hetzner Cloud, and %d machines with simulated kubelets", len(machineNames)), s.startCloud},
		{"Installing config/default, and running the operator under its ServiceAccount", s.startOperator},
		{"Applying a policy, with seconds in place of minutes", s.applyPolicy},
	} {
		if err := s.screen.progress(step.what, func() error { return step.do(ctx) }); err != nil {
			return err
		}
	}
	s.screen.block(indent("  ", policyYAML))
	return s.kubectl(ctx, "get", "ncp")
}

func (s *stage) build(ctx context.Context) (err error) {
	s.binary, err = controlplane.Binary(ctx)
	return err
}

func (s *stage) startCluster(ctx context.Context) error {
	// Only now, as the builds may have had modules to download.
	loopback.Isolate()
	cluster, err := controlplane.Start(ctx, controlplane.Options{Scheduler: true})
	if err == nil {
		s.cluster = cluster
	}
	return err
}

func (s *stage) startCloud(ctx context.Context) error {
	s.cloud = newCloud(s.cluster.Clientset)
	if err := s.cloud.startAll(ctx); err != nil {
		return err
	}
	// The Nodes report no room for pods, so the scheduler places none. A simulated kubelet starts no containers.
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: podName},
		Spec:       corev1.PodSpec{NodeName: podsNode, Containers: []corev1.Container{{Name: podName, Image: "example.com/web"}}},
	}
	if err := s.cluster.Client.Create(ctx, pod); err != nil {
		return err
	}
	pod.Status.Phase = corev1.PodRunning
	err := s.cluster.Client.Status().Update(ctx, pod)
	for set, node := range map[string]string{setName: talosNode, failoverSet: failoverNode} {
		for _, object := range kubeletsim.StatefulSet(set) {
			err = errors.Join(err, s.cluster.Client.Create(ctx, object))
		}
		err = errors.Join(err, kubeletsim.RunStatefulPod(ctx, s.cluster.Client, set, node))
	}
	return err
}

func (s *stage) startOperator(ctx context.Context) (err error) {
	if s.serviceAccount, err = s.cluster.Install(ctx); err != nil {
		return err
	}
	if s.operator, err = s.cluster.StartOperator(s.binary, "operator", s.serviceAccount, "--leader-elect"); err != nil {
		return err
	}
	s.watch, err = startWatch(ctx, s.cluster, s.screen)
	return err
}

// withoutOperator takes a step while the operator is down.
func withoutOperator(meanwhile step) step {
	return func(ctx context.Context, s *stage) (err error) {
		s.announce("stop the operator", "it will not see what happens next")
		if err := errors.Join(s.operator.Stop(), meanwhile(ctx, s)); err != nil {
			return err
		}
		s.announce("start the operator", "it has only what it stored")
		s.operator, err = s.cluster.StartOperator(s.binary, "operator-again", s.serviceAccount, "--leader-elect")
		return err
	}
}

func (s *stage) applyPolicy(ctx context.Context) error {
	if err := s.setSecret(ctx, s.cloud.Secret()); err != nil {
		return err
	}
	if _, err := s.cluster.Kubectl(ctx, policyYAML, "apply", "-f", "-"); err != nil {
		return err
	}
	return s.await(ctx, policyIs(true, "Ready"))
}

func (s *stage) close() error {
	if s.watch != nil {
		s.watch.stop()
	}
	if s.operator != nil {
		s.operator.Kill()
	}
	if s.cloud != nil {
		s.cloud.close()
	}
	if s.cluster == nil {
		return nil
	}
	return s.cluster.Stop()
}

// await waits until the watch has seen a state. It explains a failure with the operator's log.
func (s *stage) await(ctx context.Context, wanted state) error {
	for deadline := time.After(patience); !s.watch.saw(wanted); {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-s.operator.Exited():
			return fmt.Errorf("the operator ended. Its log:\n%s", s.operator.Log())
		case <-deadline:
			return fmt.Errorf("%q did not come within %s. The operator's log:\n%s", wanted, patience, s.operator.Log())
		case <-time.After(20 * time.Millisecond):
		}
	}
	return nil
}

// act does something to a machine.
func (s *stage) act(ctx context.Context, a action, name string) error {
	m, err := s.cloud.find(name)
	if err != nil {
		return err
	}
	s.announce(a.verb+" "+name, a.means)
	return s.cloud.apply(ctx, a, m)
}

func (s *stage) announce(what, means string) { s.screen.line("==>", what+": "+means) }

func (s *stage) useWrongToken(ctx context.Context) error {
	s.announce("token wrong", "the Secret gets a valid token of another, empty project")
	return s.setSecret(ctx, s.cloud.OtherProjectSecret())
}

func (s *stage) useRightToken(ctx context.Context) error {
	s.announce("token right", "the Secret is mended")
	return s.setSecret(ctx, s.cloud.Secret())
}

func (s *stage) setSecret(ctx context.Context, data map[string][]byte) error {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: controlplane.Namespace, Name: "hcloud"}, Data: data}
	if err := s.cluster.Client.Update(ctx, secret); !apierrors.IsNotFound(err) {
		return err
	}
	return s.cluster.Client.Create(ctx, secret)
}

// kubectl shows a command and its output.
func (s *stage) kubectl(ctx context.Context, args ...string) error {
	output, err := s.cluster.Kubectl(ctx, "", args...)
	if err == nil {
		s.screen.block("$ kubectl " + asTyped(args) + "\n" + output)
	}
	return err
}

// asTyped quotes the arguments that a shell would change.
func asTyped(args []string) string {
	words := slices.Clone(args)
	for i, word := range words {
		if strings.ContainsAny(word, `{\`) {
			words[i] = "'" + word + "'"
		}
	}
	return strings.Join(words, " ")
}
