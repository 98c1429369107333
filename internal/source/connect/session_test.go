package connect

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"
)

func TestASessionSignsInAtMostOnceARound(t *testing.T) {
	errDown := errors.New("down")
	now, signIns := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC), 0
	session := &Session[int]{Now: func() time.Time { return now }}
	for _, round := range []struct {
		name         string
		after        time.Duration
		signInStands time.Duration
		signInErr    error
		refuse       bool

		wantTokens []int
		wantErr    error
	}{
		{name: "the first", signInStands: time.Hour, wantTokens: []int{1}},
		{name: "kept", after: time.Hour - time.Second, wantTokens: []int{1}},
		{name: "at its end", after: time.Second, signInStands: time.Hour, wantTokens: []int{2}},
		{name: "an old and a new one refused", signInStands: time.Hour, refuse: true, wantTokens: []int{2, 3}},
		{name: "after a refusal", signInStands: time.Hour, refuse: true, wantTokens: []int{4}},
		{name: "a failure", signInErr: errDown, wantErr: errDown},
		{name: "a failure that stands", signInStands: PasswordPause, signInErr: errDown, wantErr: errDown},
		{name: "during the pause", after: PasswordPause - time.Second, wantErr: errDown},
		{name: "after the pause", after: time.Second, wantTokens: []int{7}},
	} {
		now = now.Add(round.after)
		session.SignIn = func(context.Context) (int, time.Time, error) {
			signIns++
			return signIns, now.Add(round.signInStands), round.signInErr
		}
		var tokens []int
		err := session.Use(t.Context(), func(token int) {
			if tokens = append(tokens, token); round.refuse {
				session.Refuse()
			}
		})
		if !errors.Is(err, round.wantErr) || !slices.Equal(tokens, round.wantTokens) {
			t.Errorf("%s: got %v, %v", round.name, tokens, err)
		}
	}
}
