// Package registry builds the source that a policy's entry names.
package registry

import (
	"cmp"
	"errors"
	"strings"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/existence/match"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/source/connect"
)

type settings interface{ SecretName() string }

type kind struct {
	traits infra.Traits
	// secret says whether the entry is of this kind, and names its Secret.
	secret func(v1alpha1.Source) (string, bool)
	build  func(entry v1alpha1.Source, env *connect.Env, known []infra.Traits) (existence.Source, error)
}

func plain[S settings](name string, field func(v1alpha1.Source) *S, build func(S, *connect.Env) (existence.Source, error)) kind {
	return kind{
		traits: infra.Traits{Kind: name},
		secret: func(entry v1alpha1.Source) (string, bool) {
			if field(entry) == nil {
				return "", false
			}
			return (*field(entry)).SecretName(), true
		},
		build: func(entry v1alpha1.Source, env *connect.Env, _ []infra.Traits) (existence.Source, error) {
			return build(*field(entry), env)
		},
	}
}

func cloud[S settings](traits infra.Traits, field func(v1alpha1.Source) *S, build func(S, *connect.Env) (infra.Provider, error)) kind {
	k := plain(traits.Kind, field, nil)
	k.traits = traits
	k.build = func(entry v1alpha1.Source, env *connect.Env, known []infra.Traits) (existence.Source, error) {
		if env.Provider == nil {
			provider, err := build(*field(entry), env)
			if err != nil {
				return nil, err
			}
			env.Provider = match.NewView(provider)
		}
		return match.New(env.Provider, traits, entry.MatchBy, known)
	}
	return k
}

// Traits lists every kind of source.
func Traits() []infra.Traits {
	var all []infra.Traits
	for _, k := range kinds {
		all = append(all, k.traits)
	}
	return all
}

// Describe returns an entry's kind, and the name of its Secret if it has one.
func Describe(entry v1alpha1.Source) (kind, secret string) {
	for _, k := range kinds {
		if secret, ok := k.secret(entry); ok {
			return k.traits.Kind, secret
		}
	}
	return "", ""
}

// Build returns the entry's source. It makes no call. Pass what the source says through env.Scrub.
func Build(entry v1alpha1.Source, env *connect.Env) (_ existence.Source, failure error) {
	defer existence.OnPanic(func(err error) { failure = errors.New(env.Scrub(err.Error())) })
	for _, k := range kinds {
		if _, ok := k.secret(entry); !ok {
			continue
		}
		source, err := k.build(entry, env, Traits())
		// An encrypted value is the cause of whatever else is wrong with it.
		err = cmp.Or(env.Secret.CheckDecrypted(), err)
		if err != nil {
			return nil, errors.New(env.Scrub(err.Error()))
		}
		return source, nil
	}
	return nil, errors.New("the entry names no kind of source that this version knows")
}

// KindFor returns the kind of source that owns the Node by its providerID alone, or "".
func KindFor(node *nodes.Node) string {
	platform, _ := existence.TalosID(node.ProviderID)
	best := ""
	longest := 0
	for _, traits := range Traits() {
		if platform != "" && platform == traits.TalosPlatform {
			return traits.Kind
		}
		for _, prefix := range traits.IDPrefixes {
			if strings.HasPrefix(node.ProviderID, prefix) && len(prefix) > longest {
				best = traits.Kind
				longest = len(prefix)
			}
		}
	}
	return best
}
