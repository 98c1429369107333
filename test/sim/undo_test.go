package sim

import (
	"testing"
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
)

// outcome plays a scenario to its end, and returns its tally.
func outcome(t *testing.T, s scenario) Tally {
	t.Helper()
	told := tell(t, s)
	told.settle()
	if told.violation != nil {
		told.fail("%s", told.violation.detail)
	}
	return told.tally
}

func TestWhatBecomesOfAMachineThatLosesItsNode(t *testing.T) {
	vanishes := event{kind: vanish, span: 90 * minute}
	isCutOff := event{kind: partition, span: 30 * minute}
	deletedBy := func(by deleter) event { return event{at: 2 * minute, kind: deleteNode, deleter: by} }
	boots := func(from disk) event { return event{at: 30 * minute, kind: reboot, span: minute, disk: from} }
	for name, c := range map[string]struct {
		events              []event
		edit                func(*settings)
		restored, givenBack int
		leftOut             cause
	}{
		"its kubelet runs on":             {events: []event{vanishes}, restored: 1},
		"under a time-out":                {events: []event{vanishes}, edit: func(s *settings) { s.sources = leaseOnly }, restored: 1},
		"while the operator is down":      {events: []event{vanishes, {at: time.Hour, kind: restart, span: time.Hour}}, restored: 1},
		"it boots":                        {events: []event{vanishes, boots(usualDisk)}, givenBack: 1},
		"it is installed anew":            {events: []event{vanishes, boots(wipedDisk)}},
		"under Manual":                    {events: []event{vanishes}, edit: func(s *settings) { s.manualRestore = true }, leftOut: causeManual},
		"after its record has gone":       {events: []event{vanishes}, edit: func(s *settings) { s.shortRecords = true }, leftOut: causeExpired},
		"a cloud controller deletes it":   {events: []event{isCutOff, deletedBy(cloudController)}, restored: 1},
		"a person deletes it":             {events: []event{isCutOff, deletedBy(person)}, restored: 1},
		"a person drains and deletes it":  {events: []event{isCutOff, deletedBy(carefulPerson)}, leftOut: causeCordoned},
		"a person deletes it while Ready": {events: []event{deletedBy(person)}, leftOut: causeNotSilent},
		"no operator sees the delete":     {events: []event{isCutOff, {kind: restart, span: 5 * minute}, deletedBy(cloudController)}, leftOut: causeUnseen},
		"it is deleted again at once":     {events: []event{{kind: keepDeleting, variant: 2, span: time.Hour}}, restored: 1, leftOut: causeFight},
		"it is deleted again and again":   {events: []event{{kind: keepDeleting, variant: 1, span: time.Hour}}, restored: 3, leftOut: causeTooOften},
		"it had taken over the Node of a destroyed machine": {
			events: []event{
				{kind: replace, variant: sameName | sameNodeName, span: time.Second},
				{at: 65 * time.Second, kind: vanish, span: time.Hour},
			},
			leftOut: causeTerminated,
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := plain(c.events...)
			if c.edit != nil {
				c.edit(&s.pools[0])
			}
			tally := outcome(t, s)
			if len(tally.Waits) != c.restored || tally.GivenBack != c.givenBack {
				t.Errorf("%d Nodes were restored and %d given back their labels, want %d and %d", len(tally.Waits), tally.GivenBack, c.restored, c.givenBack)
			}
			wantLeftOut := choose(c.leftOut == noCause, 0, 1)
			if tally.Stranded != 0 || sum(tally.LeftOut) != wantLeftOut || tally.LeftOut[string(c.leftOut)] != wantLeftOut {
				t.Errorf("%d machines are stranded, and %v left out; want the cause %q", tally.Stranded, tally.LeftOut, c.leftOut)
			}
		})
	}
}

func TestARestoredNodeIsNotDeletedAgainOnTheSameCloudsWord(t *testing.T) {
	s := tell(t, plain(
		event{kind: hide, span: 5 * time.Hour, at: minute},
		event{kind: partition, span: 30 * minute},
		event{at: time.Hour, kind: partition, span: 3 * time.Hour},
	))
	s.expect(29*minute, "m1", "")
	s.expect(3*time.Hour, "m1", v1alpha1.ReasonVerdictRefuted)
}
