package registry

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/existence/trust"
	"nodecleanup.dev/node-cleanup/internal/existence/trust/sourceset"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/policy"
	"nodecleanup.dev/node-cleanup/internal/source/connect"
	"nodecleanup.dev/node-cleanup/internal/source/hostprobe"
	"nodecleanup.dev/node-cleanup/internal/text"
)

// Builder turns a policy's sources into groups.
type Builder struct {
	// Secret reads a Secret from the operator's namespace. Its error is shown to the user.
	Secret func(ctx context.Context, name string) (*corev1.Secret, error)
	Leases nodes.LeaseReader
	Memory *existence.Memory
	Now    func() time.Time
	// The rest is optional. Wrap is given each source that is built, and a name that changes with its settings and credential.
	Wrap    func(name string, source existence.Source) existence.Source
	Dial    connect.DialFunc
	Observe func(kind string, outcome connect.Outcome, took time.Duration)
	// Probe takes the place of dialling silent Nodes' hosts.
	Probe existence.Prober
	// SettledAt is that of sourceset.Config.
	SettledAt time.Time

	mu     sync.Mutex
	gates  map[string]versionedGate
	shared map[string]*sharedEnv
}

type versionedGate struct {
	version string
	gate    *connect.Gate
}

type sharedEnv struct {
	*connect.Env
	users int
}

type prepared struct {
	entry   v1alpha1.Source
	digest  string
	env     *connect.Env
	version secretVersion
	err     error
}

// Groups returns one group for each kind of source. Those of existing that have not changed are kept.
func (b *Builder) Groups(ctx context.Context, p *policy.Policy, existing existence.Groups) existence.Groups {
	var kinds []string
	byKind := map[string][]prepared{}
	for i, entry := range p.Spec.Sources {
		kind, secretName := Describe(entry)
		if byKind[kind] == nil {
			kinds = append(kinds, kind)
		}
		env, version, err := b.env(ctx, kind, secretName)
		byKind[kind] = append(byKind[kind], prepared{entry, p.SourceDigests[i], env, version, err})
	}

	probe := b.Probe
	if probe == nil {
		probe = hostprobe.New(b.Dial)
	}
	groups := make(existence.Groups, len(kinds))
	for i, kind := range kinds {
		config := sourceset.Config{Kind: kind, Memory: b.Memory, Leases: b.Leases, Probe: probe, Now: b.Now, SettledAt: b.SettledAt}
		for _, p := range byKind[kind] {
			settings, _ := json.Marshal(p.entry) // An API type always encodes.
			config.Version = text.Digest(config.Version, string(settings), p.version.data)
			config.FormerVersion = text.Digest(config.FormerVersion, string(settings), p.version.resource)
		}
		groups[i] = existing.WithVersion(config.Version)
		if groups[i] == nil {
			groups[i] = b.group(config, byKind[kind])
		}
	}
	return groups
}

func (b *Builder) group(config sourceset.Config, entries []prepared) *existence.Group {
	group := &existence.Group{Kind: config.Kind, Version: config.Version}
	for i, p := range entries {
		named := sourceset.Source{Name: config.Kind, Digest: p.digest, HasSecret: p.env != nil && p.env.Secret != nil}
		if len(entries) > 1 {
			named.Name = fmt.Sprintf("%s-%d", config.Kind, i+1)
		}
		if p.err == nil {
			env, release := b.share(p)
			named.Source, p.err = Build(p.entry, env)
			named.Scrub = env.Scrub
			named.FailureNote = env.Secret.UnreadNote()
			group.Closers = append(group.Closers, release)
		}
		if p.err != nil {
			named.Source = broken{kind: config.Kind, problem: p.err.Error()}
			group.Problems = append(group.Problems, named.Name+": "+p.err.Error())
		} else if b.Wrap != nil {
			named.Source = b.Wrap(config.Version+"/"+named.Name, named.Source)
		}
		group.SeesPower = group.SeesPower || named.Source.Info().SeesPower
		config.Sources = append(config.Sources, named)
	}
	group.Checker = trust.New(config)
	return group
}

// share gives all sources with the same settings and credential one Env, and so one client, session and view. The last release closes it.
func (b *Builder) share(p prepared) (_ *connect.Env, release func()) {
	p.entry.MatchBy = nil
	settings, _ := json.Marshal(p.entry) // An API type always encodes.
	key := string(settings) + p.version.data
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.shared == nil {
		b.shared = map[string]*sharedEnv{}
	}
	env := cmp.Or(b.shared[key], &sharedEnv{Env: p.env})
	env.users++
	b.shared[key] = env
	return env.Env, sync.OnceFunc(func() {
		b.mu.Lock()
		env.users--
		last := env.users == 0
		if last {
			delete(b.shared, key)
		}
		b.mu.Unlock()
		if last {
			env.Close()
		}
	})
}

// secretVersion tells one credential from the next.
type secretVersion struct {
	// data changes with the Secret's data, and resource with its labels and annotations too.
	data, resource string
}

func versionOf(secret *corev1.Secret) secretVersion {
	data, _ := json.Marshal(secret.Data) // A map of bytes always encodes, with sorted keys.
	// The digest reaches records. With the UID in it, their readers cannot try passwords against it.
	return secretVersion{text.Digest(string(secret.UID), string(data)), string(secret.UID) + "/" + secret.ResourceVersion}
}

// env returns what a client of that kind needs, and a version that changes with the Secret.
func (b *Builder) env(ctx context.Context, kind, secretName string) (*connect.Env, secretVersion, error) {
	env := &connect.Env{Now: b.Now, Dial: b.Dial, Leases: b.Leases}
	if b.Observe != nil {
		env.Observe = func(outcome connect.Outcome, took time.Duration) { b.Observe(kind, outcome, took) }
	}
	var version secretVersion
	if secretName != "" {
		secret, err := b.Secret(ctx, secretName)
		if err != nil {
			return nil, secretVersion{err.Error(), err.Error()}, fmt.Errorf("%w%s", err, b.expectedKeys(kind, secretName))
		}
		env.Secret = &connect.Secret{Name: secretName, Data: secret.Data}
		version = versionOf(secret)
	}
	env.Gate = b.gate(kind+"/"+secretName, version.data)
	return env, version, nil
}

// expectedKeys has the source itself say what its Secret must hold.
func (b *Builder) expectedKeys(kind, secretName string) string {
	var entry v1alpha1.Source
	if json.Unmarshal(fmt.Appendf(nil, `{%q: {"secretRef": {"name": %q}}}`, kind, secretName), &entry) != nil {
		return ""
	}
	if described, _ := Describe(entry); described != kind {
		return ""
	}
	_, err := Build(entry, &connect.Env{Secret: &connect.Secret{Name: secretName}, Now: b.Now, Dial: b.Dial, Gate: &connect.Gate{}})
	if err == nil {
		return ""
	}
	return "; " + err.Error()
}

// gate lets all policies that share a credential share its quota, its pauses and its failed login.
func (b *Builder) gate(key, version string) *connect.Gate {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.gates == nil {
		b.gates = map[string]versionedGate{}
	}
	if known, ok := b.gates[key]; !ok || known.version != version {
		b.gates[key] = versionedGate{version, &connect.Gate{}}
	}
	return b.gates[key].gate
}
