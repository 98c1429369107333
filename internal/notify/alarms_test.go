package notify

import (
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/outlook"
	"nodecleanup.dev/node-cleanup/internal/policy"
)

var defaultPolicy = policy.Resolve(&v1alpha1.NodeCleanupPolicy{}, false)

func minute(n int) time.Time { return time.Date(2030, 1, 1, 0, n, 0, 0, time.UTC) }

func micro(t time.Time) *metav1.MicroTime { return &metav1.MicroTime{Time: t} }

func withFalse(conditionType string, since time.Time) v1alpha1.NodeCleanupPolicyStatus {
	condition := metav1.Condition{Type: conditionType, Status: metav1.ConditionFalse, LastTransitionTime: metav1.NewTime(since)}
	return v1alpha1.NodeCleanupPolicyStatus{Conditions: []metav1.Condition{condition}}
}

func TestAMassFailureThatSpreadsIsToldAtItsStartAndOnceTheSourcesHaveAnswered(t *testing.T) {
	for name, test := range map[string]struct {
		toldUntil    *metav1.MicroTime
		neverAnswers bool
		want         []int
	}{
		"from its start":                    {want: []int{1, 6, 8}},
		"after a restart":                   {toldUntil: micro(minute(1)), want: []int{6, 8}},
		"after a restart that came later":   {toldUntil: micro(minute(8))},
		"with a Node that is never checked": {neverAnswers: true, want: []int{1, 11}},
	} {
		alarms := NewAlarms(v1alpha1.NodeCleanupPolicyStatus{NotifiedUntil: test.toldUntil})
		var told []int
		for now := 1; now < 30; now++ {
			// One Node fails in each of the first three minutes, and is checked five minutes later.
			var failure outlook.Group
			for failed := 1; failed <= min(now, 3); failed++ {
				node := outlook.Node{Since: minute(failed)}
				if now >= failed+5 && (failed > 1 || !test.neverAnswers) {
					node.AnsweredAt = minute(failed + 5)
				}
				failure.Nodes = append(failure.Nodes, node)
			}
			if raised := alarms.Raise(defaultPolicy, v1alpha1.NodeCleanupPolicyStatus{}, &failure, minute(now)); len(raised.Events) > 0 {
				told = append(told, now)
			}
		}
		if !slices.Equal(told, test.want) {
			t.Errorf("%s: told in the minutes %v, want %v", name, told, test.want)
		}
	}
}

func TestASourceIsToldOfOnceItHasFailedForTwoGraceWindows(t *testing.T) {
	status := withFalse(v1alpha1.ConditionSourcesAnswering, minute(0))
	alarms := NewAlarms(status)
	if early := alarms.Raise(defaultPolicy, status, nil, minute(9)); len(early.Events) > 0 || !early.WakeAt.Equal(minute(10)) {
		t.Errorf("after nine minutes: %+v", early)
	}
	due := alarms.Raise(defaultPolicy, status, nil, minute(10))
	if len(due.Events) != 1 || due.Events[0].Kind != SourceFailing {
		t.Fatalf("after ten minutes: %+v", due)
	}
	status.NotifiedUntil = micro(due.Events[0].neededSince)
	for _, again := range []*Alarms{alarms, NewAlarms(status)} {
		if raised := again.Raise(defaultPolicy, status, nil, minute(11)); len(raised.Events) > 0 {
			t.Errorf("it is told again: %+v", raised)
		}
	}
}

func TestABlindSourceIsToldAfterARestartOnlyIfItNeverWas(t *testing.T) {
	for toldUntil, want := range map[int]int{4: 1, 5: 0} {
		stored := withFalse(v1alpha1.ConditionSourcesTrusted, minute(5))
		stored.NotifiedUntil = micro(minute(toldUntil))
		// The restart's survey gives the condition a new date.
		raised := NewAlarms(stored).Raise(defaultPolicy, withFalse(v1alpha1.ConditionSourcesTrusted, minute(9)), nil, minute(9))
		if len(raised.Events) != want || raised.AlreadyTold.IsZero() != (want == 1) {
			t.Errorf("told until minute %d: got %+v", toldUntil, raised)
		}
	}
}

func TestARecordShowsWhatWasNeverTold(t *testing.T) {
	type status = v1alpha1.NodeCleanupStatus
	const twoDays = 48 * 60
	for name, test := range map[string]struct {
		status status
		now    int
		want   []Kind
	}{
		"a wait that was told":          {status{WaitingSince: micro(minute(5))}, 9, nil},
		"a later wait":                  {status{WaitingSince: micro(minute(6))}, 9, []Kind{Held}},
		"a wait that was interrupted":   {status{Interrupted: &v1alpha1.InterruptedCount{WaitingSince: micro(minute(6))}}, 9, []Kind{Held}},
		"a wrong delete, and a pod":     {status{ReturnedAt: micro(minute(6)), StrandedSince: micro(minute(7))}, 9, []Kind{WrongDelete, Stranded}},
		"one that was undone long ago":  {status{ReturnedAt: micro(minute(6))}, twoDays, nil},
		"one that has yet to be undone": {status{ReturnedAt: micro(minute(6)), Reason: v1alpha1.ReasonMachineReturned}, twoDays, []Kind{WrongDelete}},
	} {
		var kinds []Kind
		for _, event := range Untold(&v1alpha1.NodeCleanup{Status: test.status}, minute(5), minute(test.now)) {
			kinds = append(kinds, event.Kind)
		}
		if !slices.Equal(kinds, test.want) {
			t.Errorf("%s: got %v", name, kinds)
		}
	}
}
