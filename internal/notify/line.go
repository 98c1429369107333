package notify

import (
	"regexp"
	"strings"

	"nodecleanup.dev/node-cleanup/internal/text"
)

// maxQuoteLength bounds one piece of text from outside, in bytes.
const maxQuoteLength = 700

// line is one line of a message's text.
type line []span

type span struct {
	text string
	// isQuoted marks a command, or text that may come from a Node, a provider or a person.
	isQuoted bool
}

func own(words string) span { return span{text: words} }

// lookAlikes take the place of what ends a span of code, or begins a mention in some chat tool. No name or id has any of those.
var lookAlikes = strings.NewReplacer("`", "'", "<", "\u2039", ">", "\u203a", "@", "\uff20")

// webScheme finds the links that a chat tool may follow even inside code. The scheme of a providerID, such as hcloud://, must stay.
var webScheme = regexp.MustCompile(`(?i)(https?|ftp|mailto):`)

// quoted returns text that mentions nobody and links nowhere, and whose names and ids can still be pasted into a command.
func quoted(outside string) span {
	inert := webScheme.ReplaceAllString(lookAlikes.Replace(text.Line(outside)), "$1[:]")
	return span{text: text.Clip(inert, maxQuoteLength), isQuoted: true}
}

// markdown sets what is quoted as code, in which no markup counts.
func (l line) markdown() string {
	var out strings.Builder
	for _, s := range l {
		// Two backticks in a row would open a longer span of code.
		if s.isQuoted && s.text != "" {
			out.WriteString("`" + s.text + "`")
		} else {
			out.WriteString(s.text)
		}
	}
	return out.String()
}

// plain is for a field that the chat tool reads no markup in.
func (l line) plain() string {
	var out strings.Builder
	for _, s := range l {
		out.WriteString(s.text)
	}
	return out.String()
}

func joinLines(lines []line, render func(line) string) string {
	rendered := make([]string, len(lines))
	for i, l := range lines {
		rendered[i] = render(l)
	}
	return strings.Join(rendered, "\n")
}
