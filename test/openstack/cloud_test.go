//go:build openstack

// Package openstack runs the operator against the real Keystone and Nova that hack/openstack/sandbox.sh starts.
package openstack

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/gophercloud/gophercloud/v2"
	sdk "github.com/gophercloud/gophercloud/v2/openstack"
	corev1 "k8s.io/api/core/v1"

	"nodecleanup.dev/node-cleanup/test/controlplane"
	"nodecleanup.dev/node-cleanup/test/doubles"
	"nodecleanup.dev/node-cleanup/test/testbed"
)

const keystone = "http://127.0.0.1:5000/v3/"

var (
	bed  *testbed.Bed
	root = os.Getenv("OPENSTACK_ROOT")
)

func TestMain(m *testing.M) {
	if root == "" {
		fmt.Fprintln(os.Stderr, "these tests run only in their sandbox: make test-openstack")
		os.Exit(1)
	}
	testbed.Main(controlplane.Options{}, func(b *testbed.Bed) (int, error) {
		bed = b
		return m.Run(), nil
	})
}

type object = map[string]any

// account is a user's view of Nova, in one project.
type account struct {
	*gophercloud.ServiceClient
	t *testing.T
}

func signIn(t *testing.T, user, project string) account {
	t.Helper()
	provider, err := sdk.AuthenticatedClient(t.Context(), gophercloud.AuthOptions{
		IdentityEndpoint: keystone, Username: user, Password: "secret", DomainID: "default", TenantName: project,
	})
	testbed.Must(t, err)
	return account{&gophercloud.ServiceClient{ProviderClient: provider, Endpoint: "http://127.0.0.1:8774/v2.1/", Type: "compute", Microversion: "2.90"}, t}
}

// ask returns the status and the body of any reply.
func (a account) ask(method, url string, body any) (status int, reply object) {
	a.t.Helper()
	if !strings.HasPrefix(url, "http") {
		url = a.Endpoint + url
	}
	response, err := a.Request(a.t.Context(), method, url, &gophercloud.RequestOpts{JSONBody: body, KeepResponseBody: true, OkCodes: []int{200, 201, 202, 204, 400, 401, 403, 404, 406, 500}})
	testbed.Must(a.t, err)
	defer func() { _ = response.Body.Close() }()
	_ = json.NewDecoder(response.Body).Decode(&reply) // An action has none.
	return response.StatusCode, reply
}

func (a account) do(method, url string, body any) object {
	a.t.Helper()
	status, reply := a.ask(method, url, body)
	if status >= http.StatusBadRequest {
		a.t.Fatalf("%s %s: %d %v", method, url, status, reply)
	}
	return reply
}

// await waits until the server has that status, and no task. Nova's 404 is "gone".
func (a account) await(id, want string) (server object) {
	a.t.Helper()
	testbed.Eventually(a.t, func() error {
		status, reply := a.ask(http.MethodGet, "servers/"+id, nil)
		if server, _ = reply["server"].(object); server["status"] == want && server["OS-EXT-STS:task_state"] == nil || status == http.StatusNotFound && want == "gone" {
			return nil
		}
		if fault, failed := server["fault"].(object); failed {
			a.t.Fatal(fault["message"])
		}
		return fmt.Errorf("HTTP %d, the status %v and the task %v", status, server["status"], server["OS-EXT-STS:task_state"])
	})
	return server
}

func (a account) act(id, action, outcome string) {
	a.t.Helper()
	if action == "softDelete" {
		a.do(http.MethodDelete, "servers/"+id, nil)
	} else {
		a.do(http.MethodPost, "servers/"+id+"/action", object{action: nil})
	}
	a.await(id, outcome)
}

// boot returns a running server.
func (a account) boot(name, cell string) doubles.Machine {
	a.t.Helper()
	first := func(url, key string) any { return a.do(http.MethodGet, url, nil)[key].([]any)[0].(object)["id"] }
	id := a.do(http.MethodPost, "servers", object{"server": object{
		"name": name, "flavorRef": "tiny", "imageRef": first("http://127.0.0.1:9292/v2/images?name=disk", "images"), "availability_zone": "nova:host-of-" + cell,
		"networks": []object{{"uuid": first("http://127.0.0.1:9696/v2.0/networks", "networks")}},
	}})["server"].(object)["id"].(string)
	address := a.await(id, "ACTIVE")["addresses"].(object)["private"].([]any)[0].(object)["addr"].(string)
	return doubles.Machine{Name: name, UUID: id, IP: address, Place: cell}
}

// on is an Edit that puts a Node on a server. In its providerID, * stands for the server's id.
func on(server doubles.Machine, providerID string) testbed.Edit {
	return func(node *corev1.Node, machine *doubles.Machine) {
		node.Spec.ProviderID, node.Status.NodeInfo.SystemUUID, machine.UUID = strings.ReplaceAll(providerID, "*", server.UUID), server.UUID, server.UUID
		node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: server.IP}}
	}
}

// inCloud runs a shell command in the installation.
func inCloud(t *testing.T, command string) {
	t.Helper()
	if output, err := exec.CommandContext(context.Background(), "chroot", root, "sh", "-c", command).CombinedOutput(); err != nil {
		t.Fatalf("%s: %v: %s", command, err, output)
	}
}

// cutOffCell2 takes that cell's database out of Nova's reach, and returns how to bring it back.
func cutOffCell2(t *testing.T) (mend func()) {
	inCloud(t, `rm /run/cell2.sock && mariadb -e "kill user cell2"`)
	mend = func() { inCloud(t, "ln -sf mysqld/mysqld.sock /run/cell2.sock") }
	t.Cleanup(mend)
	return mend
}
