package plan

import (
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/cli/probe"
	"nodecleanup.dev/node-cleanup/internal/policy"
)

// Report is a plan.
type Report struct {
	At        time.Time `json:"at"`
	Installed bool      `json:"installed"`
	// Suggestion is the policy that was made up for want of any.
	Suggestion Suggestion `json:"suggestion,omitempty"`
	Policies   []Policy   `json:"policies"`
	// Ready counts the Nodes that are not listed.
	Ready   int      `json:"ready"`
	Nodes   []Node   `json:"nodes"`
	Caveats []string `json:"caveats,omitempty"`
}

// Origin is where a policy is from.
type Origin string

// The origins.
const (
	FromCluster Origin = "cluster"
	FromFile    Origin = "file"
	Suggested   Origin = "suggestion"
)

// Policy is how a policy would fare.
type Policy struct {
	Name     string        `json:"name"`
	From     Origin        `json:"from"`
	Mode     v1alpha1.Mode `json:"mode"`
	Nodes    int           `json:"nodes"`
	Covered  int           `json:"covered"`
	Sources  []Source      `json:"sources"`
	Problems []Problem     `json:"problems,omitempty"`
}

// Source is the survey by one kind of source.
type Source struct {
	Kind        string   `json:"kind"`
	Credentials []string `json:"credentials,omitempty"`
	Survey      string   `json:"survey"`
}

// Problem is something to put right. If the problem blocks, the policy would not be Ready.
type Problem struct {
	Reason  v1alpha1.Reason `json:"reason"`
	Message string          `json:"message"`
	Blocks  bool            `json:"blocks"`
}

// Node is a NotReady Node.
type Node struct {
	Name          string                   `json:"name"`
	ProviderID    string                   `json:"providerID,omitempty"`
	NotReadySince time.Time                `json:"notReadySince"`
	Policy        string                   `json:"policy,omitempty"`
	Sources       []v1alpha1.SourceVerdict `json:"sources,omitempty"`
	Outcome       Outcome                  `json:"outcome"`
	// IfAutomatic is set under a DryRun policy.
	IfAutomatic *Outcome `json:"ifAutomatic,omitempty"`
}

func describePolicy(pool *probe.Pool, from Origin, health policy.Health) Policy {
	p := Policy{
		Name:    pool.Name,
		From:    from,
		Mode:    pool.Mode,
		Nodes:   health.Reach.Nodes,
		Covered: health.Reach.Nodes - len(health.Reach.Uncovered),
	}
	for _, s := range health.Surveys {
		p.Sources = append(p.Sources, Source{Kind: s.Kind, Credentials: pool.Origins(s.Kind), Survey: probe.Outcome(s)})
	}
	for _, problem := range health.Problems() {
		p.Problems = append(p.Problems, Problem(problem))
	}
	return p
}

// Blocked says whether a policy could not do its work.
func (r *Report) Blocked() bool {
	for _, p := range r.Policies {
		for _, problem := range p.Problems {
			if problem.Blocks {
				return true
			}
		}
	}
	return false
}
