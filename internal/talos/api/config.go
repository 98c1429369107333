// Package api reads talosconfigs and makes bounded calls to Talos machines.
package api

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	clientconfig "github.com/siderolabs/talos/pkg/machinery/client/config"
	"github.com/siderolabs/talos/pkg/machinery/role"
	"go.yaml.in/yaml/v3"

	"nodecleanup.dev/node-cleanup/internal/source/connect"
	"nodecleanup.dev/node-cleanup/internal/text"
)

// Config is the current context of a talosconfig.
type Config struct {
	env *connect.Env
	// endpoints pass our calls on to a machine that cannot be dialled at its Node's addresses.
	endpoints   []string
	authority   *x509.CertPool
	certificate tls.Certificate
}

// FromSecret reads the talosconfig in the environment's Secret.
func FromSecret(env *connect.Env) (*Config, error) {
	// The second key is what "kubectl create secret --from-file=talosconfig" makes.
	saved, err := env.Secret.Require("config", "talosconfig")
	if err != nil {
		return nil, err
	}
	config, err := parse([]byte(saved), env)
	if err != nil {
		return nil, fmt.Errorf("the key config of the Secret %q: %w", env.Secret.Name, err)
	}
	return config, nil
}

// FromFile reads a mounted talosconfig.
func FromFile(path string, env *connect.Env) (*Config, error) {
	saved, err := connect.ReadValue(path)
	if err != nil {
		return nil, fmt.Errorf("no talosconfig is mounted that can be read; mount one or set secretRef: %w", err)
	}
	config, err := parse(text.Decode(saved), env)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return config, nil
}

// HasRole says whether the client certificate grants that role.
func (c *Config) HasRole(wanted role.Role) bool {
	return slices.Contains(c.certificate.Leaf.Subject.Organization, string(wanted))
}

func parse(saved []byte, env *connect.Env) (*Config, error) {
	current, err := currentContext(saved)
	if err != nil {
		return nil, err
	}
	env.Conceal(current.Key)
	if current.Auth.SideroV1 != nil {
		return nil, errors.New("it signs in through Omni, which is not supported; " +
			"allow Talos API access from Kubernetes with an Omni config patch, and use the ServiceAccount")
	}

	ca, err := decodePEMField("ca", current.CA)
	if err != nil {
		return nil, err
	}
	crt, err := decodePEMField("crt", current.Crt)
	if err != nil {
		return nil, err
	}
	key, err := decodePEMField("key", current.Key)
	if err != nil {
		return nil, err
	}
	authority := x509.NewCertPool()
	if ok := authority.AppendCertsFromPEM(ca); !ok {
		return nil, errors.New("its ca holds no PEM certificate")
	}
	certificate, err := tls.X509KeyPair(crt, key)
	if err != nil {
		return nil, errors.New("its crt and key are not a PEM certificate and that certificate's key")
	}
	endpoints, err := parseEndpoints(append(current.Endpoints, current.DeprecatedTarget))
	if err != nil {
		return nil, err
	}
	return &Config{env: env, endpoints: endpoints, authority: authority, certificate: certificate}, nil
}

func decodePEMField(name, encoded string) ([]byte, error) {
	// An editor may have folded the long line.
	unfolded := strings.Join(strings.Fields(encoded), "")
	decoded, err := base64.StdEncoding.DecodeString(unfolded)
	if err != nil || len(decoded) == 0 {
		return nil, fmt.Errorf("its context needs %s, as base64 of a PEM block", name)
	}
	return decoded, nil
}

func currentContext(saved []byte) (*clientconfig.Context, error) {
	// The machinery's own reader panics on an empty context, and the parser's errors quote the file.
	var file clientconfig.Config
	err := yaml.Unmarshal(saved, &file)
	if err != nil || len(file.Contexts) == 0 {
		return nil, errors.New(`it is not a talosconfig: YAML with "context" and "contexts", as "talosctl config new" writes`)
	}
	names := slices.Sorted(maps.Keys(file.Contexts))
	if file.Context == "" && len(names) == 1 {
		file.Context = names[0]
	}
	current, listed := file.Contexts[file.Context]
	if !listed {
		return nil, fmt.Errorf(`its "context" must be one of %s`, text.Line(text.List(names, 8)))
	}
	if current == nil {
		return nil, errors.New("its context is empty")
	}
	return current, nil
}
