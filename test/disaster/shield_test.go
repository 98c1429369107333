package disaster

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/lifecycle"
	"nodecleanup.dev/node-cleanup/internal/notify"
	"nodecleanup.dev/node-cleanup/test/doubles"
	"nodecleanup.dev/node-cleanup/test/doubles/hclouddouble"
	"nodecleanup.dev/node-cleanup/test/kubeletsim"
	"nodecleanup.dev/node-cleanup/test/shield"
	"nodecleanup.dev/node-cleanup/test/testbed"
)

func TestTheShieldsAsKustomizeComponents(t *testing.T) {
	bed := newPool(t).Bed
	overlay, err := os.MkdirTemp(filepath.Join(bed.Root, "bin"), "overlay")
	testbed.Must(t, err)
	t.Cleanup(func() { testbed.Must(t, os.RemoveAll(overlay)) })
	shield.Run(t, bed, func(cloudControllers bool) {
		kustomization := "resources: [../../config/default]\ncomponents:\n- ../../config/components/shield\n"
		if cloudControllers {
			// As docs/shield.md extends the list.
			kustomization += `- ../../config/components/shield-cloud-controllers
patches:
- target: {kind: ValidatingAdmissionPolicy, name: node-cleanup-shield-cloud-controllers}
  patch: |
    - {op: replace, path: /spec/variables/0/expression, value: "['` + shield.ExtraUser + `']"}`
		}
		testbed.Must(t, os.WriteFile(filepath.Join(overlay, "kustomization.yaml"), []byte(kustomization), 0o600))
		_, err := bed.Kubectl(t.Context(), "", "apply", "-k", overlay)
		testbed.Must(t, err)
	})
}

func TestAFightThatIsBeingLostCostsOneRestore(t *testing.T) {
	pool := newPool(t)
	// Its network plugin never comes up, so no restore makes it Ready for long.
	victim := pool.Draft("victim").Boot(func(k *kubeletsim.Kubelet) { k.Ready = corev1.ConditionFalse })
	chat := pool.StartChat()
	pool.Apply(chat.Notify)
	pool.Run(t)
	victim.AwaitReason(v1alpha1.ReasonMachineRunning)

	// The other controller has the wrong project's token, and so misses every machine.
	wrong := *pool
	wrong.HCloud = hclouddouble.Start(&doubles.Fleet{})
	t.Cleanup(wrong.HCloud.Close)
	stop := shield.RunPeer(t, &wrong, shield.As(t, pool.Bed, "node-controller"))
	testbed.Eventually(t, func() error {
		var records v1alpha1.NodeCleanupList
		err := pool.Client.List(t.Context(), &records, client.MatchingFields{"spec.nodeName": victim.Name})
		if last := lifecycle.LastDeleted(records.Items); err != nil || len(records.Items) != 2 || last == nil || !strings.Contains(last.Status.Message, "shield.cloudControllers") ||
			!strings.Contains(last.Status.Message, `by "cloud-node-lifecycle-controller"`) {
			return fmt.Errorf("the fight goes on: %+v", records.Items)
		}
		return nil
	})
	// Another Node's cleanup marks the time, in which the kubelet goes on renewing its Lease.
	bystanders := pool.NewPool(t)
	bystanders.Live("witness")
	bystanders.Apply()
	bystanders.Dead("dead").AwaitDeleted()
	victim.ExpectNoNode()
	told := chat.Await(victim, notify.DeletedByOther, notify.WrongDelete, notify.Restored, notify.DeletedByOther, notify.WrongDelete)
	testbed.Contains(t, told[len(told)-1].Message, "it is not restored by itself", "shield.cloudControllers")
	stop()
	victim.Kubelet.Silence()

	cli := func(args ...string) (string, error) {
		output, err := exec.CommandContext(t.Context(), pool.Binary, append(args, "--kubeconfig", pool.Kubeconfig)...).CombinedOutput()
		return strings.Join(strings.Fields(string(output)), " "), err
	}
	for _, command := range []string{"check", "plan"} {
		output, _ := cli(command)
		testbed.Contains(t, output, "has deleted "+victim.Name, "config/components/shield-cloud-controllers", "shield.optedOut")
	}
	for range 2 {
		_, err := cli("restore", victim.Name)
		testbed.Must(t, err)
		victim.Node, err = victim.Current()
		testbed.Must(t, errors.Join(err, pool.Client.Delete(t.Context(), victim.Node)))
		victim.AwaitPhase(v1alpha1.PhaseDeleted)
	}
	output, _ := cli("restore", victim.Name)
	testbed.Contains(t, output, "3 times within a day", "restore --force "+victim.Name)
	_, err := cli("restore", "--force", victim.Name)
	testbed.Must(t, err)
}
