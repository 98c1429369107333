package credentials

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/source/registry"
)

// Finder gives each source one whole credential: the one handed over, else the cluster's, else the environment's.
// It never mixes them, so a credential goes only to the endpoint that came with it.
type Finder struct {
	Local     Local
	Clientset kubernetes.Interface
	Namespace string
	// ClusterOnly leaves the environment out, which would hide a Secret that the operator lacks.
	ClusterOnly bool

	found map[string]lookup
}

type lookup struct {
	Secret
	// meta is set for the cluster's own Secret, so that it counts as the credential that the operator has.
	meta metav1.ObjectMeta
	err  error
}

// Binding is a source, set up to run here.
type Binding struct {
	Entry v1alpha1.Source
	Kind  string
	// Origin says where the credential is from. It is empty if none is needed or none was found.
	Origin string
	// OperatorOnly says why the source can be asked only by the operator, if that is so.
	OperatorOnly string
}

// Bind finds a source's credential. A source with no secretRef goes by the name of its kind.
func (f *Finder) Bind(ctx context.Context, entry v1alpha1.Source) Binding {
	kind, reference := registry.Describe(entry)
	binding, name := Binding{Entry: entry, Kind: kind}, cmp.Or(reference, kind)
	if entry.Lease != nil {
		return binding
	}
	var found lookup
	if found.Secret = f.Local[name]; found.Origin == "" && reference != "" {
		found = f.fromCluster(ctx, name)
	}
	if found.Origin == "" && !f.ClusterOnly {
		if secret := fromEnvironment(kind); secret.Origin != "" {
			// Two kinds may share a Secret in the cluster, and have a credential each here.
			found, name = lookup{Secret: secret}, secret.Origin
		} else if found.err != nil {
			found.err = fmt.Errorf("%w; %s", found.err, howToGive(kind, name))
		}
	}
	switch {
	case found.Origin == "" && reference == "":
		binding.OperatorOnly = kind + " uses the identity of the operator's pod"
		return binding
	case apierrors.IsForbidden(found.err):
		binding.OperatorOnly = "you may not read the Secret " + name
	case found.Origin != "" && found.Data == nil:
		name = ""
	}
	if f.found == nil {
		f.found = map[string]lookup{}
	}
	f.found[name], binding.Origin, binding.Entry = found, found.Origin, withSecret(entry, kind, name)
	return binding
}

// Secret is the registry.Builder's reader, for entries that have been through Bind.
func (f *Finder) Secret(ctx context.Context, name string) (*corev1.Secret, error) {
	found, bound := f.found[name]
	if !bound {
		if found.Secret = f.Local[name]; found.Origin == "" {
			found = f.fromCluster(ctx, name)
		}
	}
	return &corev1.Secret{ObjectMeta: found.meta, Data: found.Data}, found.err
}

func (f *Finder) fromCluster(ctx context.Context, name string) lookup {
	secret, err := f.Clientset.CoreV1().Secrets(f.Namespace).Get(ctx, name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return lookup{err: errors.New("the namespace " + f.Namespace + " has no Secret " + name)}
	case err != nil:
		return lookup{err: fmt.Errorf("reading the Secret %s/%s: %w", f.Namespace, name, err)}
	case secret.Data == nil:
		secret.Data = map[string][]byte{}
	}
	return lookup{Secret: Secret{secret.Data, "the cluster's Secret " + f.Namespace + "/" + name}, meta: secret.ObjectMeta}
}

func howToGive(kind, name string) string {
	advice := "pass --secret " + name + ":KEY=FILE"
	if places := usualPlaces(kind); places != "" {
		advice += ", or set " + places
	}
	return advice
}

// withSecret returns the entry with that secretRef, or with none for "". Going through JSON serves every kind.
func withSecret(entry v1alpha1.Source, kind, name string) v1alpha1.Source {
	var credential any
	if name != "" {
		credential = v1alpha1.SecretRef{Name: name}
	}
	changed := entry.DeepCopy()
	patch, _ := json.Marshal(map[string]any{kind: map[string]any{"secretRef": credential}}) // An API type always encodes,
	_ = json.Unmarshal(patch, changed)                                                      // and decodes.
	return *changed
}
