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
	if *f = Format(value); *f != Text && *f != JSON && *f != YAML {
		return errors.New("it must be json or yaml")
	}
	return nil
}

// Write prints a report in that format.
func (f Format) Write(w io.Writer, report Report) error {
	out, err := f.encode(report, WantsColour(w))
	if err == nil {
		_, err = w.Write(out)
	}
	return err
}

func (f Format) encode(report Report, colour bool) ([]byte, error) {
	if f == Text {
		page := &Page{Colour: colour}
		report.Print(page)
		return []byte(page.String()), nil
	}
	var buffer bytes.Buffer
	encoder := json.NewEncoder(&buffer)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(report); err != nil {
		return nil, err
	}
	// JSON escapes only the first 32 control characters.
	out := bytes.Map(func(r rune) rune {
		if r != '\n' && !unicode.IsGraphic(r) {
			return unicode.ReplacementChar
		}
		return r
	}, buffer.Bytes())
	if f == YAML {
		return yaml.JSONToYAML(out)
	}
	return out, nil
}
