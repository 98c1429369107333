package conformance

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/test/doubles"
)

func withLineEnds(end string) func(string) string {
	return func(value string) string { return strings.ReplaceAll(value+"\n", "\n", end) }
}

func inUTF16(order unicode.Endianness) func(string) string {
	return func(value string) string {
		encoded, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(withLineEnds("\r\n")(value))
		return encoded
	}
}

var waysToSave = map[string]func(string) string{
	"echo's last newline":          withLineEnds("\n"),
	"no last newline":              strings.TrimSpace,
	"CRLF":                         withLineEnds("\r\n"),
	"CR":                           withLineEnds("\r"),
	"a byte order mark":            func(value string) string { return "\ufeff" + value },
	"Notepad":                      func(value string) string { return "\ufeff" + withLineEnds("\r\n")(value) },
	"PowerShell's UTF-16":          inUTF16(unicode.LittleEndian),
	"big-endian UTF-16":            inUTF16(unicode.BigEndian),
	"spaces after every line":      withLineEnds("  \n"),
	"a tab after every line":       withLineEnds("\t\n"),
	"blanks and CRLF":              withLineEnds(" \r\n"),
	"empty lines around it":        func(value string) string { return "\n\n" + value + "\n\n \n" },
	"a line of blanks above it":    func(value string) string { return " \t\n" + value },
	"indented, as from a manifest": func(value string) string { return "    " + strings.ReplaceAll(value, "\n", "\n    ") },
}

// AsPeopleSaveIt runs the test on a Secret's data in each form that editors and shells give it, with its keys in upper case and a stray one.
func AsPeopleSaveIt(t *testing.T, clean map[string][]byte, test func(t *testing.T, saved map[string][]byte)) {
	for way, save := range waysToSave {
		saved := map[string][]byte{"notes": []byte("rotated in spring")}
		for key, value := range clean {
			saved[strings.ToUpper(key)] = []byte(save(string(value)))
		}
		t.Run(way, func(t *testing.T) { test(t, saved) })
	}
}

func testUntidySecret(t *testing.T, target Target) {
	rig := NewRig(t, target)
	live := rig.add(doubles.Running)[0]
	AsPeopleSaveIt(t, rig.Double.Secret(), func(t *testing.T, saved map[string][]byte) {
		if err := rig.Connect(saved); err != nil {
			t.Fatal(err)
		}
		got := rig.Look(live, rig.absent())
		Expect(t, "running", got[0], v1alpha1.VerdictRunning, "")
		rig.expectMiss(t, "absent", got[1], v1alpha1.EvidenceAbsent)
	})
}
