package notify

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
)

// rig is a Queue and its receiver, on a virtual clock.
type rig struct {
	*Queue
	t       *testing.T
	started time.Time

	mu sync.Mutex
	// answer is nil while the receiver takes everything.
	answer    func(Message) error
	tries     []time.Duration
	delivered []Message
	drops     int
}

func newRig(t *testing.T) *rig {
	r := &rig{t: t, started: time.Now()}
	r.Queue = &Queue{Clock: clock.RealClock{}, Send: r.send, Sent: r.sent}
	return r
}

func (r *rig) send(_ context.Context, message Message) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.tries = append(r.tries, time.Since(r.started))
	if r.answer != nil {
		if err := r.answer(message); err != nil {
			return err
		}
	}
	r.delivered = append(r.delivered, message)
	return nil
}

func (r *rig) sent(_ string, _ error, dropped bool) {
	if dropped {
		r.drops++
	}
}

func (r *rig) answers(answer func(Message) error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.answer = answer
}

func down(Message) error { return errors.New("down") }

func (r *rig) addDeleted(count int) {
	for i := range count {
		r.Add(r.t.Context(), "pool", Event{Kind: Deleted, Node: fmt.Sprint("deleted-", i)})
	}
}

func (r *rig) addHeld(node string) {
	r.Add(r.t.Context(), "pool", Event{Kind: Held, Node: node, neededSince: time.Now()})
}

func (*rig) wait(span time.Duration) {
	time.Sleep(span)
	synctest.Wait()
}

func (r *rig) heldNodes() (names []string) {
	for _, message := range r.delivered {
		for _, event := range message.Events {
			if event.Kind == Held {
				names = append(names, event.Node)
			}
		}
	}
	return names
}

func TestRoutineEventsNeverPushOutOneThatNeedsAPerson(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.addDeleted(maxEvents + 10)
		r.addHeld("waits")
		r.wait(time.Minute)
		first := r.delivered[0]
		if len(first.Events) != maxEvents || first.LeftOut != 10 || first.Events[maxEvents-1].Node != "waits" || len(r.delivered) != 2 {
			t.Errorf("got %d messages, the first with %d events and %d left out", len(r.delivered), len(first.Events), first.LeftOut)
		}
	})
}

func TestAReceiverThatWasDownForADayStillHearsWhatNeedsAPerson(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.answers(down)
		r.addDeleted(3)
		r.addHeld("waits")
		r.wait(24 * time.Hour)
		if r.drops != 1 || r.Failure("pool") == nil || !r.ToldUntil("pool").IsZero() {
			t.Fatalf("%d drops, told until %s: %v", r.drops, r.ToldUntil("pool"), r.Failure("pool"))
		}
		r.answers(nil)
		r.wait(maxPause)
		if len(r.delivered) != 1 || len(r.delivered[0].Events) != 1 || r.delivered[0].LeftOut != 3 || r.Failure("pool") != nil {
			t.Errorf("got %+v", r.delivered)
		}
		if until := r.ToldUntil("pool"); !until.Equal(r.started) {
			t.Errorf("told until %s", until)
		}
	})
}

func TestRoutineEventsAreTriedForAnHour(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.answers(down)
		r.addDeleted(3)
		r.wait(24 * time.Hour)
		if len(r.tries) != maxTries || r.tries[maxTries-1] > 75*time.Minute || r.drops != 1 {
			t.Errorf("tried at %v, and gave up %d times", r.tries, r.drops)
		}
	})
}

func TestAPauseThatTheReceiverAsksForIsKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.answers(func(Message) error { return fmt.Errorf("it %w", &PauseError{Pause: 2 * time.Minute}) })
		r.addHeld("waits")
		r.wait(time.Minute)
		r.answers(nil)
		r.wait(time.Hour)
		if want := []time.Duration{batchDelay, batchDelay + 2*time.Minute}; !slices.Equal(r.tries, want) || len(r.delivered) != 1 {
			t.Errorf("tried at %v", r.tries)
		}
	})
}

func TestToldUntilStopsShortOfWhatHasYetToArrive(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.NoteTold("pool", r.started.Add(time.Hour))
		r.addHeld("late")
		if until := r.ToldUntil("pool"); !until.Before(r.started) {
			t.Errorf("told until %s", until)
		}
	})
}

func TestWhateverTheReceiverDoesEachNodeThatWaitsIsToldOnce(t *testing.T) {
	for seed := range uint64(30) {
		synctest.Test(t, func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			faults := rand.New(rand.NewPCG(seed, 1))
			format := formats[seed%uint64(len(formats))]
			maxBody := 900 + random.IntN(20000)
			r := newRig(t)
			r.answers(func(message Message) error {
				body, err := Body(format, message)
				if err != nil || len(body) > maxBody {
					return ErrTooLarge
				}
				return []error{nil, nil, errors.New("down"), &PauseError{Pause: time.Minute}}[faults.IntN(4)]
			})
			var want []string
			for round := range 5 {
				r.addDeleted(random.IntN(300))
				for i := range random.IntN(100) {
					want = append(want, fmt.Sprint("held-", round, "-", i))
					event := Event{Kind: Held, Node: want[len(want)-1], Reason: v1alpha1.ReasonMachineAbsent, neededSince: time.Now()}
					r.Add(t.Context(), "pool", event)
				}
				r.wait(time.Duration(random.IntN(600)) * time.Second)
			}
			r.wait(30 * 24 * time.Hour)
			if got := r.heldNodes(); !slices.Equal(got, want) {
				t.Errorf("seed %d: told of %d Nodes, want %d", seed, len(got), len(want))
			}
		})
	}
}

func TestOnlyNewsOfTheSameRecordReplacesAnEventThatNeedsAPerson(t *testing.T) {
	needs := map[Kind]func(since *metav1.MicroTime) v1alpha1.NodeCleanupStatus{
		WrongDelete: func(since *metav1.MicroTime) v1alpha1.NodeCleanupStatus {
			return v1alpha1.NodeCleanupStatus{ReturnedAt: since}
		},
		Stranded: func(since *metav1.MicroTime) v1alpha1.NodeCleanupStatus {
			return v1alpha1.NodeCleanupStatus{StrandedSince: since}
		},
		Held: func(since *metav1.MicroTime) v1alpha1.NodeCleanupStatus {
			return v1alpha1.NodeCleanupStatus{WaitingSince: since}
		},
	}
	tests := map[string]struct {
		uids []types.UID
		want int
	}{
		"one Node twice":        {[]types.UID{"first", "first"}, 1},
		"two Nodes of one name": {[]types.UID{"first", "second"}, 2},
	}
	for kind, statusSince := range needs {
		for name, test := range tests {
			t.Run(string(kind)+"/"+name, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					r := newRig(t)
					for _, uid := range test.uids {
						record := &v1alpha1.NodeCleanup{Status: statusSince(&metav1.MicroTime{Time: time.Now()})}
						record.Name = v1alpha1.RecordName("worker", uid)
						record.Spec.NodeName = "worker"
						r.Add(t.Context(), "pool", eventAbout(record, kind, time.Now()))
					}
					r.wait(time.Minute)
					if len(r.delivered) != 1 || len(r.delivered[0].Events) != test.want {
						t.Errorf("got %+v, want one message with %d events", r.delivered, test.want)
					}
				})
			})
		}
	}
}
