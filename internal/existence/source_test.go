package existence_test

import (
	"context"
	"slices"
	"testing"

	"nodecleanup.dev/node-cleanup/internal/existence"
)

// observer is a Source with none of the optional methods.
type observer struct{ existence.Source }

func (observer) Observe(_ context.Context, request existence.Request) []existence.Observation {
	return slices.Repeat([]existence.Observation{{State: existence.StateRunning}}, len(request.Subjects))
}

// inventory is a Source with all of them.
type inventory struct{ observer }

func (inventory) Identify(context.Context, existence.IdentifyRequest) []existence.Identification {
	return []existence.Identification{{Candidate: existence.Candidate{Identity: &existence.Identity{Machine: "fake://1"}}}}
}

func (inventory) Takeovers(context.Context, existence.Request) []existence.Takeover {
	return []existence.Takeover{{Found: true}}
}

var oneSubject = existence.Request{Subjects: make([]existence.Subject, 1)}

func TestOnlyAnIdentifierNamesAMachine(t *testing.T) {
	request := existence.IdentifyRequest{Request: oneSubject}
	if got := existence.Identify(t.Context(), observer{}, request)[0]; !got.Exists() || got.Identity != nil {
		t.Errorf("a plain source said %+v", got)
	}
	if got := existence.Identify(t.Context(), inventory{}, request)[0]; got.Identity == nil {
		t.Errorf("an Identifier said %+v", got)
	}
}

func TestOnlyATakeoverFinderSeesATakeover(t *testing.T) {
	if got := existence.FindTakeovers(t.Context(), observer{}, oneSubject)[0]; got != (existence.Takeover{}) {
		t.Errorf("a plain source said %+v", got)
	}
	if got := existence.FindTakeovers(t.Context(), inventory{}, oneSubject)[0]; !got.Found {
		t.Errorf("a TakeoverFinder said %+v", got)
	}
}
