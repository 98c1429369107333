package connect

import (
	"strings"
	"testing"

	"gopkg.in/gcfg.v1"
)

// gcfgFile has a plain section and a named one, as the controllers' files do.
type gcfgFile struct {
	Global        gcfgSection
	VirtualCenter map[string]*gcfgSection
}

type gcfgSection struct{ User, Password string }

func readOurWay(content string) (gcfgFile, error) {
	settings, err := ParseGcfg("file", content, "global", "virtualcenter")
	file := gcfgFile{VirtualCenter: map[string]*gcfgSection{}}
	for _, setting := range settings {
		section := &file.Global
		if setting.Section == "virtualcenter" {
			if file.VirtualCenter[setting.Subsection] == nil {
				file.VirtualCenter[setting.Subsection] = &gcfgSection{}
			}
			section = file.VirtualCenter[setting.Subsection]
		}
		switch strings.ToLower(setting.Key) {
		case "user":
			section.User = setting.Value
		case "password":
			section.Password = setting.Value
		}
	}
	return file, err
}

// FuzzGcfg holds ParseGcfg to the library that the cloud controllers use: whatever that accepts must give the same values here.
func FuzzGcfg(f *testing.F) {
	for _, value := range []string{
		`plain`, `two words ; note`, `a#b`, `"a#b;c"`, `" padded "`, `"dom\\user"`, `"a\"b"`, `a\"b`, `"a\tb\nc"`, `a"b c"d`, "`raw`", `'single'`, `""`, ``,
		"a\\\nb", "a \\\n  b", "a \\\n#", `a=b`, `[a]`, "caf\u00e9",
	} {
		f.Add("[Global]\nuser = u\npassword = " + value + "\n")
		f.Add("; note\n[virtualcenter \"a.test\"] # note\n\tPASSWORD=" + value + "\n[Global]\nuser=" + value)
	}
	f.Fuzz(func(t *testing.T, saved string) {
		// Every file reaches the parser through a Secret, which evens out its line ends.
		content := (&Secret{Data: map[string][]byte{"file": []byte(saved)}}).Value("file")
		var want gcfgFile
		if gcfg.ReadStringInto(&want, content) != nil {
			return
		}
		got, err := readOurWay(content)
		if err != nil {
			t.Fatalf("%q: %v", content, err)
		}
		expectSameSection(t, content, &got.Global, &want.Global)
		for name, section := range want.VirtualCenter {
			expectSameSection(t, content, got.VirtualCenter[name], section)
		}
	})
}

func expectSameSection(t *testing.T, content string, got, want *gcfgSection) {
	t.Helper()
	if got == nil || got.Password != want.Password {
		t.Fatalf("%q: got %+q, want %+q", content, got, want)
	}
	// Except in a password, we forgive single quotes and the blanks of a web page.
	forgiven := func(user string) string {
		return strings.TrimFunc(user, func(r rune) bool { return r == '\'' || strings.TrimSpace(string(r)) == "" })
	}
	if forgiven(got.User) != forgiven(want.User) {
		t.Fatalf("%q: got %+q, want %+q", content, got, want)
	}
}
