// Package manual holds the README and docs/ to the program and to themselves.
package manual

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
)

var (
	checkout = os.DirFS("../..")

	fencedBlock = regexp.MustCompile("(?ms)^ *```(\\w*)\n(.*?)^ *```$")
	inlineCode  = regexp.MustCompile("`[^`\n]*`")
	link        = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	// notInAnchor is what GitHub leaves out of a heading's anchor.
	notInAnchor = regexp.MustCompile(`[^\pL\pN _-]`)
)

func read(t *testing.T, name string) string {
	t.Helper()
	content, err := fs.ReadFile(checkout, name)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func pages(t *testing.T) []string {
	t.Helper()
	var all []string
	for _, pattern := range []string{"*.md", "docs/*.md", "docs/*/*.md"} {
		found, err := fs.Glob(checkout, pattern)
		if err != nil || len(found) == 0 {
			t.Fatalf("no page matches %s: %v", pattern, err)
		}
		all = append(all, found...)
	}
	return all
}

func prose(t *testing.T, page string) string {
	t.Helper()
	return fencedBlock.ReplaceAllString(read(t, page), "")
}

type target struct{ file, anchor string }

// linksOf leaves out the links to other sites, since tests reach only loopback.
func linksOf(t *testing.T, page string) []target {
	t.Helper()
	var targets []target
	for _, match := range link.FindAllStringSubmatch(inlineCode.ReplaceAllString(prose(t, page), ""), -1) {
		file, anchor, _ := strings.Cut(match[1], "#")
		switch {
		case strings.Contains(file, "://"):
		case file == "":
			targets = append(targets, target{page, anchor})
		default:
			targets = append(targets, target{path.Join(path.Dir(page), file), anchor})
		}
	}
	return targets
}

func anchorsOf(t *testing.T, page string) []string {
	t.Helper()
	var anchors []string
	for _, match := range heading.FindAllStringSubmatch(prose(t, page), -1) {
		words := notInAnchor.ReplaceAllString(strings.ToLower(match[1]), "")
		anchors = append(anchors, strings.ReplaceAll(words, " ", "-"))
	}
	return anchors
}

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	for _, page := range pages(t) {
		for _, to := range linksOf(t, page) {
			if _, err := fs.Stat(checkout, to.file); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if to.anchor != "" && !slices.Contains(anchorsOf(t, to.file), to.anchor) {
				t.Errorf("%s: %s has no heading #%s", page, to.file, to.anchor)
			}
		}
	}
}

func TestEveryPageIsWithinTwoLinksOfTheREADME(t *testing.T) {
	reached := []string{"README.md"}
	for range 2 {
		for _, page := range slices.Clone(reached) {
			for _, to := range linksOf(t, page) {
				if strings.HasSuffix(to.file, ".md") && !slices.Contains(reached, to.file) {
					reached = append(reached, to.file)
				}
			}
		}
	}
	for _, page := range pages(t) {
		if strings.HasPrefix(page, "docs/") && !slices.Contains(reached, page) {
			t.Errorf("%s is not", page)
		}
	}
}

// indented is a text as the file of messages has it.
func indented(text string) string {
	var out strings.Builder
	for line := range strings.Lines(text) {
		if line != "\n" {
			out.WriteString("    ")
		}
		out.WriteString(line)
	}
	return out.String()
}

// The output in Getting started is compared with a real cluster's, in test/install/chart.
func TestTheManualShowsOnlyWhatTheProgramPrints(t *testing.T) {
	messages := read(t, "test/scenarios/testdata/messages.txt")
	checked := 0
	for _, page := range slices.DeleteFunc(pages(t), func(page string) bool { return page == "docs/getting-started.md" }) {
		for _, block := range fencedBlock.FindAllStringSubmatch(read(t, page), -1) {
			var want string
			switch language, text := block[1], block[2]; {
			case language == "text":
				want = "\n" + indented(text)
			case language == "console" || strings.HasPrefix(text, "$ "):
				command, output, _ := strings.Cut(text, "\n")
				want = command + "\n" + indented(output)
			default:
				continue
			}
			checked++
			if !strings.Contains(messages, want) {
				t.Errorf("%s shows output that messages.txt does not have:\n%s", page, block[2])
			}
		}
	}
	if checked == 0 {
		t.Error("found no output in the manual")
	}
}

func TestEveryHoldHasItsAdvice(t *testing.T) {
	page := read(t, "docs/still-here.md")
	for _, hold := range v1alpha1.AllHolds() {
		if !strings.Contains(page, "\n| `"+string(hold)+"` |") {
			t.Errorf("docs/still-here.md has no row for %s", hold)
		}
	}
}
