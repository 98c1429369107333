package aws

import (
	"context"
	"errors"
	"fmt"
	"net/url"

	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/source/connect"
)

const (
	// pageSize keeps a reply to a few megabytes.
	pageSize = "500"
	maxPages = 1000
)

// describe reads every page. After an error, the machines of the earlier pages are returned too.
func (p *provider) describe(ctx context.Context, region string, form url.Values) ([]infra.Machine, error) {
	// An account can hide the instances that AWS manages for it.
	form.Set("IncludeManagedResources", "true")
	var machines []infra.Machine
	err := connect.EachPage(maxPages, func(token string) (connect.Page, error) {
		if token != "" {
			form.Set("NextToken", token)
		}
		page, err := p.client.describeInstances(ctx, region, form)
		if err != nil {
			return connect.Page{}, err
		}
		if page.Reservations == nil {
			return connect.Page{}, errors.New("the reply has no reservationSet; check the endpoint")
		}
		for _, instance := range page.Reservations.Instances {
			if instance.ID == "" {
				return connect.Page{}, errors.New("the reply has an instance with no id")
			}
			machines = append(machines, instance.machine(p.vpcs))
		}
		return connect.Page{Entries: len(page.Reservations.Instances), Next: page.NextToken}, nil
	})
	if err != nil {
		return machines, explain(region, err)
	}
	return machines, nil
}

// withList adds a list in the form that EC2 takes.
func withList(form url.Values, name string, values []string) url.Values {
	for i, value := range values {
		form.Set(fmt.Sprintf("%s.%d", name, i+1), value)
	}
	return form
}
