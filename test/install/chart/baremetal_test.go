//go:build helm

package chart

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"nodecleanup.dev/node-cleanup/test/controlplane"
	"nodecleanup.dev/node-cleanup/test/doubles"
	"nodecleanup.dev/node-cleanup/test/doubles/redfishdouble"
	"nodecleanup.dev/node-cleanup/test/install/manifests"
	"nodecleanup.dev/node-cleanup/test/kubeletsim"
	"nodecleanup.dev/node-cleanup/test/testbed"
)

var exampleBMC = regexp.MustCompile(`url: \S+\n    fingerprint: \S+`)

// rack is the guide's servers, numbered from 1.
type rack struct {
	release
	fleet    *doubles.Fleet
	site     *redfishdouble.Double
	kubelets map[int]*kubeletsim.Kubelet
}

func (r rack) switchOn(number int) {
	machine := doubles.NewMachine(number)
	node := kubeletsim.NewNode(fmt.Sprint("worker-", number), "", machine)
	r.fleet.Put(machine)
	r.kubelets[number] = kubeletsim.New(r.Clientset, node)
	testbed.Must(r.t, r.kubelets[number].Start(r.t.Context()))
	r.t.Cleanup(r.kubelets[number].Silence)
}

func (r rack) switchOff(number int) {
	r.kubelets[number].Silence()
	r.fleet.SetState(number, doubles.Off)
}

// withOwnBMCs puts the double's addresses, fingerprints and password in place of the example's.
func (r rack) withOwnBMCs(page string) string {
	replaced := 0
	page = exampleBMC.ReplaceAllStringFunc(page, func(string) string {
		replaced++
		bmc := r.site.Of(replaced)
		return fmt.Sprintf("url: %s\n    fingerprint: %s", bmc.URL(), bmc.Fingerprint())
	})
	if replaced != len(r.kubelets) || replaced != strings.Count(page, "\n  - ") {
		r.t.Fatalf("replaced %d of the guide's BMCs, and no other may be called", replaced)
	}
	return strings.Replace(page, "password: example", "password: "+r.site.Password(), 1)
}

// follow writes a section's files and runs its commands. It returns what those printed, on one line.
func (r rack) follow(dir, section string) string {
	var printed []string
	for _, block := range codeBlock.FindAllStringSubmatch(section, -1) {
		if name := namedFile.FindStringSubmatch(block[2]); name != nil {
			testbed.Must(r.t, os.WriteFile(filepath.Join(dir, name[1]), []byte(block[2]), 0o600))
			continue
		}
		for line := range strings.Lines(block[2]) {
			printed = append(printed, strings.Fields(r.shell(dir, line))...)
			if strings.HasPrefix(line, "helm install") {
				r.bed().Run(r.t, "--leader-elect")
			}
		}
	}
	return strings.Join(printed, " ")
}

// The test plays the operator's pod, the kubelets, the BMCs, and the hand on the power switch.
func TestTheBareMetalGuideLeadsFromNothingToAFailover(t *testing.T) {
	t.Parallel()
	cluster, err := controlplane.Start(t.Context(), controlplane.Options{})
	testbed.Must(t, err)
	t.Cleanup(func() { testbed.Must(t, cluster.Stop()) })
	fleet := &doubles.Fleet{}
	r := rack{release{cluster, t, "node-cleanup", controlplane.Namespace}, fleet, redfishdouble.Start(fleet), map[int]*kubeletsim.Kubelet{}}
	t.Cleanup(r.site.Close)
	for number := 1; number <= 3; number++ {
		r.switchOn(number)
	}
	dir := t.TempDir()
	testbed.Must(t, os.Symlink(filepath.Join(r.Root, "charts"), filepath.Join(dir, "charts")))
	page := r.withOwnBMCs(manifests.Read(t, filepath.Join(r.Root, "docs", "guides", "bare-metal.md")))
	setUp, rest, _ := strings.Cut(page, "\n## 4. Switch a server off\n")
	whileOff, whileOn, _ := strings.Cut(rest, "\n## 5. Switch it on again\n")
	uid := r.kubectl("get", "node/worker-3", "-o=jsonpath={.metadata.uid}")
	taints := func() string { return r.kubectl("get", "node/worker-3", "-o=jsonpath={.spec.taints[*].key}") }

	testbed.Contains(t, r.follow(dir, setUp), "redfish finds 3 of 3 Ready Nodes", r.site.Of(3).Address()+" says On")

	r.switchOff(3)
	testbed.Contains(t, r.follow(dir, whileOff), "FailedOver", r.site.Of(3).Address()+" says Off")
	testbed.Contains(t, taints(), "node.kubernetes.io/out-of-service")

	r.switchOn(3)
	testbed.Contains(t, r.follow(dir, whileOn), "node/worker-3 condition met")
	testbed.Eventually(t, func() error {
		if left := taints(); left != "" {
			return fmt.Errorf("the Node still has the taints %s", left)
		}
		return nil
	})
	r.expect(uid, "get", "node/worker-3", "-o=jsonpath={.metadata.uid}")
}
