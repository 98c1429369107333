package terminal

import (
	"bytes"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

type said struct{ Words string }

func (s said) Print(page *Page) {
	page.Heading("%s", s.Words)
	page.Row(Red, s.Words, "%s", s.Words)
	page.Row(Plain, "", "next")
	page.Quote("", s.Words)
}

func TestNoFormatLetsAStringActOnATerminal(t *testing.T) {
	for _, format := range []Format{Text, JSON, YAML} {
		var out bytes.Buffer
		if err := format.Write(&out, said{"a\x1b[2J\rb\u009b\u202e\x07c"}); err != nil || strings.ContainsAny(out.String(), "\x1b\r\u009b\u202e\x07") {
			t.Errorf("%q gives %q: %v", format, out.String(), err)
		}
	}
}

func TestColourLeavesTheColumnsInLine(t *testing.T) {
	for colour, want := range map[bool]string{
		false: "é\n  é  é\n     next\né\n",
		true:  "\x1b[1mé\x1b[0m\n  \x1b[31mé\x1b[0m  é\n     next\né\n",
	} {
		if got, err := Text.encode(said{"é"}, colour); err != nil || string(got) != want {
			t.Errorf("got %q, want %q: %v", got, want, err)
		}
	}
}

func TestProgressShowsOnlySlowStepsAndEachOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out bytes.Buffer
		progress := StartProgress(&out, time.Second)
		progress.Doing("quick")
		time.Sleep(time.Second / 2)
		progress.Doing("slow")
		time.Sleep(time.Minute)
		if progress.Stop(); out.String() != "slow...\n" {
			t.Errorf("got %q", out.String())
		}
	})
}
