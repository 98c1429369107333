//go:build kubelet

package kubelet

import (
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"testing"

	"nodecleanup.dev/node-cleanup/test/testbed"
)

const (
	// hostNetworkVariable carries the host's network namespace into the sandbox.
	hostNetworkVariable = "NODE_CLEANUP_HOST_NETWORK"
	networkNamespace    = "/proc/self/ns/net"
	// sandboxAddress is the one that hack/kubelet-sandbox.sh sets up.
	sandboxAddress = "192.0.2.1"
)

// surroundings are the facts that tell the sandbox from the host.
type surroundings struct {
	pid                  int
	network, hostNetwork string
	// interfaces are those that are up.
	interfaces []string
	// mounts is the text of /proc/self/mounts.
	mounts string
}

// verifySandbox returns an error unless this process is in the sandbox.
func verifySandbox() error {
	network, networkErr := os.Readlink(networkNamespace)
	mounts, mountsErr := os.ReadFile("/proc/self/mounts")
	interfaces, interfacesErr := net.Interfaces()
	here := surroundings{pid: os.Getpid(), network: network, hostNetwork: os.Getenv(hostNetworkVariable), mounts: string(mounts)}
	for _, i := range interfaces {
		if i.Flags&net.FlagUp != 0 {
			here.interfaces = append(here.interfaces, i.Name)
		}
	}
	if err := errors.Join(networkErr, mountsErr, interfacesErr, here.leaks()); err != nil {
		return fmt.Errorf("refusing to start a kubelet or containerd outside the sandbox:\n%w", err)
	}
	return nil
}

// leaks lists the ways in which a kubelet could reach the host.
func (s surroundings) leaks() error {
	var leaks []error
	need := func(holds bool, otherwise string) {
		if !holds {
			leaks = append(leaks, errors.New(otherwise))
		}
	}
	need(s.pid == 1, "this is not the first process of a PID namespace")
	need(s.hostNetwork != "" && s.network != s.hostNetwork, "the network namespace is the host's")
	need(slices.Equal(slices.Sorted(slices.Values(s.interfaces)), []string{"lo", "sandbox0", "sandbox1"}), "the network interfaces are not the sandbox's")

	type mount struct {
		kind     string
		readOnly bool
	}
	topmost := map[string]mount{}
	for line := range strings.Lines(s.mounts) {
		if fields := strings.Fields(line); len(fields) >= 4 {
			topmost[fields[1]] = mount{fields[2], slices.Contains(strings.Split(fields[3], ","), "ro")}
		}
	}
	need(topmost["/proc/sys"].readOnly, "/proc/sys is writable")
	for _, dir := range []string{"/run", "/var/lib", "/var/log"} {
		need(topmost[dir].kind == "tmpfs", dir+" is the host's")
	}
	for dir, m := range topmost {
		need(m.readOnly || !strings.HasPrefix(m.kind, "cgroup"), dir+" is writable")
	}
	return errors.Join(leaks...)
}

func TestAnyLeakInTheSandboxIsRefused(t *testing.T) {
	const mounts = "tmpfs /run tmpfs rw 0 0\ntmpfs /var/lib tmpfs rw 0 0\ntmpfs /var/log tmpfs rw 0 0\n" +
		"proc /proc/sys proc ro,relatime 0 0\ncgroup2 /sys/fs/cgroup cgroup2 ro 0 0\n"
	sound := surroundings{pid: 1, network: "net:[2]", hostNetwork: "net:[1]", interfaces: []string{"lo", "sandbox1", "sandbox0"}, mounts: mounts}
	testbed.Must(t, sound.leaks())

	for want, spoil := range map[string]func(*surroundings){
		"PID namespace":              func(s *surroundings) { s.pid = 4711 },
		"network namespace":          func(s *surroundings) { s.network = s.hostNetwork },
		"network interfaces":         func(s *surroundings) { s.interfaces = []string{"lo", "eth0"} },
		"/proc/sys is writable":      func(s *surroundings) { s.mounts += "proc /proc/sys proc rw 0 0\n" },
		"/sys/fs/cgroup is writable": func(s *surroundings) { s.mounts += "cgroup2 /sys/fs/cgroup cgroup2 rw 0 0\n" },
		"/var/lib is the host's":     func(s *surroundings) { s.mounts += "/dev/sda2 /var/lib ext4 rw 0 0\n" },
	} {
		spoilt := sound
		spoil(&spoilt)
		testbed.Contains(t, fmt.Sprint(spoilt.leaks()), want)
	}
}
