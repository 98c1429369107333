package check

import (
	"fmt"

	"nodecleanup.dev/node-cleanup/internal/cli/terminal"
	"nodecleanup.dev/node-cleanup/internal/text"
)

// Result is how one check went.
type Result string

// The results.
const (
	OK      Result = "ok"
	Warning Result = "warning"
	Failed  Result = "failed"
	// Skipped means that the check cannot be made from here, or with the user's rights.
	Skipped Result = "skipped"
)

// Finding is one check. Unless the check went well, the message includes the fix.
type Finding struct {
	Subject string `json:"subject"`
	Result  Result `json:"result"`
	Message string `json:"message"`
}

// Report lists the checks, with those of one subject together.
type Report struct {
	Findings []Finding `json:"findings"`
}

// Count returns how many checks had that result.
func (r *Report) Count(result Result) int {
	count := 0
	for _, finding := range r.Findings {
		if finding.Result == result {
			count++
		}
	}
	return count
}

// Print implements terminal.Report.
func (r *Report) Print(page *terminal.Page) {
	styles := map[Result]terminal.Style{OK: terminal.Green, Warning: terminal.Yellow, Failed: terminal.Red}
	for i, finding := range r.Findings {
		if i == 0 || r.Findings[i-1].Subject != finding.Subject {
			page.Heading("%s", finding.Subject)
		}
		page.Row(styles[finding.Result], string(finding.Result), "%s", finding.Message)
	}
	warnings := text.Count(r.Count(Warning), "warning")
	page.Heading("%d ok, %s, %d failed, %d skipped.", r.Count(OK), warnings, r.Count(Failed), r.Count(Skipped))
}

// noter adds findings about one subject.
type noter func(result Result, format string, args ...any)

func (r *Report) about(subject string) noter {
	return func(result Result, format string, args ...any) {
		r.Findings = append(r.Findings, Finding{Subject: subject, Result: result, Message: fmt.Sprintf(format, args...)})
	}
}
