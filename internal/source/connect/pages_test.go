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
		err := EachPage(3, func(token string) (string, error) {
			asked = append(asked, token)
			if following, ok := next[token]; ok {
				return following, nil
			}
			return "", errors.New("no such page")
		})
		if got := fmt.Sprintf("%q %v", asked, err); !strings.HasPrefix(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
