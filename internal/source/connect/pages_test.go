package connect

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

func TestAListIsWholeOnlyIfItsLastPageWasRead(t *testing.T) {
	for want, next := range map[string]map[string]string{
		`[""] <nil>`:                         {"": ""},
		`["" "a" "b"] <nil>`:                 {"": "a", "a": "b", "b": ""},
		`["" "a"] no such page`:              {"": "a"},
		`["" "a"] the list does not end`:     {"": "a", "a": "a"},
		`["" "a" "b"] the list does not end`: {"": "a", "a": "b", "b": "c", "c": ""},
	} {
		var asked []string
		err := EachPage(3, func(token string) (Page, error) {
			asked = append(asked, token)
			if following, ok := next[token]; ok {
				return Page{Next: following}, nil
			}
			return Page{}, errors.New("no such page")
		})
		if got := fmt.Sprintf("%q %v", asked, err); !strings.HasPrefix(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestAListOfEverNewPagesIsRefusedByItsEntries(t *testing.T) {
	for pages, want := range map[int]error{10: nil, 1000: ErrListTooLong} {
		read := 0
		err := EachPage(1000, func(string) (Page, error) {
			read++
			if read == pages {
				return Page{Entries: MaxListed / 10}, nil
			}
			return Page{Entries: MaxListed / 10, Next: fmt.Sprint(read)}, nil
		})
		if !errors.Is(err, want) || read > 11 {
			t.Errorf("of %d pages, %d were read: %v", pages, read, err)
		}
	}
}
