package registry

import (
	"context"
	"slices"

	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// broken stands in for a source that cannot be built. It answers Unknown for every Node that may be its own.
type broken struct{ kind, problem string }

func (b broken) Claim(node *nodes.Node) (existence.Claim, bool) {
	owner := KindFor(node)
	// A kind with no prefix of its own, such as the webhook, may be meant for any providerID.
	hasPrefix := slices.ContainsFunc(Traits(), func(t infra.Traits) bool { return t.Kind == b.kind && len(t.IDPrefixes) > 0 })
	mayBeMine := !hasPrefix || owner == "" || owner == b.kind
	return existence.Claim{Problem: b.problem}, mayBeMine
}

func (broken) Observe(context.Context, existence.Request) []existence.Observation { return nil }

func (broken) Info() existence.Info { return existence.Info{} }
