package nodes

import (
	"os"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestTheManualListsEveryMarker(t *testing.T) {
	manual, err := os.ReadFile("../../docs/still-here.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, m := range markers {
		name := m.key
		if m.value != "" {
			name += "=" + m.value
		}
		if !strings.Contains(string(manual), "`"+name+"`") {
			t.Errorf("the manual lacks %s", name)
		}
	}
}

func TestANodeWithTwoManagersNamesAllThatWouldBeDestroyed(t *testing.T) {
	node := From(&corev1.Node{ObjectMeta: metav1.ObjectMeta{
		Labels:     map[string]string{"karpenter.sh/nodepool": "default"},
		Finalizers: []string{"karpenter.sh/termination", "topolvm.io/node"},
	}})
	managers, destroys := node.Markers.Managers()
	if managers != "Karpenter and TopoLVM" || destroys != destroysMachine+", and "+destroysClaims {
		t.Errorf("got %q, which %q", managers, destroys)
	}
}

func TestEveryMarkerHasABit(t *testing.T) {
	if lastBit := Markers(1) << (len(markers) - 1); lastBit == 0 {
		t.Errorf("Markers has no room for %d markers", len(markers))
	}
}
