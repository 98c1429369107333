package existence_test

import (
	"strings"
	"testing"

	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

func TestWhichProviderIDsNoCloudIssued(t *testing.T) {
	for id, want := range map[string]bool{"": true, "k3s://a": true, "rke2://a": true, "talos://hcloud/10.0.0.2": true, "hcloud://1": false, "://a": false} {
		if got := existence.HasNoNativeID(&nodes.Node{ProviderID: id}); got != want {
			t.Errorf("%q: got %t", id, got)
		}
	}
}

func TestATalosIDNamesAPlatformAndAnAddress(t *testing.T) {
	for id, want := range map[string]string{
		"talos://hcloud/10.0.0.2": "hcloud 10.0.0.2", "talos://metal/::ffff:10.0.0.2": "metal 10.0.0.2", "talos://metal/name": "metal invalid IP", "hcloud://1": " invalid IP",
	} {
		if platform, address := existence.TalosID(id); platform+" "+address.String() != want {
			t.Errorf("%q: got %s %s", id, platform, address)
		}
	}
}

func TestTheCommandThatMendsAProviderIDQuotesIt(t *testing.T) {
	for id, want := range map[string]string{"": "=<the new providerID>", "a://b; reboot": "='a://b; reboot'"} {
		if got := existence.AnnotateCommand("w1", id); !strings.HasSuffix(got, want) {
			t.Errorf("%q: got %s", id, got)
		}
	}
}
