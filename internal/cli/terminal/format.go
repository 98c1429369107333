package terminal

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"unicode"

	"sigs.k8s.io/yaml"
)

// Report is a command's result. Its fields are what a program reads.
type Report interface{ Print(*Page) }

// Format is the value of -o. The zero value is text.
type Format string

// The formats.
const (
	Text Format = ""
	JSON Format = "json"
	YAML Format = "yaml"
)

func (f *Format) String() string { return string(*f) }

// Type implements pflag.Value.
func (*Format) Type() string { return "format" }

// Set implements pflag.Value.
func (f *Format) Set(value string) error {
	*f = Format(value)
	switch *f {
	case Text, JSON, YAML:
		return nil
	default:
		return errors.New("it must be json or yaml")
	}
}

// Write prints a report in that format.
func (f Format) Write(w io.Writer, report Report) error {
	out, err := f.encode(report, WantsColour(w))
	if err != nil {
		return err
	}
	_, err = w.Write(out)
	return err
}

func (f Format) encode(report Report, colour bool) ([]byte, error) {
	if f == Text {
		page := &Page{Colour: colour}
		report.Print(page)
		return []byte(page.String()), nil
	}
	out, err := encodeJSON(report)
	if err != nil {
		return nil, err
	}
	if f == YAML {
		return yaml.JSONToYAML(out)
	}
	return out, nil
}

func encodeJSON(report Report) ([]byte, error) {
	var buffer bytes.Buffer
	encoder := json.NewEncoder(&buffer)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(report); err != nil {
		return nil, err
	}
	// JSON escapes only the first 32 control characters, and a terminal acts on others too.
	return bytes.Map(replaceUnprintable, buffer.Bytes()), nil
}

func replaceUnprintable(r rune) rune {
	if r == '\n' || unicode.IsGraphic(r) {
		return r
	}
	return unicode.ReplacementChar
}
