package disaster

import (
	"net/http"
	"testing"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/test/kubeletsim"
	"nodecleanup.dev/node-cleanup/test/testbed"
)

func TestAStoppedMachinesPodMovesAndItsNodeComesBack(t *testing.T) {
	for name, killed := range map[string]bool{"undisturbed": false, "with a kill at every write": true} {
		t.Run(name, func(t *testing.T) {
			pool := newPool(t)
			stopped, spare := pool.Live("stopped"), pool.Live("spare")
			set := stopped.StatefulPod()
			pool.Apply(slowWindow, func(s *spec) { s.StoppedMachines = v1alpha1.Failover })
			stopped.SwitchOff()
			var tap *wiretap
			if killed {
				tap = startPhoenix(t, pool.Bed).wiretap
			} else {
				tap = newWiretap(t, pool.Bed, nil)
				pool.RunAs(t, tap.Config)
			}

			stopped.AwaitPhase(v1alpha1.PhaseFailedOver)
			stopped.AwaitMarks(nodes.Marks{OutOfService: true, Shutdown: true})
			// The volume is ReadWriteOnce, so this takes the end of both the old pod and the old attachment.
			testbed.Must(t, kubeletsim.RunStatefulPod(t.Context(), pool.Client, set, spare.Name))
			if stopped.Attachment() != nil {
				t.Error("the volume is still attached to the stopped machine")
			}

			stopped.SwitchOn()
			stopped.AwaitNoRecord()
			if node := stopped.AwaitMarks(nodes.Marks{}); node.UID != stopped.Node.UID {
				t.Error("it is another Node")
			}
			// Two writes set the taints, and one removes both. The out-of-service taint goes in a later write
			// if the operator's last list of volumes still had the attachment. A taint that came back would cost two more.
			if writes := tap.count(http.MethodPatch, "/nodes/"+stopped.Name); writes != 3 && writes != 4 {
				t.Errorf("the Node was patched %d times, want 3 or 4", writes)
			}
			tap.expect(t, 0, http.MethodDelete, "/nodes/"+stopped.Name)
		})
	}
}
