package testbed

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/lifecycle"
	"nodecleanup.dev/node-cleanup/internal/notify"
)

// Chat is a chat tool on loopback, which takes a pool's notifications.
type Chat struct {
	pool   *Pool
	mu     sync.Mutex
	events []notify.Event
}

// StartChat starts a Chat, and stores its URL in a Secret.
func (p *Pool) StartChat() *Chat {
	p.t.Helper()
	chat := &Chat{pool: p}
	server := httptest.NewServer(http.HandlerFunc(chat.take))
	p.t.Cleanup(server.Close)
	p.SetSecret(chat.secretName(), map[string][]byte{"url": []byte(server.URL)})
	return chat
}

func (c *Chat) secretName() string { return c.pool.Name + "-chat" }

// Notify is an edit that has a policy notify the Chat.
func (c *Chat) Notify(spec *v1alpha1.NodeCleanupPolicySpec) {
	spec.Notify = &v1alpha1.Notify{SecretRef: v1alpha1.SecretRef{Name: c.secretName()}}
}

func (c *Chat) take(w http.ResponseWriter, request *http.Request) {
	var message notify.Message
	if err := json.NewDecoder(request.Body).Decode(&message); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.events = append(c.events, message.Events...)
}

// Await waits until the events about Nodes of the member's name are of exactly those kinds, in that order, and returns them.
func (c *Chat) Await(member *Member, want ...notify.Kind) (events []notify.Event) {
	c.pool.t.Helper()
	Eventually(c.pool.t, func() error {
		c.mu.Lock()
		defer c.mu.Unlock()
		events = nil
		var kinds []notify.Kind
		for _, event := range c.events {
			if event.Node == member.Name {
				events = append(events, event)
				kinds = append(kinds, event.Kind)
			}
		}
		if !slices.Equal(kinds, want) {
			return fmt.Errorf("the chat was told %v of %s, want %v", kinds, member.Name, want)
		}
		return nil
	})
	return events
}

// AwaitMassFailure waits for a message about a mass failure whose sources have answered, and returns its event.
func (c *Chat) AwaitMassFailure() (event notify.Event) {
	c.pool.t.Helper()
	Eventually(c.pool.t, func() error {
		c.mu.Lock()
		defer c.mu.Unlock()
		for _, event = range slices.Backward(c.events) {
			if event.Kind == notify.MassFailure && !strings.Contains(event.Message, string(lifecycle.MachineNotAsked)) {
				return nil
			}
		}
		return fmt.Errorf("the chat was only told %+v", c.events)
	})
	return event
}
