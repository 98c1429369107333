package sources

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/existence/connect"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/policy"
	"nodecleanup.dev/node-cleanup/internal/text"
)

// Builder turns a policy's sources into panels.
type Builder struct {
	// Secret reads a Secret from the operator's namespace. Its error is shown to the user.
	Secret func(ctx context.Context, name string) (*corev1.Secret, error)
	Leases nodes.LeaseReader
	Memory *existence.Memory
	Now    func() time.Time
	// Dial and Observe are optional.
	Dial    connect.DialFunc
	Observe func(kind string, outcome connect.Outcome, took time.Duration)

	mu    sync.Mutex
	gates map[string]versionedGate
}

type versionedGate struct {
	version string
	gate    *connect.Gate
}

// Panel is a policy's sources of one kind, and what is wrong with their settings.
type Panel struct {
	*existence.Panel
	Problems []string
}

// Panels are all of a policy's sources.
type Panels []Panel

// Cover says whether any of the sources owns the Node.
func (ps Panels) Cover(node *nodes.Node) bool {
	return slices.ContainsFunc(ps, func(p Panel) bool { return p.Claims(node) })
}

// CanFind says whether any of the sources could find the Node's machine once the Node is deleted.
func (ps Panels) CanFind(node *nodes.Node) bool {
	return slices.ContainsFunc(ps, func(p Panel) bool { return !p.ByHeartbeat() && p.Claims(node) })
}

// Health describes a policy as far as its sources and the cluster's Nodes tell.
func (ps Panels) Health(set policy.Set, p *policy.Policy, cluster []*nodes.Node) policy.Health {
	health := policy.Health{Policy: p, Reach: set.Reach(p, cluster, ps.Cover), NoSourceFix: Fix}
	for _, panel := range ps {
		health.Misconfigured = append(health.Misconfigured, panel.Problems...)
		health.Surveys = append(health.Surveys, policy.Survey{Kind: panel.Kind, Trust: panel.Trust()})
	}
	return health
}

type prepared struct {
	entry v1alpha1.Source
	env   *connect.Env
	err   error
}

// Panels returns one panel for each kind of source. Those of existing that have not changed are kept.
func (b *Builder) Panels(ctx context.Context, entries []v1alpha1.Source, existing Panels) Panels {
	var kinds []string
	byKind, versions := map[string][]prepared{}, map[string]string{}
	for _, entry := range entries {
		kind, secretName := Describe(entry)
		if byKind[kind] == nil {
			kinds = append(kinds, kind)
		}
		env, version, err := b.Env(ctx, kind, secretName)
		settings, _ := json.Marshal(entry) // An API type always encodes.
		byKind[kind] = append(byKind[kind], prepared{entry, env, err})
		versions[kind] = text.Digest(versions[kind], string(settings), version)
	}

	panels := make(Panels, len(kinds))
	for i, kind := range kinds {
		if kept := slices.IndexFunc(existing, func(p Panel) bool { return p.Version == versions[kind] }); kept >= 0 {
			panels[i] = existing[kept]
		} else {
			panels[i] = b.panel(kind, versions[kind], byKind[kind])
		}
	}
	return panels
}

func (b *Builder) panel(kind, version string, entries []prepared) Panel {
	var panel Panel
	members := make([]existence.Member, len(entries))
	for i, p := range entries {
		members[i].Name = kind
		if len(entries) > 1 {
			members[i].Name = fmt.Sprintf("%s-%d", kind, i+1)
		}
		if p.err == nil {
			members[i].Source, p.err = Build(p.entry, p.env)
			members[i].Scrub = p.env.Scrub
		}
		if p.err != nil {
			members[i].Source = broken{kind: kind, problem: p.err.Error()}
			panel.Problems = append(panel.Problems, members[i].Name+": "+p.err.Error())
		}
	}
	panel.Panel = existence.NewPanel(kind, version, members, b.Memory, b.Leases, b.Now)
	return panel
}

// Env returns what a client of that kind needs, and a version that changes with the Secret.
func (b *Builder) Env(ctx context.Context, kind, secretName string) (*connect.Env, string, error) {
	env := &connect.Env{Now: b.Now, Dial: b.Dial, Leases: b.Leases}
	if b.Observe != nil {
		env.Observe = func(outcome connect.Outcome, took time.Duration) { b.Observe(kind, outcome, took) }
	}
	version := ""
	if secretName != "" {
		secret, err := b.Secret(ctx, secretName)
		if err != nil {
			return nil, err.Error(), fmt.Errorf("%w%s", err, b.expectedKeys(kind, secretName))
		}
		env.Secret = &connect.Secret{Name: secretName, Data: secret.Data}
		version = string(secret.UID) + "/" + secret.ResourceVersion
	}
	env.Gate = b.gate(kind+"/"+secretName, version)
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

// broken stands in for a source that cannot be built. It answers Unknown for every Node that may be its own.
type broken struct{ kind, problem string }

func (b broken) Claim(node *nodes.Node) (existence.Claim, bool) {
	owner := KindFor(node)
	anyID := !slices.ContainsFunc(Traits(), func(t existence.Traits) bool { return t.Kind == b.kind && len(t.IDPrefixes) > 0 })
	return existence.Claim{Problem: b.problem}, anyID || owner == "" || owner == b.kind
}

func (broken) Look(context.Context, existence.Query) []existence.Finding { return nil }

func (broken) Manner() existence.Manner { return existence.Manner{} }
