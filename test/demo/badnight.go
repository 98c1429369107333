package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/cli/status"
	"nodecleanup.dev/node-cleanup/internal/notify"
	"nodecleanup.dev/node-cleanup/test/controlplane"
)

// zoneB is what the last scene loses. No earlier scene touches it.
var zoneB = []string{"zone-b-1", "zone-b-2", "zone-b-3", "zone-b-4", "zone-b-5"}

// chat stands in for a chat tool.
type chat struct {
	server *httptest.Server
	// massFailures gets the text of each message about one.
	massFailures chan string
}

func badNightScene() scene {
	c := &chat{massFailures: make(chan string, 16)}
	steps := []step{
		c.start,
		kubectl("patch", "ncp", policyName, "--type=merge", "-p", `{"spec":{"notify":{"secretRef":{"name":"chat"}},"limits":{"settleFor":"1h"}}}`),
	}
	var held, gone []state
	for _, name := range zoneB {
		steps = append(steps, do(destroy, name))
		held = append(held, recordIs(name, v1alpha1.PhaseHeld, "3/3", v1alpha1.ReasonMassFailure))
		gone = append(gone, nodeIs(name, deleted))
	}
	return scene{
		title: "A bad night: a whole zone fails",
		promise: "A message must arrive before anything is deleted, with the time at which the Nodes will go.\n" +
			"status must explain it on one screen, and its own command must end the wait.",
		topics: zoneB[:1], loses: zoneB,
		steps: append(steps, c.showFirstMessage, see(held...), command("status"), followAdvice, see(gone...), command("status")),
	}
}

func (c *chat) start(ctx context.Context, s *stage) error {
	c.server = httptest.NewServer(http.HandlerFunc(c.take))
	context.AfterFunc(ctx, c.server.Close)
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: controlplane.Namespace, Name: "chat"}, StringData: map[string]string{"url": c.server.URL}}
	return s.cluster.Client.Create(ctx, secret)
}

func (c *chat) take(w http.ResponseWriter, request *http.Request) {
	var message notify.Message
	if err := json.NewDecoder(request.Body).Decode(&message); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	if slices.ContainsFunc(message.Events, func(event notify.Event) bool { return event.Kind == notify.MassFailure }) {
		c.massFailures <- message.Text
	}
}

func (c *chat) showFirstMessage(ctx context.Context, s *stage) error {
	select {
	case text := <-c.massFailures:
		s.screen.line("chat", "a message arrives")
		s.screen.block(indent("| ", text))
	case <-time.After(patience):
		return fmt.Errorf("no message came. The operator's log:\n%s", s.operator.Log())
	case <-ctx.Done():
		return ctx.Err()
	}
	if slices.ContainsFunc(s.watch.sightings(), sighting.harms) {
		return errors.New("a Node was cordoned or deleted before the message came")
	}
	return nil
}

// followAdvice runs the command that status gives for letting the Nodes go now.
func followAdvice(ctx context.Context, s *stage) error {
	output, err := s.run(ctx, "status", "-o", "json")
	if err != nil {
		return err
	}
	var report status.Report
	if err := json.Unmarshal(output, &report); err != nil {
		return err
	}
	for _, choice := range report.Groups[0].Choices {
		if choice.Purpose == status.ToGoNow {
			return command(strings.Fields(strings.TrimPrefix(choice.Command, "kubectl node-cleanup "))...)(ctx, s)
		}
	}
	return fmt.Errorf("status has no such command: %s", output)
}
