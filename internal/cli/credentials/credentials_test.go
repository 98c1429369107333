package credentials

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/policy"
	"nodecleanup.dev/node-cleanup/internal/source/connect"
	"nodecleanup.dev/node-cleanup/internal/source/registry"
	"nodecleanup.dev/node-cleanup/test/loopback"
)

func TestMain(m *testing.M) {
	loopback.Isolate()
	os.Exit(m.Run())
}

// oneSecret is a cluster whose only Secret is named stored.
type oneSecret struct {
	kubernetes.Interface
}

type oneSecretCore struct{ typedcorev1.CoreV1Interface }

type oneSecretAPI struct{ typedcorev1.SecretInterface }

func (oneSecret) CoreV1() typedcorev1.CoreV1Interface { return oneSecretCore{} }

func (oneSecretCore) Secrets(string) typedcorev1.SecretInterface { return oneSecretAPI{} }

func (oneSecretAPI) Get(_ context.Context, name string, _ metav1.GetOptions) (*corev1.Secret, error) {
	if name != "stored" {
		return nil, apierrors.NewNotFound(corev1.Resource("secrets"), name)
	}
	return &corev1.Secret{Data: map[string][]byte{"token": []byte("stored")}}, nil
}

func write(t *testing.T, folder, name, content string) {
	t.Helper()
	path := filepath.Join(folder, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)); err != nil {
		t.Fatal(err)
	}
}

func entry(t *testing.T, kind, secret string) (source v1alpha1.Source) {
	t.Helper()
	if err := json.Unmarshal([]byte(`{"`+kind+`": {}}`), &source); err != nil {
		t.Fatal(err)
	}
	return withSecret(source, kind, secret)
}

func TestEachFormOfTheFlag(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	write(t, home, "keys/token", "t")
	write(t, home, "keys/sub/other", "ignored")
	write(t, home, "two.yaml", "kind: Secret\nmetadata: {name: a}\n---\nkind: Secret\nmetadata: {name: s}\nstringData: {token: t}\n")
	for value, problem := range map[string]string{
		"s=~/keys": "", "s=~/two.yaml": "", "s:token=~/keys/token": "",
		"s":               "NAME:KEY=FILE",
		"s=~/keys/token":  "write --secret s:KEY=",
		"b=~/two.yaml":    "no Secret named b",
		"s:token=hunter2": "must be the path of a file",
	} {
		local := Local{}
		switch err := local.AddFlag(t.Context(), value); {
		case problem == "" && (err != nil || len(local["s"].Data) != 1 || string(local["s"].Data["token"]) != "t"):
			t.Errorf("%s gives %v: %v", value, local, err)
		case problem != "" && (err == nil || !strings.Contains(err.Error(), problem) || strings.Contains(err.Error(), "hunter2")):
			t.Errorf("%s gives %v, not %q", value, err, problem)
		}
	}
}

func TestOneWholeCredentialIsChosen(t *testing.T) {
	t.Setenv("HCLOUD_TOKEN", "environment")
	t.Setenv("HCLOUD_ENDPOINT", "http://127.0.0.1:1")
	given := Local{"stored": {map[string][]byte{"token": []byte("flag")}, "a flag"}}
	for _, test := range []struct {
		finder       Finder
		secret, want string
	}{
		{Finder{Local: given}, "stored", "map[token:flag]"},
		{Finder{}, "stored", "map[token:stored]"},
		{Finder{}, "other", "map[HCLOUD_ENDPOINT:http://127.0.0.1:1 HCLOUD_TOKEN:environment]"},
		{Finder{ClusterOnly: true}, "other", "map[]"},
	} {
		test.finder.Clientset = oneSecret{}
		secret, _ := test.finder.Secret(t.Context(), test.finder.Bind(t.Context(), entry(t, "hcloud", test.secret)).Entry.HCloud.SecretName())
		if got := fmt.Sprintf("%s", secret.Data); got != test.want {
			t.Errorf("got %s, want %s", got, test.want)
		}
	}
}

// Building a source makes no call, and fails unless it understands its credential.
func TestSourcesUnderstandTheUsualPlaces(t *testing.T) {
	const clouds = "clouds:\n  other: {}\n  mine:\n    auth: {auth_url: 'http://127.0.0.1:1/v3', application_credential_id: id, application_credential_secret: secret}\n"
	for _, test := range []struct{ kind, variables, origin string }{
		{"hcloud", "HCLOUD_TOKEN=token", "$HCLOUD_TOKEN"},
		{"hrobot", "ROBOT_USER=user ROBOT_PASSWORD=password", "$ROBOT_USER"},
		{"proxmox", "PROXMOX_URL=https://127.0.0.1:1 PROXMOX_TOKEN=user@pve!id PROXMOX_SECRET=secret", "$PROXMOX_URL"},
		{"vsphere", "GOVC_URL=127.0.0.1:1 GOVC_USERNAME=user GOVC_PASSWORD=password", "$GOVC_URL"},
		{"libvirt", "LIBVIRT_DEFAULT_URI=qemu+tcp://127.0.0.1:1/system", "$LIBVIRT_DEFAULT_URI"},
		{"azure", "AZURE_TENANT_ID=tenant AZURE_CLIENT_ID=client AZURE_CLIENT_SECRET=secret", "$AZURE_CLIENT_SECRET"},
		{"aws", "AWS_ACCESS_KEY_ID=id AWS_SECRET_ACCESS_KEY=secret AWS_REGION=eu-west-1", "$AWS_ACCESS_KEY_ID"},
		{"openstack", "OS_AUTH_URL=http://127.0.0.1:1/v3 OS_USERNAME=user OS_PASSWORD=password OS_PROJECT_NAME=p OS_USER_DOMAIN_NAME=Default", "$OS_AUTH_URL"},
		{"openstack", "OS_CLOUD=mine", ".config/openstack/clouds.yaml"},
	} {
		t.Run(test.origin, func(t *testing.T) {
			t.Setenv("HOME", t.TempDir())
			write(t, os.Getenv("HOME"), ".config/openstack/clouds.yaml", clouds)
			for pair := range strings.FieldsSeq(test.variables) {
				name, value, _ := strings.Cut(pair, "=")
				t.Setenv(name, value)
			}
			finder := &Finder{Clientset: oneSecret{}}
			binding := finder.Bind(t.Context(), entry(t, test.kind, "absent"))
			builder := registry.Builder{Secret: finder.Secret, Memory: &existence.Memory{}, Now: time.Now, Dial: loopback.Dial}
			if problems := builder.Groups(t.Context(), policy.Resolve(&v1alpha1.NodeCleanupPolicy{Spec: v1alpha1.NodeCleanupPolicySpec{Sources: []v1alpha1.Source{binding.Entry}}}, false), nil)[0].Problems; len(problems) > 0 || !strings.HasSuffix(binding.Origin, test.origin) {
				t.Errorf("from %q: %v", binding.Origin, problems)
			}
		})
	}
}

func TestATalosSourceWithNoSecretTakesTheUsersTalosconfig(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	finder := &Finder{}
	if binding := finder.Bind(t.Context(), entry(t, "talos", "")); binding.OperatorOnly == "" || binding.Entry.Talos.SecretRef != nil {
		t.Errorf("with no talosconfig, got %+v", binding)
	}
	write(t, os.Getenv("HOME"), ".talos/config", "mine")
	secret, err := finder.Secret(t.Context(), finder.Bind(t.Context(), entry(t, "talos", "")).Entry.Talos.SecretName())
	if err != nil || string(secret.Data["config"]) != "mine" {
		t.Errorf("got %s: %v", secret.Data, err)
	}
}

func TestTheCAThatCloudsYAMLNamesIsRead(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("OS_CLOUD", "mine")
	write(t, os.Getenv("HOME"), "pki/private.pem", "not a certificate")
	write(t, os.Getenv("HOME"), ".config/openstack/clouds.yaml",
		"clouds: {mine: {cacert: ~/pki/private.pem, auth: {auth_url: 'https://127.0.0.1:1', application_credential_id: id, application_credential_secret: secret}}}")
	_, err := registry.Build(entry(t, "openstack", "absent"), &connect.Env{Secret: &connect.Secret{Data: openStack().Data}})
	if !strings.Contains(fmt.Sprint(err), "holds no PEM certificate") {
		t.Errorf("the source did not get the file: %v", err)
	}
}
