package talos

import (
	"fmt"
	"net/netip"
	"testing"

	"nodecleanup.dev/node-cleanup/test/doubles/talosdouble"
	"nodecleanup.dev/node-cleanup/test/heap"
)

func TestEndlessListsOfMembersCostAFixedAmount(t *testing.T) {
	for name, fault := range map[string]talosdouble.Fault{"large entries": talosdouble.EndlessLarge, "small entries": talosdouble.EndlessSmall} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			for i := byte(4); i <= 7; i++ {
				r.join(talosdouble.Member{Name: fmt.Sprint("cp-", i), Address: netip.AddrFrom4([4]byte{127, 0, 1, i}), ControlPlane: true}, born)
			}
			r.SetFault(talosdouble.Everyone, fault)
			cost := heap.Peak(func() { r.expectUnknown("the repl") })
			t.Logf("seven lists cost %d MiB", cost)
			if cost > heap.RefusedReplies {
				t.Errorf("that is more than %d MiB", heap.RefusedReplies)
			}
			r.SetFault(talosdouble.Everyone, talosdouble.None)
			r.expect("w-1:witness w-3:gone")
		})
	}
}

func TestFiveControlPlanesCanEachListFiveThousandMembers(t *testing.T) {
	r := newRig(t)
	for i := byte(4); i <= 5; i++ {
		r.join(talosdouble.Member{Name: fmt.Sprint("cp-", i), Address: netip.AddrFrom4([4]byte{127, 0, 1, i}), ControlPlane: true}, born)
	}
	for i := range 5000 {
		r.Add(talosdouble.Member{Name: fmt.Sprintf("worker-%d.rack-1.example.com", i), Address: netip.AddrFrom4([4]byte{127, 1, byte(i >> 8), byte(i)})})
	}
	r.expect("w-1:witness w-3:gone")
}
