package gce

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"

	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/source/connect"
	"nodecleanup.dev/node-cleanup/internal/text"
)

const (
	maxPages = 1000

	// A mask must keep whatever says that a list is partial.
	zoneFields    = "kind,nextPageToken,warning/code,items(" + instanceFields + ")"
	projectFields = "kind,nextPageToken,warning/code,unreachables,items/*/warning/code,items/*/instances(" + instanceFields + ")"
)

var errNotAList = errors.New("the reply is not a list of instances; check the endpoint")

type page[Items any] struct {
	Kind, NextPageToken string
	Warning             *struct{ Code string }
	Unreachables        []string
	Items               Items
}

type scopeItems struct {
	Warning   *struct{ Code string }
	Instances []*instance
}

// listZones returns the machines that were seen, with an error if there may be more. So do listZone and listProject.
func (p *provider) listZones(ctx context.Context, project string, zones []string) ([]infra.Machine, error) {
	machines := make([][]infra.Machine, len(zones))
	failures := make([]error, len(zones))
	connect.InParallel(zones, len(zones), func(i int, zone string) {
		machines[i], failures[i] = p.listZone(ctx, location{project: project, zone: zone})
	})
	return slices.Concat(machines...), errors.Join(failures...)
}

func (p *provider) listZone(ctx context.Context, place location) ([]infra.Machine, error) {
	list := listing{network: p.spec.Network}
	err := connect.EachPage(maxPages, func(token string) (connect.Page, error) {
		var page page[[]*instance]
		if err := p.get(ctx, place.instances(), queryFor(zoneFields, token), &page); err != nil {
			return connect.Page{}, err
		}
		if page.Kind != "compute#instanceList" {
			return connect.Page{}, errNotAList
		}
		if page.Warning != nil {
			list.warn(place.zone, page.Warning.Code)
		}
		if err := list.add(place, page.Items); err != nil {
			return connect.Page{}, err
		}
		return connect.Page{Entries: len(page.Items), Next: page.NextPageToken}, nil
	})
	return list.result(place.String(), err)
}

func (p *provider) listProject(ctx context.Context, project string) ([]infra.Machine, error) {
	list := listing{network: p.spec.Network}
	err := connect.EachPage(maxPages, func(token string) (connect.Page, error) {
		var page page[map[string]scopeItems]
		query := queryFor(projectFields, token)
		// We ask for no dated version of the API, so without this one zone that is down would fail the whole list.
		query.Set("returnPartialSuccess", "true")
		if err := p.get(ctx, project+"/aggregated/instances", query, &page); err != nil {
			return connect.Page{}, err
		}
		if page.Kind != "compute#instanceAggregatedList" {
			return connect.Page{}, errNotAList
		}
		if err := list.addScopes(project, page); err != nil {
			return connect.Page{}, err
		}
		entries := 0
		for _, scope := range page.Items {
			entries += len(scope.Instances)
		}
		return connect.Page{Entries: entries, Next: page.NextPageToken}, nil
	})
	return list.result(project, err)
}

// listing gathers a list's pages.
type listing struct {
	network  string
	machines []infra.Machine
	gaps     []string
}

func (l *listing) add(place location, instances []*instance) error {
	for _, instance := range instances {
		if instance == nil || instance.Name == "" {
			return errors.New("the reply has an instance with no name")
		}
		l.machines = append(l.machines, machineOf(place, instance, l.network))
	}
	return nil
}

func (l *listing) addScopes(project string, page page[map[string]scopeItems]) error {
	if page.Warning != nil {
		l.warn(project, page.Warning.Code)
	}
	for _, scope := range page.Unreachables {
		l.warn(path.Base(scope), "UNREACHABLE")
	}
	for _, scope := range slices.Sorted(maps.Keys(page.Items)) {
		zone := path.Base(scope)
		items := page.Items[scope]
		if items.Warning != nil {
			l.warn(zone, items.Warning.Code)
		}
		if err := l.add(location{project: project, zone: zone}, items.Instances); err != nil {
			return err
		}
	}
	return nil
}

// warn takes any warning that is not known to be harmless for a gap.
func (l *listing) warn(scope, code string) {
	if code != "NO_RESULTS_ON_PAGE" && code != "DEPRECATED_RESOURCE_USED" {
		l.gaps = append(l.gaps, scope+" "+code)
	}
}

func (l *listing) result(scope string, err error) ([]infra.Machine, error) {
	if err != nil {
		return l.machines, explain(scope, err)
	}
	if len(l.gaps) == 0 {
		return l.machines, nil
	}
	slices.Sort(l.gaps)
	gaps := slices.Compact(l.gaps)
	return l.machines, explain(scope, fmt.Errorf("the list is partial: %s", text.List(gaps, 3)))
}
