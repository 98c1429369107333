package registry_test

import (
	"bytes"
	"context"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/policy"
	"nodecleanup.dev/node-cleanup/internal/source/registry"
	"nodecleanup.dev/node-cleanup/internal/text"
	"nodecleanup.dev/node-cleanup/test/loopback"
)

func groupsFor(t *testing.T, secret *corev1.Secret, memory *existence.Memory, existing existence.Groups) existence.Groups {
	builder := &registry.Builder{Secret: func(context.Context, string) (*corev1.Secret, error) { return secret, nil }, Memory: memory, Now: time.Now, Dial: loopback.Dial}
	source := v1alpha1.Source{HCloud: &v1alpha1.HCloudSource{Credential: v1alpha1.Credential{SecretRef: &v1alpha1.SecretRef{Name: "hcloud"}}}}
	groups := builder.Groups(t.Context(), policy.Resolve(&v1alpha1.NodeCleanupPolicy{Spec: v1alpha1.NodeCleanupPolicySpec{Sources: []v1alpha1.Source{source}}}, false), existing)
	if len(groups[0].Problems) > 0 {
		t.Fatal(groups[0].Problems)
	}
	return groups
}

func newSecret() *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{UID: "uid", ResourceVersion: "1"}, Data: map[string][]byte{"token": bytes.Repeat([]byte("a"), 64)}}
}

func TestOnlyASecretsDataMakesANewCredential(t *testing.T) {
	for name, test := range map[string]struct {
		edit func(*corev1.Secret)
		same bool
	}{
		"a label":       {func(s *corev1.Secret) { s.Labels = map[string]string{"synced": "now"} }, true},
		"an annotation": {func(s *corev1.Secret) { s.Annotations = map[string]string{"synced": "now"} }, true},
		"the token":     {func(s *corev1.Secret) { s.Data["token"] = bytes.Repeat([]byte("b"), 64) }, false},
	} {
		secret, memory := newSecret(), &existence.Memory{}
		before := groupsFor(t, secret, memory, nil)
		secret.ResourceVersion = "2"
		test.edit(secret)
		kept, restarted := groupsFor(t, secret, memory, before), groupsFor(t, secret, memory, nil)
		if (kept[0] == before[0]) != test.same || (restarted[0].Version == before[0].Version) != test.same {
			t.Errorf("a change to %s: want the same credential: %t", name, test.same)
		}
	}
}

func TestWhatAnEarlierReleaseHeldAgainstACredentialStillCounts(t *testing.T) {
	// This is how that release named the credential: by the Secret's UID and resourceVersion.
	former := text.Digest("", `{"hcloud":{"secretRef":{"name":"hcloud"}}}`, "uid/1")
	memory := &existence.Memory{}
	memory.Import(map[string]string{"node": "0a1b2c3d4e5f:" + former})
	if version := groupsFor(t, newSecret(), memory, nil)[0].Version; !memory.Has("node", "0a1b2c3d4e5f:"+version) {
		t.Errorf("the memory holds %v, and the version is %s", memory.Export(1), version)
	}
}
