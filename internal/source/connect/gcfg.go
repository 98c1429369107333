package connect

import (
	"fmt"
	"slices"
	"strings"
)

// Setting is one line of a cloud controller manager's INI file.
type Setting struct {
	// Section is in lower case, and Subsection is what follows it in quotes. A section's header is a Setting with no Key.
	Section, Subsection string
	Key, Value          string
	// CutShort is true if the value runs straight into a comment.
	CutShort bool
}

// maxContinuations bounds the further lines over which one value may run.
const maxContinuations = 65

// ParseGcfg reads those sections of a file. A file that a cloud controller manager accepts must give
// the same password here, and INI libraries differ from its gcfg on quotes, backslashes and backticks.
// gcfg itself refuses files that people write for us, such as one with user_id or a Windows path. FuzzGcfg holds the two together.
func ParseGcfg(file, content string, sections ...string) ([]Setting, error) {
	var settings []Setting
	var header Setting
	lines := strings.Split(content, "\n")
	for i := 0; i < len(lines); i++ {
		line := strings.TrimLeft(lines[i], " \t")
		if strings.HasPrefix(line, "[") {
			header = parseHeader(line)
			settings = append(settings, header)
			continue
		}
		if line == "" || startsComment(line[0]) {
			continue
		}
		if !slices.Contains(sections, header.Section) {
			continue
		}
		setting, continuations, ok := parseSetting(line, lines[i+1:])
		if !ok {
			return nil, fmt.Errorf(`%s: the value on line %d does not end; write it in double quotes, with \" for " and \\ for \`, file, i+1)
		}
		setting.Section = header.Section
		setting.Subsection = header.Subsection
		settings = append(settings, setting)
		i += continuations
	}
	return settings, nil
}

// parseHeader reads [section] or [section "subsection"].
func parseHeader(line string) Setting {
	beforeQuote, afterQuote, _ := strings.Cut(strings.TrimPrefix(line, "["), `"`)
	name, _, closed := strings.Cut(beforeQuote, "]")
	header := Setting{Section: strings.ToLower(strings.TrimSpace(name))}
	// A quote after the closing bracket belongs to a comment.
	if !closed {
		header.Subsection, _, _ = strings.Cut(afterQuote, `"`)
	}
	return header
}

// parseSetting reads key = value, and says how many of the following lines continue the value. ok is false if the value does not end.
func parseSetting(line string, following []string) (setting Setting, continuations int, ok bool) {
	keyEnd := strings.IndexAny(line, "=#;")
	if keyEnd < 0 || line[keyEnd] != '=' {
		// A name alone switches a setting on.
		name, _ := scanValue(line)
		return Setting{Key: name, Value: "true"}, 0, true
	}
	key := strings.TrimSpace(line[:keyEnd])
	raw := line[keyEnd+1:]
	joint := ""
	if isPasswordKey(key) {
		// gcfg keeps the blanks on both sides of a line break, and so does an empty pair of quotes in its place.
		joint = `""`
	} else {
		// Text from a web page may have a no-break space here.
		raw = strings.TrimSpace(raw)
	}

	value, ending := scanValue(raw)
	for ending == continued && continuations < min(len(following), maxContinuations) {
		raw = strings.TrimSuffix(raw, `\`) + joint + following[continuations]
		continuations++
		value, ending = scanValue(raw)
	}
	if ending != complete {
		return Setting{}, 0, false
	}

	_, afterValue, _ := strings.Cut(raw, value)
	cutShort := afterValue != "" && startsComment(afterValue[0])
	return Setting{Key: key, Value: withoutSingleQuotes(key, value), CutShort: cutShort}, continuations, true
}

// ending is how the text of a value ends.
type ending int

const (
	complete ending = iota
	continued
	openQuote
)

// escapes hold within double quotes. Outside them, only \" does.
var escapes = map[string]byte{`\"`: '"', `\\`: '\\', `\n`: '\n', `\t`: '\t'}

// scanValue reads up to a comment. Double quotes protect #, ; and outer spaces, and allow escapes.
func scanValue(raw string) (string, ending) {
	raw = strings.TrimLeft(raw, " \t")
	var value []byte
	// kept is the length of the value without the unquoted blanks at its end.
	kept := 0
	quoted := false
	for i := 0; i < len(raw); i++ {
		c := raw[i]
		if !quoted && startsComment(c) {
			break
		}
		if !quoted && raw[i:] == `\` {
			return string(value), continued
		}
		pair := raw[i:min(i+2, len(raw))]
		unescaped, isEscape := escapes[pair]
		switch {
		case c == '"':
			quoted = !quoted
		case pair == `\"`, quoted && isEscape:
			value = append(value, unescaped)
			i++
		default:
			value = append(value, c)
		}
		if quoted || !isBlank(c) {
			kept = len(value)
		}
	}
	if quoted {
		return "", openQuote
	}
	return string(value[:kept]), complete
}

// withoutSingleQuotes forgives a habit from shell scripts, except in a password, where the quotes may be part of the value.
func withoutSingleQuotes(key, value string) string {
	if isPasswordKey(key) {
		return value
	}
	rest, opens := strings.CutPrefix(value, "'")
	inner, closes := strings.CutSuffix(rest, "'")
	if opens && closes {
		return inner
	}
	return value
}

func isPasswordKey(key string) bool {
	return strings.HasSuffix(strings.ToLower(key), "password")
}

func startsComment(c byte) bool { return c == '#' || c == ';' }

func isBlank(c byte) bool { return c == ' ' || c == '\t' }
