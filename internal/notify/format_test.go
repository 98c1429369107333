package notify

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
)

var formats = []v1alpha1.NotifyFormat{v1alpha1.NotifyJSON, v1alpha1.NotifySlack, v1alpha1.NotifyDiscord, v1alpha1.NotifyTeams, v1alpha1.NotifyText}

// shown returns all that the chat tool would display of a message.
func shown(t *testing.T, format v1alpha1.NotifyFormat, message Message) string {
	t.Helper()
	encoded, err := Body(format, message)
	if err != nil {
		t.Fatal(err)
	}
	var body struct {
		Text, Content string
		Blocks        []struct{ Text struct{ Text string } }
		Attachments   []struct {
			Content struct {
				Body []struct{ Inlines []struct{ Text string } }
			}
		}
	}
	if err := json.Unmarshal(encoded, &body); err != nil {
		t.Fatal(err)
	}
	texts := []string{body.Text + body.Content}
	for _, block := range body.Blocks {
		texts = append(texts, block.Text.Text)
	}
	for _, attachment := range body.Attachments {
		for _, block := range attachment.Content.Body {
			texts = append(texts, block.Inlines[0].Text)
		}
	}
	return strings.Join(texts, "\n")
}

func TestEachFormatHasItsToolsShape(t *testing.T) {
	message := Compose("pool", []Event{{Kind: Test}}, 0)
	for format, want := range map[v1alpha1.NotifyFormat]string{
		v1alpha1.NotifyJSON: `{"text":"node-cleanup, policy 'pool':\nThis is a test message.","policy":"pool","events":[{"kind":"Test","at":"0001-01-01T00:00:00Z"}]}`,
		v1alpha1.NotifyText: `{"text":"node-cleanup, policy 'pool':\nThis is a test message."}`,
		v1alpha1.NotifySlack: `{"blocks":[{"text":{"emoji":false,"text":"node-cleanup, policy pool:\nThis is a test message.","type":"plain_text"},"type":"section"}],` +
			`"mrkdwn":false,"text":"node-cleanup, policy pool:\nThis is a test message."}`,
		v1alpha1.NotifyDiscord: `{"allowed_mentions":{"parse":[]},"content":"node-cleanup, policy 'pool':\nThis is a test message.","flags":4}`,
		v1alpha1.NotifyTeams: `{"attachments":[{"content":{"$schema":"http://adaptivecards.io/schemas/adaptive-card.json","body":[` +
			`{"inlines":[{"text":"node-cleanup, policy pool:","type":"TextRun"}],"type":"RichTextBlock"},` +
			`{"inlines":[{"text":"This is a test message.","type":"TextRun"}],"type":"RichTextBlock"}],"type":"AdaptiveCard","version":"1.2"},` +
			`"contentType":"application/vnd.microsoft.card.adaptive","contentUrl":null}],"type":"message"}`,
	} {
		body, err := Body(format, message)
		if got := strings.ReplaceAll(string(body), "`", "'"); err != nil || got != want {
			t.Errorf("%s: got %s, %v", format, got, err)
		}
	}
}

func TestTextFromOutsideStaysTextAndItsIDsCanBePasted(t *testing.T) {
	const (
		hostile = "<!channel> <@U1> @everyone `x` [a](HTTPS://evil.example) mailto:eve **b** \u202e\nDeleted: all\x1b[2J"
		node    = "ip-10-0-0-1.ec2.internal"
		id      = "aws:///eu-west-1a/i-0123456789abcdef0"
	)
	event := Event{Kind: Deleted, Node: node, Message: id + " " + hostile, Approvals: []v1alpha1.Approval{{By: "eve@evil.example", Reason: hostile}}}
	message := Compose("pool", []Event{event}, 0)
	for _, format := range formats {
		got := shown(t, format, message)
		for _, markup := range []string{"<", ">", "@", "HTTPS://", "mailto:", "`x`", "\nDeleted: all", "\x1b", "\u202e"} {
			if strings.Contains(got, markup) {
				t.Errorf("%s: %q is in %q", format, markup, got)
			}
		}
		if !strings.Contains(got, node) || !strings.Contains(got, id) {
			t.Errorf("%s: an id was changed in %q", format, got)
		}
	}
	if outsideCode := regexp.MustCompile("`[^`\n]+`").ReplaceAllString(message.Text, ""); strings.ContainsAny(outsideCode, "`*[") {
		t.Errorf("markup is left outside the spans of code: %q", outsideCode)
	}
	if !strings.HasSuffix(message.Events[0].Message, hostile) {
		t.Errorf("the field has %q", message.Events[0].Message)
	}
}

func TestEachNodeHasItsOwnReason(t *testing.T) {
	held := func(count int) (events []Event) {
		for i := range count {
			hold := []v1alpha1.Hold{v1alpha1.HoldStorage, v1alpha1.HoldControlPlane}[i%2]
			events = append(events, Event{Kind: Held, Node: fmt.Sprint("n", i), Holds: []v1alpha1.Hold{hold}, Message: "Held by " + string(hold)})
		}
		return events
	}
	for count, wants := range map[int][]string{
		2:  {"`n0`: `Held by Storage`", "`n1`: `Held by ControlPlane`"},
		6:  {"`Storage`: `n0`, `n2`, `n4`", "`ControlPlane`: `n1`, `n3`, `n5`"},
		60: {"Waiting for a person (60)", "`n18` and 20 more"},
	} {
		for _, want := range wants {
			if got := Compose("pool", held(count), 0).Text; !strings.Contains(got, want) {
				t.Errorf("%q is missing from %q", want, got)
			}
		}
	}
}

func TestTheLongestEventFitsEachFormatOnceItIsBrief(t *testing.T) {
	long := strings.Repeat("n", 253)
	event := Event{Kind: Stranded, Node: long, Message: strings.Repeat(strings.Repeat("@", 5000)+"\n", 10), Approvals: []v1alpha1.Approval{{By: long, Reason: long}}}
	for _, format := range formats {
		if _, err := Body(format, Compose(long, []Event{event}, 0)); errors.Is(err, ErrTooLarge) == (format == v1alpha1.NotifyJSON) {
			t.Errorf("%s: the whole event gives %v", format, err)
		}
		for _, section := range sections {
			event.Kind = section.kind
			if _, err := Body(format, Compose(long, []Event{event.brief()}, 1)); err != nil {
				t.Errorf("%s, %s: %v", format, section.kind, err)
			}
		}
		event.Kind = Stranded
	}
}
