package openstack

import (
	"fmt"
	"strings"
)

// parseCloudConf reads the [Global] section of cloud.conf. A file that the cloud controller manager
// accepts must give the same password here, and INI libraries differ from its gcfg on quotes,
// backslashes and backticks.
func parseCloudConf(content string) (settings, error) {
	global, inGlobal := settings{}, false
	lines := strings.Split(content, "\n")
	for i := 0; i < len(lines); i++ {
		number, line := i+1, strings.TrimLeft(lines[i], " \t")
		if header, ok := strings.CutPrefix(line, "["); ok {
			name, _, _ := strings.Cut(header, "]")
			inGlobal = strings.EqualFold(strings.TrimSpace(name), "global")
			continue
		}
		if !inGlobal || line == "" || line[0] == '#' || line[0] == ';' {
			continue
		}
		end := strings.IndexAny(line, "=#;")
		if end < 0 || line[end] != '=' {
			// A name alone switches a setting on.
			name, _ := scanValue(line)
			global.set(name, "true")
			continue
		}
		key, raw := strings.TrimSpace(line[:end]), line[end+1:]
		value, ending := scanValue(raw)
		for ending == continued && i+1 < len(lines) && i-number < mostContinuations {
			i++
			raw = strings.TrimSuffix(raw, `\`) + lines[i]
			value, ending = scanValue(raw)
		}
		if ending != complete {
			return nil, fmt.Errorf(`cloud.conf: the value on line %d does not end; write it in double quotes, with \" for " and \\ for \`, number)
		}
		global.set(key, withoutSingleQuotes(key, value))
		if _, rest, _ := strings.Cut(raw, value); isSecretKey(key) && strings.IndexAny(rest, "#;") == 0 {
			global.set(cutShort, key)
		}
	}
	return global, nil
}

const (
	mostContinuations = 64
	// cutShort is the setting that names a credential which runs straight into a comment. No file can set it.
	cutShort = "#"
)

func isSecretKey(key string) bool {
	name := settingName(key)
	return strings.HasSuffix(name, "password") || strings.HasSuffix(name, "secret")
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
