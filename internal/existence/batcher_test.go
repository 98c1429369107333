package existence_test

import (
	"context"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// countingChecker answers each question with its Node's name, and notes the size of each round.
type countingChecker struct {
	existence.Checker
	rounds     []int
	surveys    int
	nextSurvey time.Time
	heartbeat  bool
	owns       string
}

func (c *countingChecker) Round(_ context.Context, _ existence.Pool, questions []existence.Question) (answers []existence.Answer) {
	c.rounds = append(c.rounds, len(questions))
	for _, question := range questions {
		answers = append(answers, existence.Answer{Sources: []v1alpha1.SourceVerdict{{Message: question.Node.Name}}})
	}
	return answers
}

func (c *countingChecker) SurveyStep(context.Context, existence.Pool) {
	c.surveys, c.nextSurvey = c.surveys+1, c.nextSurvey.Add(time.Hour)
}

func (c *countingChecker) NextIdentifyStep() time.Time            { return time.Time{} }
func (c *countingChecker) NextSurveyStep(time.Duration) time.Time { return c.nextSurvey }
func (c *countingChecker) Claims(node *nodes.Node) bool           { return node.Name == c.owns }
func (c *countingChecker) ByHeartbeat() bool                      { return c.heartbeat }

func newBatcher(now *time.Time) (*existence.Batcher, *countingChecker) {
	checker := &countingChecker{nextSurvey: *now}
	return &existence.Batcher{
		Checker: checker, Now: func() time.Time { return *now }, GatherFor: time.Second, Worked: func() {},
		Pool: func() existence.Pool { return existence.Pool{} }, Interval: func() time.Duration { return 50 * time.Second },
	}, checker
}

func TestQuestionsShareRoundsThatKeepTheirDistance(t *testing.T) {
	start := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	now := start
	batcher, checker := newBatcher(&now)
	for _, step := range []struct {
		what            string
		at, next        time.Duration
		routine, direct int
		rounds          []int
	}{
		{"the first survey", 0, time.Hour, 0, 0, nil},
		{"questions gather", 0, time.Second, 2, 0, nil},
		{"a direct question neither waits nor mixes", 0, time.Second, 1, 1, []int{1}},
		{"the round", time.Second, time.Hour, 0, 0, []int{3}},
		{"a straggler waits a fifth of the interval", 2 * time.Second, 11 * time.Second, 1, 0, nil},
		{"its round", 11 * time.Second, time.Hour, 1, 0, []int{2}},
	} {
		now, checker.rounds = start.Add(step.at), nil
		for i := range step.routine + step.direct {
			batcher.Ask(existence.Question{Node: &nodes.Node{}, Direct: i < step.direct}, func(existence.Answer) {})
		}
		if next := batcher.Step(t.Context()).Sub(start); next != step.next || !slices.Equal(checker.rounds, step.rounds) || checker.surveys != 1 {
			t.Errorf("%s: got the rounds %v and %d surveys, and the next step at %s", step.what, checker.rounds, checker.surveys, next)
		}
	}
}

func TestEachOfManyAskersGetsItsOwnAnswer(t *testing.T) {
	now := time.Now()
	batcher, _ := newBatcher(&now)
	batcher.GatherFor, batcher.Interval = 0, func() time.Duration { return 0 }
	var answered atomic.Int32
	const askers = 200
	for i := range askers {
		go batcher.Ask(existence.Question{Node: &nodes.Node{Name: strconv.Itoa(i)}, Direct: i%2 == 0}, func(answer existence.Answer) {
			if answered.Add(1); answer.Sources[0].Message != strconv.Itoa(i) {
				t.Errorf("asker %d got the answer about %s", i, answer.Sources[0].Message)
			}
		})
	}
	for answered.Load() < askers {
		batcher.Step(t.Context())
	}
}

func TestARoundThatAStopCutShortGivesNoAnswer(t *testing.T) {
	now := time.Now()
	batcher, _ := newBatcher(&now)
	ctx, stop := context.WithCancel(t.Context())
	stop()
	batcher.Ask(existence.Question{Node: &nodes.Node{}, Direct: true}, func(existence.Answer) { t.Error("it was answered") })
	batcher.Step(ctx)
}

func TestAHeartbeatCoversANodeButCannotFindItsMachine(t *testing.T) {
	groups := existence.Groups{{Checker: &countingChecker{owns: "a", heartbeat: true}, Version: "1"}, {Checker: &countingChecker{owns: "b"}, Version: "2"}}
	for name, want := range map[string][2]bool{"a": {true, false}, "b": {true, true}, "c": {false, false}} {
		if node := (&nodes.Node{Name: name}); [2]bool{groups.Cover(node), groups.CanFind(node)} != want {
			t.Errorf("%s: want it covered and findable: %v", name, want)
		}
	}
	if groups.WithVersion("2") != groups[1] || groups.WithVersion("3") != nil {
		t.Error("a group is not found by its version")
	}
}
