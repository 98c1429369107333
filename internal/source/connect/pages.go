package connect

import "errors"

// EachPage calls read, which returns the token of the next page, until there is none. The first page's token is empty.
func EachPage(mostPages int, read func(token string) (next string, err error)) (err error) {
	seen := map[string]bool{}
	for token := ""; !seen[token] && len(seen) < mostPages; {
		seen[token] = true
		if token, err = read(token); err != nil || token == "" {
			return err
		}
	}
	return errors.New("the list does not end: it repeats a page, or has too many")
}
