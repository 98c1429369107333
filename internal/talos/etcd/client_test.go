package etcd

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/source/connect"
	"nodecleanup.dev/node-cleanup/test/controlplane"
	"nodecleanup.dev/node-cleanup/test/doubles/talosdouble"
	"nodecleanup.dev/node-cleanup/test/loopback"
)

var etcdBinary string

func TestMain(m *testing.M) {
	// The first build may download modules, so it comes before the isolation.
	dir, err := controlplane.Binaries(context.Background(), io.Discard)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	etcdBinary = filepath.Join(dir, "etcd")
	loopback.Isolate()
	os.Exit(m.Run())
}

// rig is the control planes cp-1 to cp-3, of which cp-1's Node is silent.
type rig struct {
	*talosdouble.Double
	t       *testing.T
	etcd    *talosdouble.Etcd
	node    *nodes.Node
	id      string
	cluster []*nodes.Node
	client  *Client
}

func newDouble(t *testing.T) *rig {
	t.Helper()
	double, err := talosdouble.Start()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(double.Close)
	r := &rig{Double: double, t: t}
	for i := byte(1); i <= 3; i++ {
		machine := r.Add(talosdouble.Member{Name: fmt.Sprint("cp-", i), Address: at(i)[0], ControlPlane: true})
		r.cluster = append(r.cluster, machine.Node(time.Time{}))
	}
	r.node = r.cluster[0]
	r.node.Health = nodes.Silent
	r.use(r.Talosconfig(talosdouble.Admin))
	return r
}

func newRig(t *testing.T) *rig {
	t.Helper()
	t.Parallel()
	r := newDouble(t)
	var err error
	if r.etcd, err = r.StartEtcd(t.Context(), etcdBinary); err != nil {
		t.Fatal(err)
	}
	r.id = r.members()["cp-1"]
	return r
}

func (r *rig) env(talosconfig []byte) *connect.Env {
	return &connect.Env{Dial: r.Dial, Secret: &connect.Secret{Name: "talos-admin", Data: map[string][]byte{"config": talosconfig}}}
}

func (r *rig) use(talosconfig []byte) {
	r.t.Helper()
	var err error
	if r.client, err = New(r.env(talosconfig)); err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) members() map[string]string {
	r.t.Helper()
	members, err := r.etcd.Members(r.t.Context())
	if err != nil {
		r.t.Fatal(err)
	}
	return members
}

func (r *rig) destroy(name string) {
	r.etcd.Kill(name)
	r.Remove(name)
	r.members()
}

func (r *rig) remove(ctx context.Context, id string) error {
	return r.client.Remove(ctx, r.node, r.cluster, id)
}

func (r *rig) expect(want Member) {
	r.t.Helper()
	if got, err := r.client.Inspect(r.t.Context(), r.node, r.cluster); err != nil || got != want {
		r.t.Fatalf("got %+v, %v; want %+v", got, err, want)
	}
}

func (r *rig) expectBlocked(because string) {
	r.t.Helper()
	got, err := r.client.Inspect(r.t.Context(), r.node, r.cluster)
	if err != nil || got.ID != r.id || !strings.Contains(got.Blocked, because) {
		r.t.Fatalf("got %+v, %v; want it blocked by %q", got, err, because)
	}
	if err := r.remove(r.t.Context(), r.id); err == nil || err.Error() != got.Blocked {
		r.t.Fatalf("Remove says %v", err)
	}
}

func (r *rig) expectRemoved() {
	r.t.Helper()
	if err := r.remove(r.t.Context(), r.id); err != nil {
		r.t.Fatal(err)
	}
	if members := r.members(); len(members) != 2 || members["cp-1"] != "" || r.etcd.Removals() != 1 {
		r.t.Fatalf("%v after %d removals", members, r.etcd.Removals())
	}
}

func expectError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Fatalf("got %v, want %q", err, want)
	}
}

func TestADestroyedControlPlanesMemberIsRemovedOnce(t *testing.T) {
	for name, talosconfig := range map[string]func(*rig) []byte{
		"through an endpoint": func(r *rig) []byte { return r.Talosconfig(talosdouble.Admin) },
		"in the cluster":      func(r *rig) []byte { return r.InClusterTalosconfig(talosdouble.Admin) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.use(talosconfig(r))
			r.destroy("cp-1")
			r.expect(Member{ID: r.id})
			expectError(t, r.remove(t.Context(), r.members()["cp-2"]), "no longer the one")
			expectError(t, r.remove(t.Context(), "abc"), "no longer the one")
			expectError(t, r.remove(t.Context(), ""), "not the ID")
			r.expectRemoved()
			r.expect(Member{})
			r.expectRemoved()
			expectError(t, r.remove(t.Context(), r.members()["cp-2"]), "no longer the one")
		})
	}
}

func TestAnySignOfLifeBlocks(t *testing.T) {
	r := newRig(t)
	const answers = "A machine answers at 127.0.1.1"
	r.expectBlocked(answers)

	t.Log("its etcd is down")
	r.etcd.Kill("cp-1")
	r.members()
	r.expectBlocked(answers)

	t.Log("it is booting")
	r.SetFault("cp-1", talosdouble.Refusing)
	r.expectBlocked(answers)

	t.Log("it hangs")
	r.SetFault("cp-1", talosdouble.Hanging)
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second)
	defer cancel()
	expectError(t, r.remove(ctx, r.id), "cannot tell whether")

	t.Log("it came back as a worker, at another of the Node's addresses")
	r.Remove("cp-1")
	r.node.Addresses = at(1, 8)
	r.Add(talosdouble.Member{Name: "w-1", Address: at(8)[0]})
	r.expectBlocked("A machine answers at 127.0.1.8")

	r.Remove("w-1")
	r.expectRemoved()
}

func TestTheRestMustBeAQuorum(t *testing.T) {
	r := newRig(t)
	// Its etcd runs on, so etcd has a quorum that the removal would end.
	r.SetFault("cp-1", talosdouble.Unreachable)
	r.etcd.Kill("cp-2")
	r.members()
	r.expectBlocked("needs 2 healthy voting members")
	if len(r.members()) != 3 {
		t.Error("a member was removed")
	}
}

func TestAMemberThatHasLeftIsDone(t *testing.T) {
	r := newRig(t)
	for _, name := range []string{"cp-1", "cp-2"} {
		if err := r.etcd.Leave(t.Context(), name); err != nil {
			t.Fatal(err)
		}
	}
	r.SetFault("cp-1", talosdouble.Hanging)
	r.expect(Member{})
	if err := r.remove(t.Context(), r.id); err != nil || r.etcd.Removals() != 0 {
		t.Errorf("%v after %d removals", err, r.etcd.Removals())
	}
}

func TestAnInterruptedRemovalIsFinishedLater(t *testing.T) {
	r := newRig(t)
	r.destroy("cp-1")
	for removals := range 2 {
		ctx, cancel := context.WithCancel(t.Context())
		var hooks [2]talosdouble.Hook
		hooks[removals] = func(call context.Context) { cancel(); <-call.Done() }
		r.etcd.OnRemoval(hooks[0], hooks[1])
		expectError(t, r.remove(ctx, r.id), "removing the etcd member")
		cancel()
		if r.etcd.Removals() != removals {
			t.Fatalf("%d removals, want %d", r.etcd.Removals(), removals)
		}
	}
	r.expectRemoved()
}

func TestLosingTheRaceToAnotherRemoverIsNoError(t *testing.T) {
	r := newRig(t)
	r.destroy("cp-1")
	r.etcd.OnRemoval(func(ctx context.Context) {
		if err := r.etcd.Leave(ctx, "cp-1"); err != nil {
			t.Error(err)
		}
	}, nil)
	if err := r.remove(t.Context(), r.id); err != nil || r.etcd.Removals() != 0 {
		t.Errorf("%v after %d removals", err, r.etcd.Removals())
	}
}

func TestOurOwnFailureToConnectIsNotTheMembersSilence(t *testing.T) {
	r := newDouble(t)
	// The only endpoint is the member itself, so our failure reads just like a control plane's report.
	env := r.env(r.TalosconfigFor(talosdouble.Admin, time.Now().Add(time.Hour), "127.0.1.1"))
	var open net.Conn
	env.Dial = func(ctx context.Context, network, address string) (conn net.Conn, err error) {
		if address != "127.0.1.1:50000" {
			return nil, net.ErrClosed
		}
		if conn, err = r.Dial(ctx, network, address); err == nil {
			open = conn
		}
		return conn, err
	}
	client, err := New(env)
	if err != nil {
		t.Fatal(err)
	}
	machine, err := client.config.Reach(t.Context(), r.cluster[1])
	if err != nil {
		t.Fatal(err)
	}
	defer machine.Close()
	r.SetFault("cp-1", talosdouble.Unreachable)
	_ = open.Close()

	// The first call may still meet the closed connection.
	ask(t.Context(), machine, at(1)[0])
	p := ask(t.Context(), machine, at(1)[0])
	expectError(t, p.err, "dial tcp 127.0.1.1:50000: connect: no route to host")
	if p.read() != unclear {
		t.Errorf("read as %d", p.read())
	}
}

func TestNoListIsAnErrorAndNotADeparture(t *testing.T) {
	r := newDouble(t)
	_, err := r.client.Inspect(t.Context(), r.node, r.cluster)
	expectError(t, err, "no control plane lists the etcd members; asking cp-2")
	expectError(t, r.remove(t.Context(), "abc"), "no control plane lists")
	_, err = r.client.Inspect(t.Context(), r.node, r.cluster[:1])
	expectError(t, err, "no other Talos control plane is Ready")
}

func TestTheSecretMustHoldAnAdminTalosconfig(t *testing.T) {
	r := newDouble(t)
	for want, talosconfig := range map[string][]byte{
		`the Secret "talos-admin" needs the key config`:                           nil,
		`config of the Secret "talos-admin": it is not a talosconfig`:             []byte("token"),
		`config of the Secret "talos-admin": its certificate lacks the role os:a`: r.Talosconfig(talosdouble.Reader),
	} {
		_, err := New(r.env(talosconfig))
		expectError(t, err, want)
	}
	if r.Calls() != 0 {
		t.Errorf("New made %d calls", r.Calls())
	}
}
