package scenarios

import (
	"context"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/leftovers"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/notify"
	"nodecleanup.dev/node-cleanup/internal/policy"
	"nodecleanup.dev/node-cleanup/test/doubles"
	"nodecleanup.dev/node-cleanup/test/doubles/hclouddouble"
)

const goldenFile = "testdata/messages.txt"

var update = flag.Bool("update", false, "write "+goldenFile+" anew")

// TestMessages keeps all that the product says in one file, so that it can be read together and a change shows in review.
func TestMessages(t *testing.T) {
	var out strings.Builder
	out.WriteString("All that node-cleanup says to a person. To write this file anew, run: make generate-messages\n")
	for _, story := range stories {
		fmt.Fprintf(&out, "\n# %s\n\n", story.title)
		story.play(newReader(t, &out, story.spec))
	}
	out.WriteString("\n# Every sentence in the source, by file. Braces and verbs such as %s stand for values.\n")
	writeSentences(t, &out, "../../internal")

	if *update {
		if err := os.WriteFile(goldenFile, []byte(out.String()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(goldenFile)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(strings.Split(string(want), "\n"), strings.Split(out.String(), "\n")); diff != "" {
		t.Errorf("The messages have changed. Read them as their reader would, and then run: make generate-messages\n%s", diff)
	}
}

// reader is a world whose records, events and notifications are written down as a person would meet them.
type reader struct {
	*world
	out *strings.Builder
	// followed are the Nodes whose records and events are written down.
	followed map[string]bool
	alarms   *notify.Alarms
	unsent   []notify.Event
}

func newReader(t *testing.T, out *strings.Builder, spec string) *reader {
	w, _ := newWorld(t, hclouddouble.Start, spec)
	w.policy.Name = "workers"
	w.applyPolicy()
	r := &reader{world: w, out: out, followed: map[string]bool{}, alarms: notify.NewAlarms(w.policy.Status)}
	w.observer.RecordWritten = r.recordWritten
	w.observer.Event = func(key nodes.Key, _, reason, note string) {
		if r.followed[key.Name] {
			r.write("event "+reason, note)
		}
	}
	return r
}

func (r *reader) write(what, said string) {
	fmt.Fprintf(r.out, "%s %s\n", r.clock.Now().Format(time.TimeOnly), what)
	for line := range strings.Lines(said) {
		r.out.WriteString(strings.TrimRight("    "+line, " \n") + "\n")
	}
}

func (r *reader) recordWritten(_ context.Context, before *v1alpha1.NodeCleanupStatus, record *v1alpha1.NodeCleanup) {
	if event, ok := notify.Of(before, record, r.clock.Now()); ok {
		r.unsent = append(r.unsent, event)
	}
	if status := record.Status; r.followed[record.Spec.NodeName] && status.Message != before.Message {
		r.write(fmt.Sprintf("record of %s: %s, %s", record.Spec.NodeName, status.Phase, status.Reason), status.Message)
	}
}

// start runs the operator beside that many more Ready Nodes until 10:00, and follows those members.
func (r *reader) start(ready int, followed ...*member) {
	r.readyPool(ready, labelled("topology.kubernetes.io/zone", "a"))
	for _, m := range followed {
		r.followed[m.Name] = true
	}
	r.runToTheEnd(10 * time.Hour)
}

// pass lets time pass, and then writes down the one message that the receiver would have been sent of it.
func (r *reader) pass(span time.Duration) {
	r.runToTheEnd(span)
	health, _ := r.engine.Health(r.policy.Name)
	failure := r.engine.MassFailure(r.policy.Name)
	health.MassFailure = failure.Describe(health.Reach.Nodes)
	r.policy.Status = health.Status(r.policy.Status, r.nodes.EachRecord(), r.now)
	r.unsent = append(r.unsent, r.alarms.Raise(r.policies[0], r.policy.Status, failure, r.now).Events...)
	if len(r.unsent) > 0 {
		r.write("notification", notify.Compose(r.policy.Name, r.unsent, 0).Text)
		r.unsent = nil
	}
}

func (r *reader) showStatus() {
	r.write("$ kubectl node-cleanup status", printed(r.statusFacts().Report()))
}

func (r *reader) showExplain(m *member) {
	r.write("$ kubectl node-cleanup explain "+m.Name, printed(r.explain(m)))
}

func (r *reader) showPolicy() {
	r.write("the policy's Ready condition, and the warnings of check", r.policy.Status.Conditions[0].Message)
}

// worker returns a Ready Node with a name that reads well.
func (r *reader) worker(edits ...edit) *member {
	return r.ready(append(edits, renamed(fmt.Sprint("worker-", len(r.members)+1)))...)
}

var stories = []struct {
	title, spec string
	play        func(*reader)
}{
	{"A machine is destroyed", byCloud, func(r *reader) {
		m := r.worker()
		r.start(5, m)
		r.showStatus()
		r.destroy(m)
		r.pass(time.Minute)
		r.showExplain(m)
		r.pass(5 * time.Minute)
		r.showStatus()
		r.pass(5 * time.Minute)
		r.showExplain(m)
	}},
	{"A zone fails", byCloud, func(r *reader) {
		inZone := labelled("topology.kubernetes.io/zone", "b")
		var zone []*member
		for range 9 {
			zone = append(zone, r.worker(inZone))
		}
		zone = append(zone, r.worker(inZone, labelled(statefulLabel, "")))
		r.start(19, zone[0], zone[9])
		r.destroy(zone[:7]...)
		r.switchOff(zone[7])
		r.cutOff(zone[8])
		r.destroy(zone[9])
		r.pass(tick)
		r.showStatus()
		r.pass(5 * time.Minute)
		r.pass(7 * time.Minute)
		r.showStatus()
		r.showPolicy()
		r.showExplain(zone[0])
		r.pass(time.Hour)
		r.showStatus()
	}},
	{"Machines fall silent under the lease source", byLease, func(r *reader) {
		plain, stateful := r.worker(), r.worker(labelled(statefulLabel, ""))
		r.start(8, plain, stateful)
		r.cutOff(plain, stateful)
		r.pass(30 * time.Minute)
		r.showStatus()
		r.showExplain(plain)
		r.pass(40 * time.Minute)
		r.showExplain(stateful)
		r.comeBack(stateful)
		r.pass(time.Minute)
	}},
	{"A machine is switched off under Failover", byCloud + ", stoppedMachines: Failover", func(r *reader) {
		m := r.worker()
		r.start(5, m)
		r.switchOff(m)
		r.pass(6 * time.Minute)
		r.showExplain(m)
		r.pass(5 * time.Minute)
		r.showStatus()
	}},
	{"More Nodes die than the rate limit lets go, and the policy is paused", byCloud + ", limits: {deletionsPerHour: 1}", func(r *reader) {
		first, second := r.worker(), r.worker()
		r.start(8, second)
		r.destroy(first, second)
		r.pass(6 * time.Minute)
		r.showStatus()
		r.pass(5 * time.Minute)
		r.policy.Annotations = map[string]string{v1alpha1.AnnotationPaused: "true"}
		r.write("$ "+policy.PauseCommand(r.policy.Name), "")
		r.applyPolicy()
		r.pass(time.Minute)
		r.showStatus()
	}},
	{"A deleted Node has stranded a pod", byCloud, func(r *reader) {
		m := r.worker()
		r.start(5)
		r.destroy(m)
		r.runToTheEnd(15 * time.Minute)
		r.unsent = nil
		// The world has no pods or volumes, so the record is given what the operator would have found.
		pod := &v1alpha1.LeftoverPod{Namespace: "shop", Name: "db-1", Manager: v1alpha1.ManagerStatefulSet}
		left := []v1alpha1.Leftover{{Kind: v1alpha1.LeftoverClaim, Namespace: "shop", Name: "data-db-1", Pod: pod, Stranded: true}}
		leftovers.AddFixes(left, m.Name)
		m.record.Status.Leftovers = left
		m.record.Status.StrandedSince = m.record.Status.DeletedAt
		r.showStatus()
	}},
	{"The source fails, and then misses a live Node", byCloud, func(r *reader) {
		m := r.worker()
		r.start(5, m)
		r.fleet.SetFault(doubles.ServerError)
		r.cutOff(m)
		r.pass(6 * time.Minute)
		r.pass(11 * time.Minute)
		r.showStatus()
		r.fleet.SetFault(doubles.WrongScope)
		r.pass(10 * time.Minute)
		r.showStatus()
	}},
}
