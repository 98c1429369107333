package main

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"time"
)

// auditPolicy has the API server itself count what the two controllers ask of it.
const auditPolicy = `apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived, ResponseStarted]
rules:
  - level: Metadata
    userGroups: [system:serviceaccounts]
`

type auditLog string

// tally is what was asked of the API server.
type tally struct {
	since                        time.Time
	requests, writes             int
	nodeDeletes, configMapWrites int
	lastDelete                   time.Time
}

// follow returns a function that tallies all requests from now on.
func (a auditLog) follow() func() (tally, error) {
	sum := tally{since: time.Now()}
	var offset int64
	if info, err := os.Stat(string(a)); err == nil {
		offset = info.Size()
	}
	return func() (tally, error) {
		file, err := os.Open(string(a))
		if err != nil {
			return sum, err
		}
		defer func() { _ = file.Close() }()
		start := offset
		for decoder := json.NewDecoder(io.NewSectionReader(file, start, 1<<62)); ; offset = start + decoder.InputOffset() {
			var event auditEvent
			if err := decoder.Decode(&event); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
				return sum, nil
			} else if err != nil {
				return sum, err
			}
			sum.add(event)
		}
	}
}

type auditEvent struct {
	Verb           string
	ObjectRef      struct{ Resource string }
	ResponseStatus struct{ Code int }
	StageTimestamp time.Time
}

func (t *tally) add(event auditEvent) {
	t.requests++
	// An access review is a POST, but stores nothing.
	if read := event.Verb == "get" || event.Verb == "list" || event.Verb == "watch"; !read && event.ObjectRef.Resource != "selfsubjectaccessreviews" {
		if t.writes++; event.ObjectRef.Resource == "configmaps" {
			t.configMapWrites++
		}
	}
	if event.Verb == "delete" && event.ObjectRef.Resource == "nodes" && event.ResponseStatus.Code == 200 {
		t.nodeDeletes++
		t.lastDelete = event.StageTimestamp
	}
}
