package connect

import (
	"slices"
	"testing"
	"testing/synctest"
)

func TestWorkThatHangsHoldsOneSlot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for atOnce, want := range map[int][]string{1: {"", "", ""}, 2: {"", "b", "c"}} {
			done, release := make([]string, 3), make(chan struct{})
			go InParallel([]string{"hangs", "b", "c"}, atOnce, func(i int, item string) {
				if item == "hangs" {
					<-release
				}
				done[i] = item
			})
			synctest.Wait()
			if !slices.Equal(done, want) {
				t.Errorf("%d at once: got %q, want %q", atOnce, done, want)
			}
			close(release)
		}
	})
}
