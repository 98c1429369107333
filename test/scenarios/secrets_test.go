package scenarios

import (
	"context"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"nodecleanup.dev/node-cleanup/test/doubles/proxmoxdouble"
)

func (w *world) useSecret(data map[string][]byte) {
	w.builder.Secret = func(context.Context, string) (*corev1.Secret, error) { return &corev1.Secret{Data: data}, nil }
}

func TestAFailedSurveyNamesTheKeysThatWereNotRead(t *testing.T) {
	w, proxmox := newWorld(t, proxmoxdouble.Start, "sources: [{proxmox: {$secret}}]")
	w.ready()
	secret := proxmox.Secret()
	secret["pve-root-ca.pem"] = secret["ca.crt"]
	delete(secret, "ca.crt")
	w.useSecret(secret)

	group := w.builder.Groups(t.Context(), w.policies[0], nil)[0]
	group.SurveyStep(t.Context(), w.policies.Pool(w.policies[0], w.nodes.Nodes()))
	if failure := group.Trust().Failure; !strings.HasSuffix(failure, `(the source does not read pve-root-ca.pem in the Secret "cloud")`) {
		t.Errorf("got %q", failure)
	}
}

func TestAValueThatIsStillEncryptedIsSentNowhere(t *testing.T) {
	const encrypted = "ENC[AES256_GCM,data:c2VjcmV0,iv:aXY=,tag:dGFn,type:str]"
	w, proxmox := newWorld(t, proxmoxdouble.Start, "sources: [{proxmox: {$secret}}]")
	w.ready()
	secret := proxmox.Secret()
	secret["for-another-tool"] = []byte(encrypted)
	w.useSecret(secret)
	if problems := w.builder.Groups(t.Context(), w.policies[0], nil)[0].Problems; len(problems) > 0 {
		t.Errorf("a key that is not read gave %q", problems)
	}

	secret["config.yaml"] = []byte(strings.Replace(string(secret["config.yaml"]), proxmox.Credentials()[0], encrypted, 1))
	group := w.builder.Groups(t.Context(), w.policies[0], nil)[0]
	group.SurveyStep(t.Context(), w.policies.Pool(w.policies[0], w.nodes.Nodes()))
	const want = `the key config.yaml of the Secret "cloud" is encrypted with SOPS`
	if !strings.Contains(strings.Join(group.Problems, ""), want) || w.fleet.Calls() != 0 {
		t.Errorf("got %q after %d calls", group.Problems, w.fleet.Calls())
	}
}
