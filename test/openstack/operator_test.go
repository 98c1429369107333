//go:build openstack

package openstack

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/tokens"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/test/testbed"
)

const native = "openstack:///*"

// lab is a pool of Nodes on real servers, with a Ready one in the first cell and the operator running.
type lab struct {
	*testbed.Pool
	admin   account
	witness *testbed.Member
	t       *testing.T
}

func newLab(t *testing.T, providerID string, matchBy ...v1alpha1.MatchKey) lab {
	l := lab{Pool: bed.NewPool(t), admin: signIn(t, "admin", "cluster"), t: t}
	bed.Run(t)
	l.useProject("cluster")
	l.witness = l.join("witness", "cell1", providerID)
	l.Apply(func(s *v1alpha1.NodeCleanupPolicySpec) {
		s.GraceWindow, s.Sources = "8s", []v1alpha1.Source{{OpenStack: &v1alpha1.OpenStackSource{Credential: testbed.Credential(l.Name)}, MatchBy: matchBy}}
	})
	return l
}

// useProject gives the source an application credential with the reader role, as the manual does.
func (l lab) useProject(project string) {
	reader := signIn(l.t, project+"-reader", project)
	user, err := reader.GetAuthResult().(tokens.CreateResult).ExtractUser()
	testbed.Must(l.t, err)
	credential := reader.do(http.MethodPost, keystone+"users/"+user.ID+"/application_credentials", object{
		"application_credential": object{"name": rand.Text(), "roles": []object{{"name": "reader"}}},
	})["application_credential"].(object)
	l.SetSecret(l.Name, map[string][]byte{"cloud.conf": fmt.Appendf(nil,
		"[Global]\nauth-url=%s\nregion=RegionOne\napplication-credential-id=%s\napplication-credential-secret=%q\n", keystone, credential["id"], credential["secret"])})
}

func (l lab) join(name, cell, providerID string) *testbed.Member {
	return l.Live(name, on(l.admin.boot(l.Name+"-"+name, cell), providerID))
}

func (l lab) kill(m *testbed.Member, action, outcome string) {
	m.Kubelet.Silence()
	l.admin.act(m.Machine.UUID, action, outcome)
}

func (l lab) expectAbsent(m *testbed.Member) {
	l.t.Helper()
	if status := m.AwaitDeleted(); status.Evidence != v1alpha1.EvidenceAbsent {
		l.t.Errorf("deleted with %+v", status.Sources)
	}
}

func (l lab) expectKept(m *testbed.Member, reason v1alpha1.Reason, because string) {
	l.t.Helper()
	m.Await(fmt.Sprint(reason, ": ", because), func(s v1alpha1.NodeCleanupStatus) bool {
		return s.Reason == reason && strings.Contains(s.Message, because)
	})
	m.ExpectKept()
}

func TestOnlyADeletedServerLosesItsNode(t *testing.T) {
	l := newLab(t, native)
	kept := map[string]*testbed.Member{}
	for status, action := range map[string]string{"SOFT_DELETED": "softDelete", "SHUTOFF": "os-stop", "SHELVED_OFFLOADED": "shelve"} {
		kept[status] = l.join(strings.ToLower(action), "cell1", native)
		l.kill(kept[status], action, status)
	}
	deleted, cutOff := l.join("deleted", "cell2", native), l.join("cut-off", "cell2", native)
	cutOff.Kubelet.Silence()
	l.kill(deleted, "forceDelete", "gone")
	l.expectAbsent(deleted)
	l.expectKept(cutOff, v1alpha1.ReasonMachineRunning, "ACTIVE")
	for status, m := range kept {
		l.expectKept(m, v1alpha1.ReasonMachineStopped, status)
	}
	l.admin.act(kept["SOFT_DELETED"].Machine.UUID, "forceDelete", "gone")
	l.expectAbsent(kept["SOFT_DELETED"])
}

func TestAServerReplacedUnderItsNameDoesNotKeepTheNode(t *testing.T) {
	l := newLab(t, "", v1alpha1.MatchByName)
	replaced := l.join("replaced", "cell1", "")
	replaced.AwaitIdentified(2)
	l.admin.act(replaced.Machine.UUID, "forceDelete", "gone")
	replaced.Kubelet.Silence()
	l.admin.boot(replaced.Name, "cell1")
	l.expectAbsent(replaced)
}

func TestAnotherProjectsCredentialDeletesNothing(t *testing.T) {
	l := newLab(t, native)
	cutOff := l.join("cut-off", "cell1", native)
	cutOff.AwaitIdentified(2)
	l.useProject("other")
	cutOff.Kubelet.Silence()
	cutOff.AwaitHeld(v1alpha1.HoldSourceBlind, v1alpha1.HoldUnwitnessed)
	cutOff.ExpectKept()
	l.useProject("cluster")
	l.expectKept(cutOff, v1alpha1.ReasonMachineRunning, "ACTIVE")
}

func TestACellThatIsDownKeepsItsNodes(t *testing.T) {
	l := newLab(t, native, v1alpha1.MatchByName)
	byID := l.Dead("by-id", on(l.admin.boot("by-id", "cell2"), native))
	byName := l.Draft("by-name", on(l.admin.boot(l.Name+"-by-name", "cell2"), ""))
	mend := cutOffCell2(t)
	byName.AbandonAt(time.Now().Add(-time.Hour))
	l.expectKept(byID, v1alpha1.ReasonSourceUnknown, "cell that holds the server is down")
	l.expectKept(byName, v1alpha1.ReasonSourceUnknown, "cell is down")
	mend()
	l.expectKept(byName, v1alpha1.ReasonMachineRunning, "ACTIVE")
}

// The cloud's pages hold 25 servers. The tests before this one need the project's to fit on one.
func TestAListOfSeveralPages(t *testing.T) {
	l := newLab(t, "", v1alpha1.MatchBySystemUUID)
	deleted := l.join("deleted", "cell1", "")
	oldest := l.Dead("oldest", on(l.admin.boot("oldest", "cell2"), ""))
	for i := range 25 {
		l.join(fmt.Sprint(i), fmt.Sprint("cell", 1+i%2), native)
	}
	if l.admin.do(http.MethodGet, "servers/detail", nil)["servers_links"] == nil {
		t.Fatal("the servers fit on one page")
	}
	deleted.AwaitIdentified(27)
	l.kill(deleted, "forceDelete", "gone")
	l.expectAbsent(deleted)
	l.expectKept(oldest, v1alpha1.ReasonMachineRunning, "ACTIVE")

	l.EditPolicy(func(p *v1alpha1.NodeCleanupPolicy) {
		p.Spec.Sources[0].MatchBy = []v1alpha1.MatchKey{v1alpha1.MatchByName}
	})
	l.expectKept(l.Dead("unknown", testbed.ProviderID("")), v1alpha1.ReasonSourceUnknown, "more than one page")
}

// This is last, as Neutron does not come back.
func TestNeutronIsNamedWhenItIsDown(t *testing.T) {
	l := newLab(t, native)
	inCloud(t, "kill $(cat /run/neutron.pid)")
	l.witness.Kubelet.Silence()
	l.expectKept(l.witness, v1alpha1.ReasonSourceUnknown, "Neutron")
}
