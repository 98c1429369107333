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
	return []byte(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(decoded)))
}

// Line returns s on one line, with nothing in it that a terminal would act on.
func Line(s string) string {
	return strings.Join(strings.FieldsFunc(strings.ToValidUTF8(s, "?"), func(r rune) bool {
		return unicode.IsSpace(r) || !unicode.IsPrint(r)
	}), " ")
}

// Clip cuts s to at most limit bytes.
func Clip(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	return strings.ToValidUTF8(s[:limit-3], "") + "..."
}

// List names the first few items and counts the rest.
func List(items []string, most int) string {
	if len(items) <= most {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:most], ", "), len(items)-most)
}

// Join lists all of the items.
func Join[S ~string](items []S) string {
	words := make([]string, len(items))
	for i, item := range items {
		words[i] = string(item)
	}
	return strings.Join(words, ", ")
}

// ShellWord quotes s, if it needs it, for a command that a person will paste.
func ShellWord(s string) string {
	special := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("-_./:=@", r)
	}
	if s != "" && !strings.ContainsFunc(s, special) {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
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

// Digest returns a short, stable name for its parts. Digests are stored, so it must not change.
func Digest(parts ...string) string {
	// Most fit the buffer, which stays on the stack. There is a digest for each Node in each survey.
	joined := make([]byte, 0, 256)
	for _, part := range parts {
		joined = append(append(joined, part...), 0)
	}
	sum := sha256.Sum256(joined[:max(len(joined)-1, 0)])
	return hex.EncodeToString(sum[:6])
}

// SameGist says whether two messages differ only in request ids, ports, times and the like.
func SameGist(a, b string) bool { return a == b || gist(a) == gist(b) }

func gist(s string) string {
	var kept strings.Builder
	for word := range strings.FieldsSeq(s) {
		digits := 0
		for _, r := range word {
			if unicode.IsDigit(r) {
				digits++
			}
		}
		// Three digits are an HTTP status, which matters.
		if digits <= 3 {
			kept.WriteString(word)
		}
	}
	return kept.String()
}
