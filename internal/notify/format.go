package notify

import (
	"encoding/json"
	"errors"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
)

// ErrTooLarge means that a message is more than its format or its receiver takes. One with fewer events may pass.
var ErrTooLarge = errors.New("the message is too large")

// The tools count characters, and a text has no more of those than of bytes.
const (
	maxSlackText   = 3000
	maxDiscordText = 2000
	// maxText is what ntfy shows as a message. It also keeps a card far below the 28 KB that Teams takes.
	maxText = 4096
	// maxTeamsLines bounds the markup that a card needs around its text.
	maxTeamsLines = 50
	// discordSuppressEmbeds keeps Discord from showing a preview of any link.
	discordSuppressEmbeds = 1 << 2
)

type object = map[string]any

// Body returns what is posted for a message, or ErrTooLarge.
func Body(format v1alpha1.NotifyFormat, message Message) ([]byte, error) {
	var body any
	var fits bool
	switch format {
	case v1alpha1.NotifySlack:
		plain := joinLines(message.lines, line.plain)
		body = slackBody(message, plain)
		fits = len(plain) <= maxSlackText
	case v1alpha1.NotifyDiscord:
		body = object{"content": message.Text, "allowed_mentions": object{"parse": []string{}}, "flags": discordSuppressEmbeds}
		fits = len(message.Text) <= maxDiscordText
	case v1alpha1.NotifyTeams:
		body = teamsBody(message)
		fits = len(message.Text) <= maxText && len(message.lines) <= maxTeamsLines
	case v1alpha1.NotifyText:
		body = object{"text": message.Text}
		fits = len(message.Text) <= maxText
	default:
		return json.Marshal(message)
	}
	if !fits {
		return nil, ErrTooLarge
	}
	return json.Marshal(body)
}

// slackBody has the text in a plain_text block, in which Slack makes no link or mention. The top-level text is what a push notification shows.
func slackBody(message Message, plain string) object {
	section := object{"type": "section", "text": object{"type": "plain_text", "text": plain, "emoji": false}}
	headline := message.lines[:min(len(message.lines), 2)]
	return object{"text": joinLines(headline, line.plain), "mrkdwn": false, "blocks": []object{section}}
}

// teamsBody is an Adaptive Card, as a Workflows webhook wants it. Unlike a TextBlock, a TextRun has no Markdown.
func teamsBody(message Message) object {
	blocks := make([]object, len(message.lines))
	for i, l := range message.lines {
		blocks[i] = object{"type": "RichTextBlock", "inlines": []object{{"type": "TextRun", "text": l.plain()}}}
	}
	card := object{"$schema": "http://adaptivecards.io/schemas/adaptive-card.json", "type": "AdaptiveCard", "version": "1.2", "body": blocks}
	attachment := object{"contentType": "application/vnd.microsoft.card.adaptive", "contentUrl": nil, "content": card}
	return object{"type": "message", "attachments": []object{attachment}}
}
