package testbed

import (
	"net/netip"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/test/doubles/talosdouble"
)

// StartTalos starts a Talos double with no members. It returns it, and a source whose Secret holds an os:reader talosconfig.
func (p *Pool) StartTalos() (*talosdouble.Double, v1alpha1.Source) {
	p.t.Helper()
	talos, err := talosdouble.Start()
	Must(p.t, err)
	p.t.Cleanup(talos.Close)
	source := &v1alpha1.TalosSource{Credential: Credential(p.Name + "-talos"), AbsentFor: "2s"}
	p.SetSecret(source.SecretName(), map[string][]byte{"config": talos.Talosconfig(talosdouble.Reader)})
	return talos, v1alpha1.Source{Talos: source}
}

// AsTalos returns the member as Talos lists it.
func (m *Member) AsTalos() talosdouble.Member {
	_, controlPlane := m.Node.Labels["node-role.kubernetes.io/control-plane"]
	return talosdouble.Member{Name: m.Name, Address: netip.MustParseAddr(m.Machine.IP), ControlPlane: controlPlane}
}
