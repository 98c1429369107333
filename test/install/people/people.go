// Package people tries the roles for viewers and approvers, and the admission policy on names, however they were installed.
package people

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/test/controlplane"
	"nodecleanup.dev/node-cleanup/test/testbed"
)

// person is a user with a client certificate.
type person struct {
	client.Client
	name, binary, kubeconfig string
}

func personOf(t *testing.T, bed *testbed.Bed, name string, config *rest.Config) person {
	own, err := client.New(config, client.Options{Scheme: bed.Client.Scheme()})
	testbed.Must(t, err)
	kubeconfig, err := bed.WriteKubeconfig(fmt.Sprintf("%.20s", name), config)
	testbed.Must(t, err)
	return person{Client: own, name: name, binary: bed.Binary, kubeconfig: kubeconfig}
}

func newPerson(t *testing.T, bed *testbed.Bed, name, role string) person {
	config, err := bed.User(t.Context(), name, role, controlplane.Right{Verb: "list", Resource: "nodes"})
	testbed.Must(t, err)
	return personOf(t, bed, name, config)
}

func (p person) try(t *testing.T, args ...string) (string, error) {
	output, err := exec.CommandContext(t.Context(), p.binary, append(args, "--kubeconfig", p.kubeconfig)...).CombinedOutput()
	return strings.Join(strings.Fields(string(output)), " "), err
}

func (p person) run(t *testing.T, args ...string) string {
	t.Helper()
	output, err := p.try(t, args...)
	if err != nil {
		t.Fatalf("%s ran %v: %v\n%s", p.name, args, err, output)
	}
	return output
}

func (p person) patchSpec(t *testing.T, name, spec string, options ...client.PatchOption) error {
	record := &v1alpha1.NodeCleanup{ObjectMeta: metav1.ObjectMeta{Name: name}}
	return p.Patch(t.Context(), record, client.RawPatch(types.MergePatchType, []byte(`{"spec": `+spec+`}`)), options...)
}

// cast holds a user for each role.
type cast struct {
	*testbed.Bed
	prefix                  string
	viewer, approver, admin person
}

// Run needs a cluster to itself, with no operator running. prefix is the one that an overlay gave the names.
func Run(t *testing.T, bed *testbed.Bed, namespace, prefix string) {
	c := cast{
		Bed:      bed,
		prefix:   prefix,
		viewer:   newPerson(t, bed, "vera", prefix+"node-cleanup-viewer"),
		approver: newPerson(t, bed, "ada", prefix+"node-cleanup-approver"),
		admin:    newPerson(t, bed, "root", "cluster-admin"),
	}
	c.awaitPolicy(t)
	t.Run("the roles grant what they should", c.rolesGrant)
	t.Run("nobody writes under another's name", c.ownNames)
	t.Run("a ninth approval pushes the first out", c.fullLog)
	t.Run("a backup can be restored", c.backup)
	t.Run("the operator voids approvals, however they were written", c.operatorVoids)
	bed.Run(t, "--leader-elect", "--namespace="+namespace)
	t.Run("the commands work with the roles alone", c.commands)
}

func retiredBy(name, user string) *v1alpha1.NodeCleanup {
	now := metav1.NowMicro()
	return &v1alpha1.NodeCleanup{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: v1alpha1.NodeCleanupSpec{
		NodeName:   name,
		NodeUID:    types.UID(name),
		Retirement: &v1alpha1.Retirement{By: user, At: now, LastTransitionTime: now},
	}}
}

func isRefusal(err error) bool {
	return apierrors.IsForbidden(err) && strings.Contains(err.Error(), "node-cleanup-own-name")
}

// awaitPolicy waits, since an admission policy takes effect some time after its write.
func (c cast) awaitPolicy(t *testing.T) {
	testbed.Eventually(t, func() error {
		err := c.approver.Create(t.Context(), retiredBy("probe", "bob"), client.DryRunAll)
		if isRefusal(err) && strings.Contains(err.Error(), "your own name, which is ada") {
			return nil
		}
		return errors.Join(errors.New("a record retired under another's name is not refused"), err)
	})
}

func (c cast) rolesGrant(t *testing.T) {
	rulesOf := func(name string) []rbacv1.PolicyRule {
		var role rbacv1.ClusterRole
		testbed.Must(t, c.Client.Get(t.Context(), client.ObjectKey{Name: c.prefix + name}, &role))
		return role.Rules
	}
	viewer := rulesOf("node-cleanup-viewer")
	for _, rule := range viewer {
		writes := slices.ContainsFunc(rule.Verbs, func(verb string) bool { return !slices.Contains([]string{"get", "list", "watch"}, verb) })
		anyConfigMap := slices.Contains(rule.Resources, "configmaps") && len(rule.ResourceNames) == 0
		if writes || anyConfigMap || slices.Contains(rule.Resources, "secrets") || slices.Contains(rule.Resources, "*") {
			t.Errorf("the viewer has %v", rule)
		}
	}
	writes := rbacv1.PolicyRule{APIGroups: []string{v1alpha1.GroupVersion.Group}, Resources: []string{"nodecleanups"}, Verbs: []string{"create", "patch"}}
	if approver := rulesOf("node-cleanup-approver"); !equality.Semantic.DeepEqual(approver, append([]rbacv1.PolicyRule{writes}, viewer...)) {
		t.Errorf("want the approver to be the viewer with two writes, got %v", approver)
	}
}

func approval(by string) string {
	return fmt.Sprintf(`{"by": %q, "at": "2026-01-01T10:00:00Z", "holds": ["Storage"]}`, by)
}

func approvals(entries ...string) string {
	return `{"approvals": [` + strings.Join(entries, ",") + `]}`
}

// store creates a record as a restore from a backup does. Those people have approved it, and the first has retired it.
func (c cast) store(t *testing.T, name string, users ...string) {
	record := retiredBy(name, users[0])
	for _, user := range users {
		at := metav1.Date(2026, 1, 1, 10, 0, 0, 0, time.UTC)
		record.Spec.Approvals = append(record.Spec.Approvals, v1alpha1.Approval{By: user, At: at, Holds: []v1alpha1.Hold{v1alpha1.HoldStorage}})
	}
	testbed.Must(t, c.admin.Create(t.Context(), record))
	t.Cleanup(func() { _, _ = c.Kubectl(context.Background(), "", "delete", "nc", name) })
}

func (c cast) ownNames(t *testing.T) {
	c.store(t, "shared", "bob", "eve")
	bob, eve := approval("bob"), approval("eve")
	for _, writer := range []person{c.approver, c.admin} {
		own := approval(writer.name)
		for _, test := range []struct {
			what, spec string
			allowed    bool
		}{
			{"an own approval", approvals(bob, eve, own), true},
			{"holds alone, which name nobody", `{"approvedHolds": ["Storage"]}`, true},
			{"an own retirement", `{"retirement": {"by": "` + writer.name + `"}}`, true},
			{"the withdrawal of a retirement", `{"retirement": null}`, true},
			{"the same time in another zone", approvals(strings.Replace(bob, "10:00:00Z", "11:00:00+01:00", 1), eve, own), true},
			{"another's approval", approvals(bob, eve, bob), false},
			{"another's approval before an own", approvals(bob, eve, bob, own), false},
			{"a name that only starts like the own", approvals(bob, eve, approval(writer.name[:2]+"...")), false},
			{"other holds in another's approval", approvals(strings.Replace(bob, "Storage", "ControlPlane", 1), eve, own), false},
			{"another order, which makes another's approval the latest", approvals(eve, bob), false},
			{"the removal of an approval", approvals(bob), false},
			{"the removal of all approvals", `{"approvals": null}`, false},
			{"another's retirement", `{"retirement": {"by": "eve"}}`, false},
			{"another's retirement for a later outage", `{"retirement": {"lastTransitionTime": "2999-01-01T00:00:00.000000Z"}}`, false},
			{"another's retirement for another boot", `{"retirement": {"bootID": "other"}}`, false},
			{"another reason in another's retirement", `{"retirement": {"reason": "bored"}}`, false},
		} {
			err := writer.patchSpec(t, "shared", test.spec, client.DryRunAll)
			if (test.allowed && err != nil) || (!test.allowed && !isRefusal(err)) {
				t.Errorf("%s writes %s: want allowed=%t, got %v", writer.name, test.what, test.allowed, err)
			}
		}
	}
}

func (c cast) fullLog(t *testing.T) {
	users := strings.Fields("a b c d e f g h")
	c.store(t, "full", users...)
	var entries []string
	for _, user := range users {
		entries = append(entries, approval(user))
	}
	own := approval(c.approver.name)
	if err := c.approver.patchSpec(t, "full", approvals(append(slices.Clone(entries[:7]), own)...)); !isRefusal(err) {
		t.Errorf("replacing the latest approval: got %v", err)
	}
	testbed.Must(t, c.approver.patchSpec(t, "full", approvals(append(entries[1:], own)...)))
}

func (c cast) backup(t *testing.T) {
	c.store(t, "saved", "bob", "eve")
	saved, err := c.Kubectl(t.Context(), "", "get", "nc", "saved", "-o=yaml")
	testbed.Must(t, err)
	_, err = c.Kubectl(t.Context(), saved, "delete", "-f", "-")
	testbed.Must(t, err)
	// The second time, the record is there already.
	for range 2 {
		_, err = c.Kubectl(t.Context(), withoutIdentity.ReplaceAllString(saved, ""), "apply", "-f", "-")
		testbed.Must(t, err)
	}
}

// withoutIdentity matches the lines that a backup tool drops.
var withoutIdentity = regexp.MustCompile(`(?m)^  (uid|resourceVersion|creationTimestamp): .*\n`)

func (c cast) operatorVoids(t *testing.T) {
	c.store(t, "by-hand", "bob")
	odd := `{"by": "ada", "at": "2026-01-01T11:00:00.5+01:00", "holds": ["Storage"], "reason": ""}`
	testbed.Must(t, c.approver.patchSpec(t, "by-hand", `{"approvedHolds": ["Storage"], "approvals": [`+approval("bob")+`,`+odd+`]}`))
	var record v1alpha1.NodeCleanup
	testbed.Must(t, c.Client.Get(t.Context(), client.ObjectKey{Name: "by-hand"}, &record))
	record.Spec.ApprovedHolds = nil
	testbed.Must(t, personOf(t, c.Bed, "operator", c.Operator).Update(t.Context(), &record))
}

func (c cast) commands(t *testing.T) {
	pool := c.NewPool(t)
	witness := pool.Live("witness")
	approved, patched, ofLongName := pool.Dead("approved"), pool.Dead("patched"), pool.Dead("long")
	pool.Apply(func(spec *v1alpha1.NodeCleanupPolicySpec) {
		spec.Mode = v1alpha1.ModeManual
		spec.Sources = []v1alpha1.Source{{Lease: &v1alpha1.LeaseSource{SilentFor: "1s"}}}
	})
	for _, member := range []*testbed.Member{approved, patched, ofLongName} {
		member.AwaitHeld(v1alpha1.HoldAwaitingApproval)
	}

	testbed.Contains(t, c.viewer.run(t, "explain", approved.Name), "AwaitingApproval")
	if output := c.viewer.run(t, "explain", witness.Name); strings.Contains(output, "You may not") {
		t.Errorf("the viewer lacks a right: %s", output)
	}
	if output := c.viewer.run(t, "status"); !strings.Contains(output, "to review kubectl node-cleanup approve "+approved.Name) || strings.Contains(output, "Could not be read") {
		t.Errorf("the viewer's status is %s", output)
	}
	for _, command := range []string{"approve", "retire"} {
		output, _ := c.viewer.try(t, command, approved.Name, "--yes")
		testbed.Contains(t, output, `User "vera" cannot patch`)
	}

	c.approver.run(t, "approve", approved.Name, "--reason=scrapped")
	testbed.Must(t, c.approver.patchSpec(t, patched.RecordName(), `{"approvedHolds": ["AwaitingApproval"]}`))
	newPerson(t, c.Bed, strings.Repeat("é", 200), c.prefix+"node-cleanup-approver").run(t, "approve", ofLongName.Name)
	for _, member := range []*testbed.Member{approved, patched, ofLongName} {
		member.AwaitDeleted()
	}
	testbed.Contains(t, c.viewer.run(t, "explain", approved.Name), "ada", "scrapped")

	// This Node has no record yet, so the command creates one.
	unhurried := c.NewPool(t)
	retired := unhurried.Draft("retired").AbandonAt(time.Now())
	unhurried.Apply(func(spec *v1alpha1.NodeCleanupPolicySpec) {
		spec.NotReadyFor = "1h"
		spec.Sources = []v1alpha1.Source{{Lease: &v1alpha1.LeaseSource{SilentFor: "8760h"}}}
	})
	c.approver.run(t, "retire", retired.Name, "--yes")
	testbed.Contains(t, retired.AwaitDeleted().Message, "ada")
}
