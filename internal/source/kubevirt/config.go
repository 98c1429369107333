package kubevirt

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"path"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/source/connect"
)

func newHostCluster(spec v1alpha1.KubeVirtSource, env *connect.Env) (*hostCluster, error) {
	files, err := readSecret(env.Secret)
	if err != nil {
		return nil, err
	}
	config, contextNamespace, err := readKubeconfig(files.kubeconfig)
	if err != nil {
		return nil, err
	}
	env.Conceal(config.BearerToken, config.Password)

	host := &hostCluster{namespace: cmp.Or(spec.Namespace, files.namespace, contextNamespace)}
	if len(validation.IsDNS1123Label(host.namespace)) > 0 {
		return nil, errors.New("the namespace that the Secret names is not a valid name of a namespace")
	}
	host.server, err = connect.ParseEndpoint(config.Host)
	if err != nil {
		return nil, fmt.Errorf("the kubeconfig's server: %w", err)
	}
	options, err := httpOptions(config)
	if err != nil {
		return nil, err
	}
	host.client, err = env.HTTPClient(options)
	if err != nil {
		return nil, fmt.Errorf("the kubeconfig's certificate-authority-data: %w", err)
	}
	// client-go adds the token, or the password, to each call.
	host.client.Transport, err = rest.HTTPWrappersForConfig(config, host.client.Transport)
	return host, err
}

// secretFiles is what the Secret says. namespace is that of KubeVirt's cloud-config, and may be empty.
type secretFiles struct {
	kubeconfig string
	namespace  string
}

// readSecret finds the kubeconfig. Harvester's controller has it as its cloud-config. KubeVirt's has settings there, which name the kubeconfig's file.
func readSecret(secret *connect.Secret) (secretFiles, error) {
	files := secretFiles{kubeconfig: secret.Value("kubeconfig")}
	if cloudConfig := secret.Value("cloud-config", "cloud-provider-config"); cloudConfig != "" {
		settings, err := connect.ParseYAML("cloud-config", cloudConfig)
		if err != nil {
			return secretFiles{}, err
		}
		isKubeconfig := len(settings.List("clusters")) > 0
		if isKubeconfig {
			files.kubeconfig = cmp.Or(files.kubeconfig, cloudConfig)
		} else {
			files.namespace = settings.Text("namespace")
			files.kubeconfig = cmp.Or(secret.Value(path.Base(settings.Text("kubeconfig"))), files.kubeconfig)
		}
	}
	if files.kubeconfig == "" {
		return secretFiles{}, secret.Missing("the host cluster's kubeconfig, under the key kubeconfig")
	}
	return files, nil
}

// readKubeconfig returns the current context's connection and namespace.
func readKubeconfig(content string) (*rest.Config, string, error) {
	kubeconfig, err := clientcmd.Load([]byte(content))
	if err != nil {
		// The parser's error may quote a credential.
		return nil, "", errors.New("the kubeconfig cannot be parsed; check it with: kubectl config view --kubeconfig FILE")
	}
	if err := clientcmdapi.MinifyConfig(kubeconfig); err != nil {
		return nil, "", fmt.Errorf("the kubeconfig's current-context: %w", err)
	}
	// This comes first, since client-go opens the files that a kubeconfig names as soon as it validates that.
	if err := refuseOutsideParts(kubeconfig); err != nil {
		return nil, "", err
	}
	loader := clientcmd.NewDefaultClientConfig(*kubeconfig, &clientcmd.ConfigOverrides{})
	config, err := loader.ClientConfig()
	if err != nil {
		return nil, "", fmt.Errorf("the kubeconfig: %w", err)
	}
	namespace, _, err := loader.Namespace()
	return config, namespace, err
}

// refuseOutsideParts keeps whoever writes the Secret from running a program in the pod, or having one of the pod's files sent to a server.
func refuseOutsideParts(kubeconfig *clientcmdapi.Config) error {
	const flatten = "put its content in with: kubectl config view --minify --flatten"
	for _, user := range kubeconfig.AuthInfos {
		if user.Exec != nil || user.AuthProvider != nil {
			return errors.New("the kubeconfig's user has an exec or an auth-provider, which is never run; use a token or a client certificate")
		}
		if user.TokenFile != "" {
			return errors.New("the kubeconfig names a tokenFile, which is never read; put the token itself in")
		}
		if user.ClientCertificate != "" || user.ClientKey != "" {
			return errors.New("the kubeconfig names a file for the client's certificate or key, which is never read; " + flatten)
		}
	}
	for _, cluster := range kubeconfig.Clusters {
		if cluster.CertificateAuthority != "" {
			return errors.New("the kubeconfig names a file for the certificate-authority, which is never read; " + flatten)
		}
		if cluster.ProxyURL != "" {
			return errors.New("the kubeconfig has a proxy-url, which is not supported; take it out, and set HTTPS_PROXY for the operator")
		}
	}
	return nil
}

func httpOptions(config *rest.Config) (connect.HTTPOptions, error) {
	options := connect.HTTPOptions{CA: string(config.CAData), OnlyCA: true, ServerName: config.ServerName, Insecure: config.Insecure}
	if len(config.CertData) == 0 {
		return options, nil
	}
	certificate, err := tls.X509KeyPair(config.CertData, config.KeyData)
	if err != nil {
		return options, fmt.Errorf("the kubeconfig's client certificate: %w", err)
	}
	options.ClientCertificates = []tls.Certificate{certificate}
	return options, nil
}
