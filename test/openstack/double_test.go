//go:build openstack

package openstack

import (
	"crypto/tls"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2"

	"nodecleanup.dev/node-cleanup/test/doubles"
	"nodecleanup.dev/node-cleanup/test/doubles/openstackdouble"
	"nodecleanup.dev/node-cleanup/test/loopback"
)

// readFields are those of a server that the source reads.
var readFields = []string{"id", "name", "status", "tenant_id", "created", "accessIPv4", "accessIPv6", "addresses", "OS-EXT-SRV-ATTR:hostname", "OS-EXT-STS:task_state"}

// outline gives a reply's status and keys, and of each server its status, the types of those fields and whether it has an address.
func outline(status int, reply object) string {
	servers, _ := reply["servers"].([]any)
	if server, ok := reply["server"]; ok {
		servers = append(servers, server)
	}
	var lines []string
	for _, server := range servers {
		server := server.(object)
		line := fmt.Sprint(server["status"], " ", strings.Contains(fmt.Sprint(server["addresses"]), "addr:"))
		for _, field := range readFields {
			if value, has := server[field]; has {
				line += fmt.Sprintf(" %s:%T", field, value)
			}
		}
		lines = append(lines, line)
	}
	slices.Sort(lines)
	return fmt.Sprintln(status, slices.Sorted(maps.Keys(reply))) + strings.Join(lines, "\n")
}

// This is the first test, so the project holds only its servers.
func TestTheDoubleAnswersAsNovaDoes(t *testing.T) {
	admin, nova, fleet := signIn(t, "admin", "cluster"), signIn(t, "cluster-reader", "cluster"), &doubles.Fleet{}
	double := openstackdouble.Start(fleet)
	defer double.Close()
	imitation := account{&gophercloud.ServiceClient{Type: "compute", Endpoint: strings.TrimSuffix(double.AuthURL(), "identity") + openstackdouble.Region + "/v2.1/"}, t}
	imitation.ProviderClient = &gophercloud.ProviderClient{TokenID: double.Credentials()[1]}
	imitation.HTTPClient.Transport = &http.Transport{DialContext: loopback.Dial, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}

	quirks := openstackdouble.Quirks{PageSize: 25, NewestMinor: 93, Status: map[int]string{}}
	paths := []string{"servers/detail", "servers/detail?changes-since=2020-01-01T00:00:00Z", "servers/" + doubles.NewMachine(9).UUID, "servers/detail?marker=" + doubles.NewMachine(9).UUID}
	for i, step := range [][3]string{
		{"cell1"}, {"cell2"}, {"cell1", "os-stop", "SHUTOFF"}, {"cell1", "pause", "PAUSED"}, {"cell1", "shelve", "SHELVED_OFFLOADED"},
		{"cell1", "softDelete", "SOFT_DELETED"}, {"cell2", "softDelete", "SOFT_DELETED"}, {"cell1", "forceDelete", "gone"}, {"cell2", "forceDelete", "gone"},
	} {
		server := admin.boot(fmt.Sprint("compared-", i), step[0])
		if server.Number, server.Created = i, time.Now(); step[1] != "" {
			admin.act(server.UUID, step[1], step[2])
		}
		if step[2] == "gone" {
			server.State = doubles.Terminated
		} else {
			quirks.Status[i] = step[2]
			defer admin.act(server.UUID, "forceDelete", "gone")
		}
		fleet.Put(server)
		paths = append(paths, "servers/"+server.UUID)
	}
	compare := func() {
		double.SetQuirks(quirks)
		for _, version := range []string{"", "2.69", "2.90", "2.999"} {
			nova.Microversion, imitation.Microversion = version, version
			for _, path := range paths {
				if got, want := outline(imitation.ask(http.MethodGet, path, nil)), outline(nova.ask(http.MethodGet, path, nil)); got != want {
					t.Errorf("%s at %q, with %q down: the double says\n%s\nand Nova\n%s", path, version, quirks.DownCell, got, want)
				}
			}
		}
	}
	compare()
	defer cutOffCell2(t)()
	quirks.DownCell = "cell2"
	compare()
}
