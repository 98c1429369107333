package nodes

import (
	"net/netip"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// PodCIDRs are a Node's pod address ranges, joined by commas. One string is the least that a summary can hold.
type PodCIDRs string

// PodCIDRsOf returns the ranges of a Node.
func PodCIDRsOf(node *corev1.Node) PodCIDRs {
	if len(node.Spec.PodCIDRs) == 0 {
		return PodCIDRs(node.Spec.PodCIDR)
	}
	return PodCIDRs(strings.Join(node.Spec.PodCIDRs, ","))
}

// Overlap returns the first of the other's ranges that shares an address with one of these.
func (c PodCIDRs) Overlap(other PodCIDRs) (_ netip.Prefix, found bool) {
	for _, ours := range c.prefixes() {
		for _, theirs := range other.prefixes() {
			if ours.Overlaps(theirs) {
				return theirs, true
			}
		}
	}
	return netip.Prefix{}, false
}

func (c PodCIDRs) prefixes() []netip.Prefix {
	var prefixes []netip.Prefix
	for cidr := range strings.SplitSeq(string(c), ",") {
		if prefix, err := netip.ParsePrefix(cidr); err == nil {
			prefixes = append(prefixes, prefix)
		}
	}
	return prefixes
}
