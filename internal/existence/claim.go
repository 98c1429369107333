package existence

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/text"
)

// Cloud is the Source for a cloud or hypervisor. It decides which machine is a Node's.
type Cloud struct {
	provider Provider
	traits   Traits
	matchBy  Keys
	// platforms are the Talos platforms that have a source of their own.
	platforms []string
}

// NewCloud returns the Source for a provider. known lists all providers, so that their Nodes are left to them.
func NewCloud(provider Provider, traits Traits, matchBy []v1alpha1.MatchKey, known []Traits) (*Cloud, error) {
	cloud := &Cloud{provider: provider, traits: traits}
	keyOf := map[v1alpha1.MatchKey]Keys{v1alpha1.MatchByName: ByName, v1alpha1.MatchByAddress: ByAddress, v1alpha1.MatchBySystemUUID: ByUUID}
	for _, key := range matchBy {
		if !traits.Keys.Has(keyOf[key]) {
			return nil, fmt.Errorf("matchBy: %s cannot find machines by %s; use %s", traits.Kind, key, traits.Keys)
		}
		cloud.matchBy |= keyOf[key]
	}
	for _, other := range known {
		cloud.platforms = append(cloud.platforms, other.TalosPlatform)
	}
	return cloud, nil
}

// Manner implements Source.
func (c *Cloud) Manner() Manner { return Manner{} }

// Claim implements Source.
func (c *Cloud) Claim(node *nodes.Node) (Claim, bool) {
	keys := c.matchBy
	switch platform, _ := TalosID(node.ProviderID); {
	case platform != "" && platform == c.traits.TalosPlatform:
		keys |= (ByName | ByAddress) & c.traits.Keys
	case platform != "" && slices.Contains(c.platforms, platform):
		return Claim{}, false
	case !HasNoNativeID(node):
		return c.claimByID(node)
	}
	if keys == 0 {
		return Claim{}, false
	}
	claim := Claim{Key: "node " + node.Name, By: keysOf(node, keys)}
	claim.Proof = claim.By
	if c.traits.UUIDIsID && claim.By.Has(ByUUID) {
		claim.Proof = ByUUID
	}
	if claim.By == 0 {
		claim.Problem = fmt.Sprintf("the Node has no usable %s to match by", keys)
	}
	return claim, true
}

func (c *Cloud) claimByID(node *nodes.Node) (Claim, bool) {
	id, err := c.provider.Parse(node.ProviderID)
	switch {
	case errors.Is(err, ErrNotMine):
		return Claim{}, false
	case err != nil:
		return Claim{Problem: fmt.Sprintf("providerID %q: %v", text.Clip(node.ProviderID, 200), err)}, true
	}
	return Claim{Key: id.Key, By: ByID, Proof: ByID, Scope: id.Scope, ScopeInID: id.NamesScope}, true
}

// HasNoNativeID says whether the Node's providerID is missing, or one that no cloud issued.
func HasNoNativeID(node *nodes.Node) bool {
	scheme, _, _ := strings.Cut(node.ProviderID, "://")
	return slices.Contains([]string{"", "k3s", "rke2", "talos"}, scheme) && !strings.HasPrefix(node.ProviderID, "://")
}

// TalosID reads talos://<platform>/<ip>. The platform is empty for any other providerID.
func TalosID(providerID string) (platform string, address netip.Addr) {
	rest, ok := strings.CutPrefix(providerID, "talos://")
	if !ok {
		return "", netip.Addr{}
	}
	platform, ip, _ := strings.Cut(rest, "/")
	address, _ = netip.ParseAddr(ip)
	return platform, address.Unmap()
}

// String names the keys as a policy's matchBy does.
func (k Keys) String() string {
	var names []string
	for i, name := range []string{"providerID", "Name", "Address", "SystemUUID"} {
		if k.Has(1 << i) {
			names = append(names, name)
		}
	}
	return strings.Join(names, " or ")
}
