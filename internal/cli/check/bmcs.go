package check

import (
	"context"
	"strings"

	"nodecleanup.dev/node-cleanup/internal/cli/probe"
	"nodecleanup.dev/node-cleanup/internal/policy"
	"nodecleanup.dev/node-cleanup/internal/source/connect"
	"nodecleanup.dev/node-cleanup/internal/source/redfish"
)

// checkBMCs reports on each entry of each list of BMCs, once however many policies share the list.
func (c *checker) checkBMCs(ctx context.Context, sources *probe.Sources, pools []*probe.Pool) {
	done := map[string]bool{}
	for _, pool := range pools {
		for _, binding := range pool.Bindings {
			if binding.Entry.Redfish == nil || done[binding.Origin] {
				continue
			}
			done[binding.Origin] = true
			// A Secret that is missing or broken as a whole is among its policy's problems.
			if inspection, err := inspect(ctx, sources, binding.Entry.Redfish.SecretName()); err == nil {
				noteBMCs(c.report.about("BMCs of "+binding.Origin), inspection)
			}
		}
	}
}

func inspect(ctx context.Context, sources *probe.Sources, secretName string) (redfish.Inspection, error) {
	secret, err := sources.Secret(ctx, secretName)
	if err != nil {
		return redfish.Inspection{}, err
	}
	env := &connect.Env{Secret: &connect.Secret{Name: secretName, Data: secret.Data}, Now: sources.Now, Dial: sources.Dial}
	return redfish.Inspect(ctx, env)
}

func noteBMCs(note noter, inspection redfish.Inspection) {
	for _, err := range inspection.Skipped {
		note(Failed, "Skipped %v.", err)
	}
	for _, bmc := range inspection.BMCs {
		shown := ""
		if bmc.Fingerprint != "" {
			shown = " It shows the fingerprint " + bmc.Fingerprint
		}
		switch {
		case bmc.Problem == nil:
			note(OK, "%s says %s.%s", bmc.Address, strings.Join(bmc.Power, ", "), shown)
		case bmc.Misconfigured:
			note(Failed, "%s: %v.%s", bmc.Address, bmc.Problem, shown)
		default:
			// A management network is often closed to all but the cluster, and a server may be out for repair.
			note(Warning, "From here, %s: %v.%s", bmc.Address, bmc.Problem, shown)
		}
	}
}

// noteTies takes the place of noteSurvey and noteUnidentified for BMCs, which need no witness and know no providerID.
func noteTies(note noter, pool *probe.Pool, survey policy.Survey) {
	if origins := pool.Origins(survey.Kind); survey.Found > 0 {
		note(OK, "%s %s, with %s.", survey.Kind, probe.Outcome(survey), strings.Join(origins, " and "))
	} else if survey.Asked > 0 {
		note(Warning, "%s %s.", survey.Kind, probe.Outcome(survey))
	}

	const maxNamed = 10
	for _, node := range survey.Unidentified[:min(len(survey.Unidentified), maxNamed)] {
		note(Warning, "%s can tie no BMC to %s, so that Node cannot be failed over: %s.", survey.Kind, node.Name, node.Why)
	}
	if more := len(survey.Unidentified) - maxNamed; more > 0 {
		note(Warning, "%s can tie no BMC to %d more Nodes.", survey.Kind, more)
	}
}
