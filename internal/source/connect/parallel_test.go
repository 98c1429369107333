package connect

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"

	"nodecleanup.dev/node-cleanup/internal/infra"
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

func TestAPanicGoesOnInTheCallerOnceAllWorkHasEnded(t *testing.T) {
	done := make([]bool, 3)
	defer func() {
		if cause := recover(); cause != "b" || !slices.Equal(done, []bool{true, false, true}) {
			t.Errorf("recovered %v, with %v done", cause, done)
		}
	}()
	InParallel([]string{"a", "b", "c"}, 3, func(i int, item string) {
		if item == "b" {
			panic(item)
		}
		done[i] = true
	})
}

func TestGetEachKeepsTheOrder(t *testing.T) {
	found, failure := &infra.Machine{}, errors.New("503")
	want := map[string]infra.Lookup{"found": {Machine: found}, "gone": {}, "failing": {Err: failure}}
	got := GetEach(t.Context(), []infra.ID{{Key: "found"}, {Key: "gone"}, {Key: "failing"}}, 2, func(_ context.Context, id infra.ID) (*infra.Machine, error) {
		return want[id.Key].Machine, want[id.Key].Err
	})
	if !slices.Equal(got, []infra.Lookup{want["found"], want["gone"], want["failing"]}) {
		t.Errorf("got %v", got)
	}
}
