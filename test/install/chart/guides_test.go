//go:build helm

package chart

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"nodecleanup.dev/node-cleanup/test/controlplane"
	"nodecleanup.dev/node-cleanup/test/doubles"
	"nodecleanup.dev/node-cleanup/test/doubles/awsdouble"
	"nodecleanup.dev/node-cleanup/test/doubles/hclouddouble"
	"nodecleanup.dev/node-cleanup/test/doubles/proxmoxdouble"
	"nodecleanup.dev/node-cleanup/test/install/manifests"
	"nodecleanup.dev/node-cleanup/test/kubeletsim"
	"nodecleanup.dev/node-cleanup/test/testbed"
)

var (
	codeBlock = regexp.MustCompile("(?s)```(\\w+)\n(.*?)```")
	namedFile = regexp.MustCompile(`^# (\S+\.yaml)\n`)
)

// Each guide's files are written and its commands run, in order. The test plays the pods, the kubelets and the provider.
func TestTheGuidesLeadFromNothingToAutomatic(t *testing.T) {
	t.Parallel()
	hcloud := func(f *doubles.Fleet) doubles.Double { return hclouddouble.Start(f) }
	proxmox := func(f *doubles.Fleet) doubles.Double { return proxmoxdouble.Start(f) }
	aws := func(f *doubles.Fleet) doubles.Double { return awsdouble.Start(f) }
	for _, test := range []struct {
		page, skip string
		start      func(*doubles.Fleet) doubles.Double
		// id is followed by the machine's address or name. Without it, the Node has its provider's own.
		id string
	}{
		{"talos.md", "On Proxmox", hcloud, "talos://hcloud/"},
		{"talos.md", "On Hetzner Cloud", proxmox, "talos://nocloud/"},
		{"k3s.md", "", proxmox, "k3s://"},
		{"managed.md", "", aws, ""},
	} {
		t.Run(test.page+" "+test.id, func(t *testing.T) {
			t.Parallel()
			cluster, err := controlplane.Start(t.Context(), controlplane.Options{})
			testbed.Must(t, err)
			t.Cleanup(func() { testbed.Must(t, cluster.Stop()) })
			r, fleet, dir := release{cluster, t, "node-cleanup", controlplane.Namespace}, &doubles.Fleet{}, t.TempDir()
			cloud := test.start(fleet)
			t.Cleanup(cloud.Close)
			var kubelets []*kubeletsim.Kubelet
			for i := range 4 {
				machine := doubles.NewMachine(100 + i)
				machine.Name = fmt.Sprint("worker-", i)
				id := map[string]string{"": cloud.ProviderID(machine), "k3s://": "k3s://" + machine.Name}[test.id]
				fleet.Put(machine)
				kubelets = append(kubelets, kubeletsim.New(r.Clientset, kubeletsim.NewNode(machine.Name, cmp.Or(id, test.id+machine.IP), machine)))
				testbed.Must(t, kubelets[i].Start(t.Context()))
				t.Cleanup(kubelets[i].Silence)
			}
			testbed.Must(t, os.Symlink(filepath.Join(r.Root, "charts"), filepath.Join(dir, "charts")))
			testbed.Must(t, os.Mkdir(filepath.Join(dir, "credential"), 0o700))
			for key, value := range cloud.Secret() {
				testbed.Must(t, os.WriteFile(filepath.Join(dir, "credential", key), value, 0o600))
			}

			page := manifests.Read(t, filepath.Join(r.Root, "docs", "guides", test.page))
			page = regexp.MustCompile(`(?s)\n### `+test.skip+`\n.*?\n##`).ReplaceAllString(page, "\n##")
			for _, block := range codeBlock.FindAllStringSubmatch(page, -1) {
				if name := namedFile.FindStringSubmatch(block[2]); name != nil {
					testbed.Must(t, os.WriteFile(filepath.Join(dir, name[1]), []byte(block[2]), 0o600))
					continue
				}
				for line := range strings.Lines(block[2]) {
					if r.shell(dir, line); strings.HasPrefix(line, "helm install") {
						r.bed().Run(t, "--leader-elect")
					}
				}
			}

			r.kubectl("wait", "ncp", "--all", "--for=jsonpath={.status.identified}=4", "--timeout=1m")
			kubelets[3].Silence()
			fleet.Remove(103)
			r.kubectl("wait", "node/worker-3", "--for=condition=Ready=Unknown", "--timeout=1m")
			testbed.Contains(t, r.shell(dir, "kubectl node-cleanup plan"), "(Automatic, from the cluster)", "Gone (Absent)", "If nothing changes: 1 deleted")
		})
	}
}
