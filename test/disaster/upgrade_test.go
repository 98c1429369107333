package disaster

import (
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/test/doubles"
	"nodecleanup.dev/node-cleanup/test/testbed"
)

var timestamp = regexp.MustCompile(`\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d`)

// replay creates the objects of a file as if the first time in it were now. It returns the Nodes by name.
func replay(t *testing.T, pool *testbed.Pool, path string) map[string]*testbed.Member {
	const layout = "2006-01-02T15:04:05"
	file, err := os.ReadFile(path)
	testbed.Must(t, err)
	storedAt, err := time.Parse(layout, string(timestamp.Find(file)))
	testbed.Must(t, err)
	age := time.Since(storedAt).Truncate(time.Second)
	shifted := timestamp.ReplaceAllStringFunc(string(file), func(stamp string) string {
		then, _ := time.Parse(layout, stamp)
		return then.Add(age).Format(layout)
	})

	// The API server gives each Node a new UID, which its record's name holds too.
	members, renamed := map[string]*testbed.Member{}, []string{}
	for document := range strings.SplitSeq(shifted, "\n---\n") {
		stored := &unstructured.Unstructured{}
		testbed.Must(t, yaml.Unmarshal([]byte(strings.NewReplacer(renamed...).Replace(document)), stored))
		created := stored.DeepCopy()
		if pool.Create(created); stored.GetKind() == "Node" {
			name, uid := stored.GetName(), created.GetUID()
			renamed = append(renamed, string(stored.GetUID()), string(uid), v1alpha1.RecordName(name, stored.GetUID()), v1alpha1.RecordName(name, uid))
			members[name] = &testbed.Member{Name: name, Node: &corev1.Node{ObjectMeta: metav1.ObjectMeta{UID: uid}}, Pool: pool}
		} else if status := stored.Object["status"]; status != nil {
			created.Object["status"] = status
			testbed.Must(t, pool.Client.Status().Update(t.Context(), created, client.FieldValidation("Strict")))
		}
	}
	return members
}

func TestAnUpgradeInTheMiddleOfADrainGoesOnWhereTheLastReleaseStopped(t *testing.T) {
	pool := newPool(t)
	pool.SetSecret("pool10", pool.HCloud.Secret())
	for _, machine := range pool.Fleet.All() {
		pool.Fleet.Remove(machine.Number)
	}
	off := doubles.NewMachine(12)
	off.State = doubles.Off
	pool.Fleet.Put(off, doubles.NewMachine(16))
	pool.Live("witness-of-old", testbed.Label("pool", "pool10"), testbed.ProviderID("hcloud://900"), func(_ *corev1.Node, m *doubles.Machine) { m.Number = 900 })
	node := replay(t, pool, "testdata/f89a4f4.yaml")
	draining, confirming := node["pool10-draining"], node["pool10-confirming"]
	budget := draining.Guard("budget", draining.Pod("guarded"))
	var before v1alpha1.NodeCleanupList
	testbed.Must(t, pool.Client.List(t.Context(), &before))

	pool.Run(t)
	confirming.AwaitDeleted()
	draining.AwaitPhase(v1alpha1.PhaseDraining)
	testbed.Must(t, pool.Client.Delete(t.Context(), budget))
	draining.AwaitDeleted()

	phases := map[v1alpha1.Phase]bool{}
	for _, stored := range before.Items {
		var current v1alpha1.NodeCleanup
		testbed.Must(t, pool.Client.Get(t.Context(), client.ObjectKeyFromObject(&stored), &current))
		was, is := stored.Status, current.Status
		phases[was.Phase] = true
		if !is.FirstGoneAt.Equal(was.FirstGoneAt) || was.Drain != nil && !is.Drain.StartedAt.Equal(&was.Drain.StartedAt) {
			t.Errorf("%s started again: %+v", stored.Name, is)
		}
		if goesOn := was.Phase == v1alpha1.PhaseConfirming || was.Phase == v1alpha1.PhaseDraining; !goesOn && is.Phase != was.Phase {
			t.Errorf("%s was %s, and is %s: %s", stored.Name, was.Phase, is.Phase, is.Message)
		}
	}
	if len(phases) != 6 {
		t.Errorf("the file has only the phases %v", phases)
	}
	node["pool10-refuted"].AwaitReason(v1alpha1.ReasonVerdictRefuted)
	node["pool10-watching"].AwaitMarks(nodes.Marks{Shutdown: true})
}
