package existence

import (
	"fmt"
	"net/netip"
	"strings"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/text"
)

// HasNoNativeID says whether the Node's providerID is missing, or one that no cloud issued.
func HasNoNativeID(node *nodes.Node) bool {
	return infra.NamesNoMachine(node.ProviderID)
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

// AnnotateCommand points a Node to the machine that it runs on, if that is known.
func AnnotateCommand(node, providerID string) string {
	value := "<the new providerID>"
	if providerID != "" {
		value = text.ShellWord(providerID)
	}
	return fmt.Sprintf("kubectl annotate node %s --overwrite %s=%s", node, v1alpha1.AnnotationProviderID, value)
}
