package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"

	"nodecleanup.dev/node-cleanup/test/doubles"
	"nodecleanup.dev/node-cleanup/test/doubles/hclouddouble"
	"nodecleanup.dev/node-cleanup/test/kubeletsim"
)

var machineNames = slices.Concat(
	[]string{"master-1", "master-2", "master-3", "worker-1", "worker-2", "worker-3", "worker-4", "worker-5", "worker-6", "worker-7", talosNode},
	zoneB,
)

// machine is a server in the cloud, with its kubelet.
type machine struct {
	doubles.Machine
	nodeName                        string
	destroyed, disconnected, hidden bool
	// kubelet is nil until the machine has booted and reached the API server.
	kubelet *kubeletsim.Kubelet
}

// action is something that can happen to a machine.
type action struct {
	verb, means string
	change      func(*machine)
}

var (
	destroy    = action{"destroy", "the machine is gone for good", func(m *machine) { m.destroyed = true }}
	stop       = action{"stop", "the machine is powered off", func(m *machine) { m.State = doubles.Off }}
	start      = action{"start", "the machine is powered on", func(m *machine) { m.State = doubles.Running }}
	disconnect = action{"disconnect", "the machine runs on, cut off from the cluster", func(m *machine) { m.disconnected = true }}
	reconnect  = action{"reconnect", "its network is back", func(m *machine) { m.disconnected = false }}
	hide       = action{"hide", `the cloud wrongly answers "not found"`, func(m *machine) { m.hidden = true }}
	unhide     = action{"unhide", "the cloud tells the truth again", func(m *machine) { m.hidden = false }}

	actions = []action{destroy, stop, start, disconnect, reconnect, hide, unhide}
)

// cloud is the Hetzner Cloud double and the machines in it.
type cloud struct {
	*hclouddouble.Double
	fleet     *doubles.Fleet
	clientset kubernetes.Interface
	machines  []*machine
}

func newCloud(clientset kubernetes.Interface) *cloud {
	c := &cloud{fleet: &doubles.Fleet{}, clientset: clientset}
	c.Double = hclouddouble.Start(c.fleet)
	// Checks come a hundred times as often as by default, and so must the quota.
	c.SetRateLimit(360000)
	for i, name := range machineNames {
		m := &machine{Machine: doubles.NewMachine(101 + i)}
		if m.Name, m.nodeName = name, name; name == talosNode {
			m.Name = "server-7"
		}
		c.machines = append(c.machines, m)
	}
	return c
}

func (c *cloud) startAll(ctx context.Context) error {
	for _, m := range c.machines {
		if err := c.apply(ctx, start, m); err != nil {
			return err
		}
	}
	return nil
}

// find returns a machine that can still be acted on.
func (c *cloud) find(name string) (*machine, error) {
	i := slices.Index(machineNames, name)
	switch {
	case i < 0:
		return nil, fmt.Errorf("there is no machine %q; there are %s", name, strings.Join(machineNames, ", "))
	case c.machines[i].destroyed:
		return nil, fmt.Errorf("%s was destroyed, and stays so", name)
	}
	return c.machines[i], nil
}

// apply changes a machine, and brings its kubelet and the cloud's answers into line.
func (c *cloud) apply(ctx context.Context, a action, m *machine) error {
	// The kubelet is silent while the answers change: a heartbeat after a "not found" would refute it.
	if m.kubelet != nil {
		m.kubelet.Silence()
	}
	a.change(m)
	if m.destroyed || m.hidden {
		c.fleet.Remove(m.Number)
	} else {
		c.fleet.Put(m.Machine)
	}
	switch {
	case m.destroyed || m.State == doubles.Off:
		m.kubelet = nil
	case m.disconnected:
	case m.kubelet == nil:
		return c.boot(ctx, m)
	default:
		m.kubelet.Resume()
	}
	return nil
}

func (c *cloud) boot(ctx context.Context, m *machine) error {
	node := kubeletsim.NewNode(m.nodeName, c.ProviderID(m.Machine), m.Machine)
	if m.nodeName == talosNode {
		node.Spec.ProviderID = "talos://hcloud/" + m.IP
	}
	node.Status.NodeInfo.KubeletVersion = "simulated"
	node.Status.NodeInfo.MachineID = fmt.Sprintf("%032x", m.Number)
	if strings.HasPrefix(m.Name, "master") {
		node.Labels["node-role.kubernetes.io/control-plane"] = ""
	}
	node.Labels[corev1.LabelTopologyZone] = "a"
	if slices.Contains(zoneB, m.nodeName) {
		node.Labels[corev1.LabelTopologyZone] = "b"
	}
	kubelet := kubeletsim.New(c.clientset, node)
	if err := kubelet.Start(ctx); err != nil {
		return err
	}
	m.kubelet = kubelet
	return nil
}

func (c *cloud) close() {
	for _, m := range c.machines {
		if m.kubelet != nil {
			m.kubelet.Silence()
		}
	}
	c.Close()
}
