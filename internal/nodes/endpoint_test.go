package nodes

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestTheKubeletIsLookedForAtTheFirstInternalIPOfEachFamily(t *testing.T) {
	internal := func(ip string) corev1.NodeAddress {
		return corev1.NodeAddress{Type: corev1.NodeInternalIP, Address: ip}
	}
	external := corev1.NodeAddress{Type: corev1.NodeExternalIP, Address: "127.0.0.9"}
	for want, addresses := range map[string][]corev1.NodeAddress{
		"[]":                            {external, {Type: corev1.NodeHostName, Address: "w"}},
		"[127.0.0.2:10250]":             {external, internal("127.0.0.2"), internal("127.0.0.3")},
		"[127.0.0.3:10250]":             {internal("::ffff:127.0.0.3")},
		"[127.0.0.9:10250]":             {external, internal(external.Address)},
		"[127.0.0.2:10250 [::1]:10250]": {internal("::1"), internal("127.0.0.2")},
	} {
		node := &corev1.Node{Status: corev1.NodeStatus{Addresses: addresses}}
		node.Status.DaemonEndpoints.KubeletEndpoint.Port = 10250
		if got := fmt.Sprint(From(node).KubeletEndpoints()); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
