package connect

import (
	"errors"
	"fmt"
)

// MaxListed bounds the entries of one list, over all of its pages.
const MaxListed = 100_000

// ErrListTooLong refuses a list that has passed MaxListed and still goes on.
var ErrListTooLong = fmt.Errorf("the list does not end within %d entries", MaxListed)

// Page is what EachPage needs to know of one page.
type Page struct {
	Entries int
	// Next is the token of the next page, or empty on the last.
	Next string
}

// EachPage calls read until there is no next page. The first page's token is empty.
func EachPage(maxPages int, read func(token string) (Page, error)) error {
	seen := map[string]bool{}
	entries := 0
	token := ""
	for !seen[token] && len(seen) < maxPages {
		seen[token] = true
		page, err := read(token)
		if err != nil {
			return err
		}
		if page.Next == "" {
			return nil
		}
		entries += page.Entries
		if entries > MaxListed {
			return ErrListTooLong
		}
		token = page.Next
	}
	return errors.New("the list does not end: it repeats a page, or has too many")
}
