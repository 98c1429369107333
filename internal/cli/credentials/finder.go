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
// A Finder never mixes them, so a credential goes only to the endpoint that came with it.
type Finder struct {
	Local     Local
	Clientset kubernetes.Interface
	Namespace string
	// ClusterOnly leaves the environment out, which would hide a Secret that the operator lacks.
	ClusterOnly bool

	// bound holds what Bind has found, by the name in the bound entry's secretRef.
	bound map[string]lookup
}

// lookup is the outcome of a search for a credential. Its Origin is empty if none was found.
type lookup struct {
	Secret
	// meta is set for the cluster's own Secret, so that this Secret counts as the credential that the operator has.
	meta metav1.ObjectMeta
	err  error
}

// Binding is a source, set up to run here.
type Binding struct {
	Entry v1alpha1.Source
	Kind  string
	// Origin says where the credential is from, or is empty if none is needed or none was found.
	Origin string
	// OperatorOnly says why the source can be asked only by the operator, if that is so.
	OperatorOnly string
}

// Bind finds a source's credential. A source with no secretRef goes by the name of its kind.
func (f *Finder) Bind(ctx context.Context, entry v1alpha1.Source) Binding {
	kind, reference := registry.Describe(entry)
	binding := Binding{Entry: entry, Kind: kind}
	if entry.Lease != nil {
		return binding
	}

	found, name := f.find(ctx, kind, reference)
	if found.Origin == "" && reference == "" {
		binding.OperatorOnly = kind + " uses the identity of the operator's pod"
		return binding
	}
	if apierrors.IsForbidden(found.err) {
		binding.OperatorOnly = "you may not read the Secret " + name
	}
	if found.Origin != "" && found.Data == nil {
		// The provider's SDK finds this credential by itself, once the entry has no secretRef.
		name = ""
	}

	if f.bound == nil {
		f.bound = map[string]lookup{}
	}
	f.bound[name] = found
	binding.Origin = found.Origin
	binding.Entry = withSecret(entry, kind, name)
	return binding
}

// find tries each place in turn. name is what the source's secretRef must be to reach the result.
func (f *Finder) find(ctx context.Context, kind, reference string) (found lookup, name string) {
	name = cmp.Or(reference, kind)
	found = lookup{Secret: f.Local[name]}
	if found.Origin == "" && reference != "" {
		found = f.fromCluster(ctx, name)
	}
	if found.Origin != "" || f.ClusterOnly {
		return found, name
	}

	secret := fromEnvironment(kind)
	if secret.Origin != "" {
		// Two kinds may share a Secret in the cluster and have a credential each here, so this one goes by its origin.
		return lookup{Secret: secret}, secret.Origin
	}
	if found.err != nil {
		found.err = fmt.Errorf("%w; %s", found.err, howToGive(kind, name))
	}
	return found, name
}

// Secret is the registry.Builder's reader, for entries that have been through Bind.
func (f *Finder) Secret(ctx context.Context, name string) (*corev1.Secret, error) {
	found := f.lookUp(ctx, name)
	return &corev1.Secret{ObjectMeta: found.meta, Data: found.Data}, found.err
}

func (f *Finder) lookUp(ctx context.Context, name string) lookup {
	if found, ok := f.bound[name]; ok {
		return found
	}
	if secret := f.Local[name]; secret.Origin != "" {
		return lookup{Secret: secret}
	}
	return f.fromCluster(ctx, name)
}

func (f *Finder) fromCluster(ctx context.Context, name string) lookup {
	secret, err := f.Clientset.CoreV1().Secrets(f.Namespace).Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return lookup{err: errors.New("the namespace " + f.Namespace + " has no Secret " + name)}
	}
	if err != nil {
		return lookup{err: fmt.Errorf("reading the Secret %s/%s: %w", f.Namespace, name, err)}
	}
	// Nil data would tell Bind that the source needs no Secret.
	if secret.Data == nil {
		secret.Data = map[string][]byte{}
	}
	origin := "the cluster's Secret " + f.Namespace + "/" + name
	return lookup{Secret: Secret{Data: secret.Data, Origin: origin}, meta: secret.ObjectMeta}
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
	// An API type always encodes and decodes.
	patch, _ := json.Marshal(map[string]any{kind: map[string]any{"secretRef": credential}})
	_ = json.Unmarshal(patch, changed)
	return *changed
}
