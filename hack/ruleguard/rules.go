//go:build ruleguard

// Package gorules holds the rules of style that golangci-lint has no linter for. gocritic loads them.
package gorules

import "github.com/quasilyte/go-ruleguard/dsl"

// workInHeader lets the header of an if or a switch declare variables, or assign err or ok, and do nothing else.
func workInHeader(m dsl.Matcher) {
	m.Match(
		`if $init; $_ { $*_ }`,
		`if $init; $_ { $*_ } else { $*_ }`,
		`if $init; $_ { $*_ } else if $*_ { $*_ }`,
		`if $init; $_ { $*_ } else if $*_ { $*_ } else { $*_ }`,
		`switch $init; { $*_ }`,
		`switch $init; $_ { $*_ }`,
	).
		Where(!m["init"].Text.Matches(`^[\w, ]+:= |^([^=]+, )?(err|ok) = `)).
		At(m["init"]).
		Report(`give this statement a line of its own`)
}

// severalAssignments allows a swap, and the results of one call.
func severalAssignments(m dsl.Matcher) {
	m.Match(`$a, $b = $c, $d`).
		Where(m["a"].Text != m["d"].Text || m["b"].Text != m["c"].Text).
		Report(`put each assignment on a line of its own`)
	m.Match(`$_, $_, $_, $*_ = $_, $_, $*_`, `$_, $_, $*_ := $_, $_, $*_`).
		Report(`put each assignment on a line of its own`)
}
