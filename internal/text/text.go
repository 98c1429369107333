// Package text makes strings from users and providers fit for a status, a log or a terminal.
package text

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"
	"time"
	"unicode"

	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode turns a saved file into UTF-8 with LF line ends and no byte-order mark.
func Decode(raw []byte) []byte {
	decoded, _, err := transform.Bytes(textunicode.BOMOverride(transform.Nop), raw)
	if err != nil {
		decoded = raw
	}
	lineEnds := strings.NewReplacer("\r\n", "\n", "\r", "\n")
	return []byte(lineEnds.Replace(string(decoded)))
}

// Line returns s on one line, with nothing in it that a terminal would act on.
func Line(s string) string {
	isSeparator := func(r rune) bool {
		return unicode.IsSpace(r) || !unicode.IsPrint(r)
	}
	valid := strings.ToValidUTF8(s, "?")
	words := strings.FieldsFunc(valid, isSeparator)
	return strings.Join(words, " ")
}

// Clip cuts s to at most limit bytes.
func Clip(s string, limit int) string {
	const ellipsis = "..."
	if len(s) <= limit {
		return s
	}
	head := s[:limit-len(ellipsis)]
	// The cut may have split a character.
	return strings.ToValidUTF8(head, "") + ellipsis
}

// List names the first items, up to the limit, and counts the rest.
func List(items []string, limit int) string {
	if len(items) <= limit {
		return strings.Join(items, ", ")
	}
	named := strings.Join(items[:limit], ", ")
	return fmt.Sprintf("%s and %d more", named, len(items)-limit)
}

// Count words a number of things, as in "1 Node" and "2 Nodes".
func Count(n int, thing string) string {
	if n == 1 {
		return "1 " + thing
	}
	return fmt.Sprintf("%d %ss", n, thing)
}

// FirstLine returns what a table or an event shows of a message.
func FirstLine(message string) string {
	first, _, _ := strings.Cut(message, "\n")
	return first
}

// Join lists all of the items.
func Join[S ~string](items []S) string {
	words := make([]string, len(items))
	for i, item := range items {
		words[i] = string(item)
	}
	return strings.Join(words, ", ")
}

// ShellWord quotes s where a shell needs that, for a command that a person will paste.
func ShellWord(s string) string {
	if s != "" && !strings.ContainsFunc(s, needsQuoting) {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}

func needsQuoting(r rune) bool {
	if unicode.IsLetter(r) || unicode.IsDigit(r) {
		return false
	}
	return !strings.ContainsRune("-_./:=@", r)
}

// Sentence ends a clause with a full stop, unless it ends in a command that a stop would spoil.
func Sentence(clause string) string {
	if strings.HasSuffix(clause, ".") || strings.Contains(clause, "run: ") {
		return clause
	}
	return clause + "."
}

// Time formats a time for a message.
func Time(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// Digest returns a short, stable name for its parts. Digests are stored, so the algorithm must not change.
func Digest(parts ...string) string {
	// A survey makes a digest for each Node. Most inputs fit this buffer, which stays on the stack.
	joined := make([]byte, 0, 256)
	for i, part := range parts {
		if i > 0 {
			joined = append(joined, 0)
		}
		joined = append(joined, part...)
	}
	sum := sha256.Sum256(joined)
	return hex.EncodeToString(sum[:6])
}

// SameGist says whether two messages differ only in request ids, ports, times and the like.
func SameGist(a, b string) bool { return a == b || gist(a) == gist(b) }

// gist returns a message without its spaces, and without the words that hold long numbers.
func gist(s string) string {
	// An HTTP status has three digits, and a change of status is a change of message.
	const maxDigits = 3
	var kept strings.Builder
	for word := range strings.FieldsSeq(s) {
		if countDigits(word) <= maxDigits {
			kept.WriteString(word)
		}
	}
	return kept.String()
}

func countDigits(word string) int {
	digits := 0
	for _, r := range word {
		if unicode.IsDigit(r) {
			digits++
		}
	}
	return digits
}
