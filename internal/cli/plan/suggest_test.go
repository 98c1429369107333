package plan

import (
	"strings"
	"testing"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/cli/policyfile"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/source/registry"
)

func TestAListOfBMCsAddsRedfishAndFailoverToASuggestion(t *testing.T) {
	for want, cluster := range map[string][]*nodes.Node{
		"redfish/bmcs lease/":               {{ProviderID: "k3s://a"}, {}},
		"talos/ redfish/bmcs":               {{ProviderID: "talos://metal/10.0.0.2", Talos: true}},
		"hcloud/hcloud redfish/bmcs lease/": {{ProviderID: "hcloud://1"}, {}},
	} {
		var contents policyfile.Contents
		if err := contents.Read(t.Context(), strings.NewReader(string(suggest(cluster, "bmcs")))); err != nil {
			t.Fatalf("%s: %v", want, err)
		}
		spec := contents.Policies[0].Spec
		var sources []string
		for _, entry := range spec.Sources {
			kind, secret := registry.Describe(entry)
			sources = append(sources, kind+"/"+secret)
		}
		if strings.Join(sources, " ") != want || spec.Mode != v1alpha1.ModeDryRun || spec.StoppedMachines != v1alpha1.Failover {
			t.Errorf("got %v, %s and %s, want %s", sources, spec.Mode, spec.StoppedMachines, want)
		}
	}
}

func TestASuggestionWithNoListOfBMCsSaysHowToAddOne(t *testing.T) {
	got := string(suggest([]*nodes.Node{{}}, ""))
	if !strings.Contains(got, "--secret redfish:bmcs.yaml=FILE") || strings.Contains(got, "Failover") {
		t.Errorf("got %s", got)
	}
}
