package status

import (
	"regexp"
	"strings"

	"nodecleanup.dev/node-cleanup/internal/cli/terminal"
	"nodecleanup.dev/node-cleanup/internal/text"
)

const (
	// ScreenColumns is the width of the text. Only a name in a command that is longer than a line goes beyond it.
	ScreenColumns = 100
	labelWidth    = len(IfScrapped)
	// valueWidth is what a Page's row leaves after its margin, its label and the gap.
	valueWidth = ScreenColumns - labelWidth - 4
	itemMargin = "  "
	// maxProse bounds a passage, since a provider's error can be long.
	maxProse = 4 * (ScreenColumns - 10)
)

// screen lays text out within ScreenColumns. It counts bytes, of which no character has fewer than it takes columns.
type screen struct{ *terminal.Page }

func (s screen) row(style terminal.Style, label, value string) {
	s.rows(style, label, wrapProse(value, valueWidth))
}

func (s screen) command(label, command string) {
	s.rows(terminal.Bold, label, wrapCommand(command, valueWidth))
}

func (s screen) rows(style terminal.Style, label string, lines []string) {
	s.LabelWidth = labelWidth
	for _, line := range lines {
		s.Row(style, label, "%s", line)
		label = ""
	}
}

func (s screen) paragraph(style terminal.Style, message string) {
	for _, line := range wrapMessage(message, ScreenColumns) {
		s.Line(style, "%s", line)
	}
}

// item indents all lines of a message but the first a little further.
func (s screen) item(message string) {
	lines := wrapMessage(message, ScreenColumns-2*len(itemMargin))
	s.Quote(itemMargin, strings.Join(lines, "\n"+itemMargin))
}

// commandInMessage finds the command after a "run: ", up to the end of its sentence.
var commandInMessage = regexp.MustCompile(`^(.*?[Rr]un:) (kubectl .*?)(?:\.(?: |$)|$)`)

// wrapMessage gives each command lines of its own, with no full stop, so that it can be copied whole.
func wrapMessage(message string, width int) []string {
	var lines []string
	rest := text.Line(message)
	for {
		match := commandInMessage.FindStringSubmatch(rest)
		if match == nil {
			return append(lines, wrapProse(rest, width)...)
		}
		lines = append(lines, wrapProse(match[1], width)...)
		lines = append(lines, wrapCommand(match[2], width)...)
		rest = rest[len(match[0]):]
	}
}

func wrapProse(prose string, width int) []string {
	words := strings.Fields(text.Clip(text.Line(prose), maxProse))
	for i, word := range words {
		words[i] = text.Clip(word, width)
	}
	return fill(words, width)
}

// wrapCommand ends each line but the last with a backslash, as a shell wants.
func wrapCommand(command string, width int) []string {
	const continuation = ` \`
	if len(command) <= width {
		return []string{command}
	}
	lines := fill(strings.Fields(command), width-len(continuation))
	for i := range len(lines) - 1 {
		lines[i] += continuation
	}
	return lines
}

func fill(words []string, width int) []string {
	var lines []string
	for _, word := range words {
		last := len(lines) - 1
		if last >= 0 && len(lines[last])+1+len(word) <= width {
			lines[last] += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	return lines
}
