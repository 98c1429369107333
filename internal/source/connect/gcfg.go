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

const mostContinuations = 64

// ParseGcfg reads those sections of a file. One that a cloud controller manager accepts must give
// the same password here, and INI libraries differ from its gcfg on quotes, backslashes and backticks.
func ParseGcfg(file, content string, sections ...string) ([]Setting, error) {
	var settings []Setting
	var section, subsection string
	lines := strings.Split(content, "\n")
	for i := 0; i < len(lines); i++ {
		number, line := i+1, strings.TrimLeft(lines[i], " \t")
		if header, ok := strings.CutPrefix(line, "["); ok {
			name, rest, _ := strings.Cut(header, `"`)
			name, _, closed := strings.Cut(name, "]")
			if subsection, _, _ = strings.Cut(rest, `"`); closed {
				subsection = ""
			}
			section = strings.ToLower(strings.TrimSpace(name))
			settings = append(settings, Setting{Section: section, Subsection: subsection})
			continue
		}
		if !slices.Contains(sections, section) || line == "" || line[0] == '#' || line[0] == ';' {
			continue
		}
		end := strings.IndexAny(line, "=#;")
		if end < 0 || line[end] != '=' {
			// A name alone switches a setting on.
			name, _ := scanValue(line)
			settings = append(settings, Setting{Section: section, Subsection: subsection, Key: name, Value: "true"})
			continue
		}
		key, raw := strings.TrimSpace(line[:end]), line[end+1:]
		if !strings.HasSuffix(strings.ToLower(key), "password") {
			// Text from a web page may have a no-break space here.
			raw = strings.TrimSpace(raw)
		}
		value, ending := scanValue(raw)
		for ending == continued && i+1 < len(lines) && i-number < mostContinuations {
			i++
			raw = strings.TrimSuffix(raw, `\`) + lines[i]
			value, ending = scanValue(raw)
		}
		if ending != complete {
			return nil, fmt.Errorf(`%s: the value on line %d does not end; write it in double quotes, with \" for " and \\ for \`, file, number)
		}
		_, rest, _ := strings.Cut(raw, value)
		settings = append(settings, Setting{section, subsection, key, withoutSingleQuotes(key, value), strings.IndexAny(rest, "#;") == 0})
	}
	return settings, nil
}

type ending int

const (
	complete ending = iota
	continued
	openQuote
)

// scanValue reads up to a comment. Double quotes protect #, ; and outer spaces, and allow escapes.
func scanValue(raw string) (string, ending) {
	raw = strings.TrimLeft(raw, " \t")
	var value []byte
	kept, quoted := 0, false
	for i := 0; i < len(raw); i++ {
		c := raw[i]
		switch {
		case !quoted && (c == '#' || c == ';'):
			return string(value[:kept]), complete
		case !quoted && c == '\\' && i == len(raw)-1:
			return string(value), continued
		case c == '"':
			quoted = !quoted
		case c == '\\' && i+1 < len(raw) && (quoted || raw[i+1] == '"'):
			if at := strings.IndexByte(`"\nt`, raw[i+1]); at >= 0 {
				c = "\"\\\n\t"[at]
				i++
			}
			value = append(value, c)
		default:
			value = append(value, c)
		}
		if quoted || c != ' ' && c != '\t' {
			kept = len(value)
		}
	}
	if quoted {
		return "", openQuote
	}
	return string(value[:kept]), complete
}

// withoutSingleQuotes forgives a habit from shell scripts, except where the quotes may be part of the value.
func withoutSingleQuotes(key, value string) string {
	if len(value) < 2 || value[0] != '\'' || value[len(value)-1] != '\'' || strings.HasSuffix(strings.ToLower(key), "password") {
		return value
	}
	return value[1 : len(value)-1]
}
