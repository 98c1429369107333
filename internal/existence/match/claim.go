// Package match works out which of a provider's machines is a Node's.
package match

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/text"
)

// Source is the existence.Source for a cloud or hypervisor.
type Source struct {
	view    *View
	traits  infra.Traits
	matchBy infra.Keys
	// platforms are the Talos platforms that have a source of their own.
	platforms []string
}

var matchKeys = map[v1alpha1.MatchKey]infra.Keys{
	v1alpha1.MatchByName:       infra.ByName,
	v1alpha1.MatchByAddress:    infra.ByAddress,
	v1alpha1.MatchBySystemUUID: infra.ByUUID,
}

// New returns the Source for a provider, which may be a View. known lists all providers, so that their Nodes are left to them.
func New(provider infra.Provider, traits infra.Traits, matchBy []v1alpha1.MatchKey, known []infra.Traits) (*Source, error) {
	view, shared := provider.(*View)
	if !shared {
		view = NewView(provider)
	}
	source := &Source{view: view, traits: traits}
	for _, key := range matchBy {
		if !traits.Keys.Has(matchKeys[key]) {
			return nil, fmt.Errorf("matchBy: %s cannot find machines by %s; use %s", traits.Kind, key, traits.Keys)
		}
		source.matchBy |= matchKeys[key]
	}
	for _, other := range known {
		source.platforms = append(source.platforms, other.TalosPlatform)
	}
	return source, nil
}

// Info implements existence.Source.
func (s *Source) Info() existence.Info {
	return existence.Info{Role: existence.RoleInventory, SeesPower: !s.view.listsRentals()}
}

// Claim implements existence.Source.
func (s *Source) Claim(node *nodes.Node) (existence.Claim, bool) {
	keys := s.matchBy
	platform, _ := existence.TalosID(node.ProviderID)
	switch {
	case platform != "" && platform == s.traits.TalosPlatform:
		keys |= (infra.ByName | infra.ByAddress) & s.traits.Keys
	case platform != "" && slices.Contains(s.platforms, platform):
		return existence.Claim{}, false
	case keys != 0 && s.isBareScheme(node.ProviderID):
		return s.claimByKeys(node, keys), true
	case !existence.HasNoNativeID(node):
		return s.claimByID(node)
	}
	if keys == 0 {
		return existence.Claim{}, false
	}
	return s.claimByKeys(node, keys), true
}

// isBareScheme says whether a providerID is this provider's scheme and no more, as a template leaves it when a variable is empty.
func (s *Source) isBareScheme(providerID string) bool {
	_, rest, hasScheme := strings.Cut(providerID, "://")
	if !hasScheme || strings.Trim(rest, "/") != "" {
		return false
	}
	_, err := s.view.Parse(providerID)
	return !errors.Is(err, infra.ErrNotMine)
}

func (s *Source) claimByKeys(node *nodes.Node, keys infra.Keys) existence.Claim {
	claim := existence.Claim{Key: "node " + node.Name, By: keysOf(node, keys)}
	claim.Proof = claim.By
	if s.traits.UUIDIsID && claim.By.Has(infra.ByUUID) && node.HasFirmwareUUID() {
		claim.Proof = infra.ByUUID
	}
	if claim.By == 0 {
		claim.Problem = fmt.Sprintf("the Node has no usable %s to match by", keys)
	}
	return claim
}

func (s *Source) claimByID(node *nodes.Node) (existence.Claim, bool) {
	id, err := s.view.Parse(node.ProviderID)
	switch {
	case errors.Is(err, infra.ErrNotMine):
		return existence.Claim{}, false
	case err != nil:
		fix := "Name the machine with the Node's annotation " + v1alpha1.AnnotationProviderID
		if s.isBareScheme(node.ProviderID) {
			fix += ", or set matchBy on the source"
		}
		return existence.Claim{Problem: fmt.Sprintf("providerID %q: %v. %s", text.Clip(node.ProviderID, 200), err, fix)}, true
	}
	return existence.Claim{Key: id.Key, By: infra.ByID, Proof: infra.ByID, Scope: id.Scope, ScopeInID: id.NamesScope}, true
}
