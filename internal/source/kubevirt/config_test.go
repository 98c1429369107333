package kubevirt

import (
	"strings"
	"testing"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/test/doubles/kubevirtdouble"
)

func secretOf(pairs ...string) map[string][]byte {
	secret := map[string][]byte{}
	for i := 0; i < len(pairs); i += 2 {
		secret[pairs[i]] = []byte(pairs[i+1])
	}
	return secret
}

func TestEveryFormOfTheSecretGivesTheSameVM(t *testing.T) {
	n := newNamespace(t)
	n.put(1)
	clean := string(n.kubeconfig)
	wrongContext := strings.Replace(clean, "namespace: "+n.name, "namespace: wrong", 1)
	settings := "namespace: " + n.name + "\ninstancesV2:\n  enabled: true\n"
	unusedExec := clean + "- name: other\n  user: {exec: {command: never-run}}\n"

	forms := map[string]struct {
		secret    map[string][]byte
		namespace string
	}{
		"a token":                         {secret: secretOf("kubeconfig", clean)},
		"a client certificate":            {secret: secretOf("kubeconfig", string(kubevirtdouble.Kubeconfig(host.Config, n.name)))},
		"another user that is not in use": {secret: secretOf("kubeconfig", unusedExec)},
		"Harvester's cloud-config":        {secret: secretOf("cloud-config", clean)},
		"Harvester's file under RKE2":     {secret: secretOf("cloud-provider-config", clean)},
		"KubeVirt's cloud-config":         {secret: secretOf("cloud-config", settings, "kubeconfig", wrongContext)},
		"one that names its kubeconfig":   {secret: secretOf("cloud-config", settings+"kubeconfig: /etc/infra/host.yaml", "host.yaml", wrongContext)},
		"the policy's namespace":          {secret: secretOf("cloud-config", "namespace: wrong", "kubeconfig", wrongContext), namespace: n.name},
	}
	savings := map[string]func(string) string{
		"clean":             func(s string) string { return s },
		"CRLF":              func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") },
		"CR":                func(s string) string { return strings.ReplaceAll(s, "\n", "\r") },
		"a byte order mark": func(s string) string { return "\ufeff" + s },
		"trailing blanks":   func(s string) string { return strings.ReplaceAll(s, "\n", " \t\n") + " \n\n" },
	}
	want := lookUp(t, n, "kubevirt://vm-1", "").Machine.ID
	for form, test := range forms {
		for saving, save := range savings {
			saved := map[string][]byte{}
			for key, value := range test.secret {
				saved[key] = []byte(save(string(value)))
			}
			source, err := direct(v1alpha1.KubeVirtSource{Namespace: test.namespace}, saved)
			if err != nil {
				t.Errorf("%s, %s: %v", form, saving, err)
				continue
			}
			if got := lookUp(t, source, "kubevirt://vm-1", ""); got.Machine == nil || got.Machine.ID != want {
				t.Errorf("%s, %s: %s", form, saving, outcome(got))
			}
		}
	}
}

func TestKubeconfigsThatAreRefused(t *testing.T) {
	const credential = "s3cr3t-token"
	kubeconfig := func(cluster, user, context string) string {
		return "current-context: a\n" +
			"clusters: [{name: a, cluster: {server: 'https://127.0.0.1:1', " + cluster + "}}]\n" +
			"users: [{name: a, user: {token: " + credential + ", " + user + "}}]\n" +
			"contexts: [{name: a, context: {cluster: a, user: a, " + context + "}}]\n"
	}
	sound := kubeconfig("", "", "")
	if _, err := direct(v1alpha1.KubeVirtSource{}, secretOf("kubeconfig", sound)); err != nil {
		t.Fatalf("a sound kubeconfig is refused: %v", err)
	}
	for content, cause := range map[string]string{
		kubeconfig("", "exec: {command: never-run}", ""):                           "never run",
		kubeconfig("", "auth-provider: {name: oidc}", ""):                          "never run",
		kubeconfig("", "tokenFile: token", ""):                                     "tokenFile",
		kubeconfig("", "client-certificate: tls.crt", ""):                          "--flatten",
		kubeconfig("", "client-key: tls.key", ""):                                  "--flatten",
		kubeconfig("certificate-authority: ca.crt", "", ""):                        "--flatten",
		kubeconfig("proxy-url: 'http://127.0.0.1:1'", "", ""):                      "HTTPS_PROXY",
		kubeconfig("certificate-authority-data: YQ==", "", ""):                     "no PEM certificate",
		kubeconfig("", "client-certificate-data: YQ==, client-key-data: YQ==", ""): "client certificate",
		kubeconfig("", "", "namespace: ../secrets"):                                "not a valid name",
		strings.Replace(sound, "current-context: a", "", 1):                        "current-context",
		strings.Replace(sound, "current-context: a", "current-context: b", 1):      "current-context",
		strings.Replace(sound, "https://", "https://me:"+credential+"@", 1):        "no user name",
		sound + "preferences: " + credential:                                       "cannot be parsed",
		credential:                                                                 "cannot be parsed",
	} {
		_, err := direct(v1alpha1.KubeVirtSource{}, secretOf("kubeconfig", content))
		if err == nil || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), credential) {
			t.Errorf("want a refusal that names %q, got %v for:\n%s", cause, err, content)
		}
	}

	_, err := direct(v1alpha1.KubeVirtSource{}, secretOf("cloud-config", "kubeconfig: /etc/infra/kubeconfig"))
	if err == nil || !strings.Contains(err.Error(), "needs the host cluster's kubeconfig") {
		t.Errorf("a cloud-config with only a path: got %v", err)
	}
}
