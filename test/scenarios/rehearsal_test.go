package scenarios

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/test/doubles"
	"nodecleanup.dev/node-cleanup/test/doubles/gcedouble"
	"nodecleanup.dev/node-cleanup/test/doubles/openstackdouble"
	"nodecleanup.dev/node-cleanup/test/doubles/proxmoxdouble"
	"nodecleanup.dev/node-cleanup/test/doubles/vspheredouble"
)

// rehearse does what the check command does with the sources. Their survey must find nothing wrong.
func (w *world) rehearse() []existence.Obstacle {
	w.t.Helper()
	pool := w.policies.Pool(w.policies[0], w.nodes.Nodes())
	group := w.builder.Groups(w.t.Context(), w.policies[0], nil)[0]
	defer group.Close()
	group.SurveyStep(w.t.Context(), pool)
	if trust := group.Trust(); trust.Failure != "" || trust.Found == 0 || trust.Found != trust.Asked {
		w.t.Fatalf("the survey went wrong: %+v", trust)
	}
	return group.Rehearse(w.t.Context(), pool)
}

func TestRehearsalForetellsWhetherADeadNodeGoes(t *testing.T) {
	proxmoxByUUID := func(node *corev1.Node, m *doubles.Machine) { node.Spec.ProviderID = "proxmox://" + m.UUID }
	for name, test := range map[string]struct {
		given func(t *testing.T) (*world, []edit)
		// obstacle is empty if the dead Node goes.
		obstacle string
	}{
		"GCE lets the key read but not list": {func(t *testing.T) (*world, []edit) {
			w, _ := newWorld(t, gcedouble.Start, "sources: [{gce: {$secret}}]")
			w.fleet.WatchRoutes("GET /compute/*/projects/" + gcedouble.Project + "/aggregated/instances  fields prettyPrint returnPartialSuccess")
			return w, nil
		}, "taken the Node over fails"},
		"Proxmox cannot show that no VM is hidden, which a UUID needs": {func(t *testing.T) (*world, []edit) {
			w, proxmox := newWorld(t, proxmoxdouble.Start, "sources: [{proxmox: {$secret}}]")
			proxmox.SetQuirks(proxmoxdouble.Quirks{NoACLAudit: true})
			return w, []edit{proxmoxByUUID}
		}, "Sys.Audit on /access"},
		"a VMID needs no such proof": {func(t *testing.T) (*world, []edit) {
			w, proxmox := newWorld(t, proxmoxdouble.Start, "sources: [{proxmox: {$secret}}]")
			proxmox.SetQuirks(proxmoxdouble.Quirks{NoACLAudit: true})
			return w, nil
		}, ""},
		"another OpenStack region is down, and the ids name none": {func(t *testing.T) (*world, []edit) {
			w, nova := newWorld(t, openstackdouble.Start, "sources: [{openstack: {$secret, regions: [RegionOne, RegionTwo]}}]")
			nova.SetQuirks(openstackdouble.Quirks{DownRegion: openstackdouble.SecondRegion})
			return w, nil
		}, "region RegionTwo"},
		"vSphere will have remembered the VM": {func(t *testing.T) (*world, []edit) {
			w, _ := newWorld(t, vspheredouble.Start, "sources: [{vsphere: {$secret}}]")
			return w, nil
		}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			w, edits := test.given(t)
			w.ready(edits...)
			doomed := w.ready(edits...)
			obstacles := w.rehearse()
			w.run(interval)
			w.destroy(doomed)
			w.run(8 * interval)

			if test.obstacle == "" {
				w.expectDeleted(doomed, v1alpha1.EvidenceAbsent)
				if len(obstacles) > 0 {
					t.Errorf("got %+v", obstacles)
				}
				return
			}
			w.expectKept(doomed, v1alpha1.ReasonSourceUnknown)
			if len(obstacles) != 1 || !strings.Contains(obstacles[0].Why, test.obstacle) {
				t.Errorf("got %+v, want one with %q", obstacles, test.obstacle)
			}
		})
	}
}
