package aws

import (
	"context"
	"errors"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/aws/smithy-go"

	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/source/connect"
)

// batchSize is the most values that EC2 takes in a call's filters.
const batchSize = 200

// answers holds one region's outcomes, by instance id. An id that it lacks is a miss.
type answers map[string]infra.Lookup

func (a answers) add(machines []infra.Machine) {
	for i := range machines {
		a[machines[i].InstanceID] = infra.Lookup{Machine: &machines[i]}
	}
}

func (a answers) fail(ids []string, err error) {
	for _, id := range ids {
		a[id] = infra.Lookup{Err: err}
	}
}

// Get implements infra.Provider.
func (p *provider) Get(ctx context.Context, ids []infra.ID, direct bool) []infra.Lookup {
	lookups := make([]infra.Lookup, len(ids))
	refs := make([]instanceRef, len(ids))
	byRegion := map[string][]instanceRef{}
	for i, id := range ids {
		if refs[i], lookups[i].Err = parseRef(id.Key); lookups[i].Err == nil {
			for _, region := range p.regionsOf(refs[i]) {
				byRegion[region] = append(byRegion[region], refs[i])
			}
		}
	}
	regions := slices.Sorted(maps.Keys(byRegion))
	answered := make([]answers, len(regions))
	connect.InParallel(regions, parallel, func(i int, region string) { answered[i] = p.askRegion(ctx, region, byRegion[region], direct) })

	for r, region := range regions {
		for i, ref := range refs {
			// A sighting anywhere wins. A miss needs every region's word.
			answer, ok := answered[r][ref.id]
			if ok && lookups[i].Machine == nil && slices.Contains(p.regionsOf(ref), region) {
				lookups[i] = answer
			}
		}
	}
	return lookups
}

// askRegion asks by filter, which just leaves unknown ids out. While one zone is down
// EC2 fails every call that names no ids, so the fallback names them, zone by zone.
func (p *provider) askRegion(ctx context.Context, region string, refs []instanceRef, direct bool) answers {
	found := answers{}
	unsettled := map[string][]string{}
	var err error
	for batch := range slices.Chunk(refs, batchSize) {
		if err == nil {
			var machines []infra.Machine
			machines, err = p.describe(ctx, region, filterFor(batch))
			found.add(machines)
		}
		for _, ref := range batch {
			switch {
			case found[ref.id].Machine != nil:
			case err != nil && !mayBeOutage(err):
				found[ref.id] = infra.Lookup{Err: err}
			case err != nil || direct:
				unsettled[ref.zone] = append(unsettled[ref.zone], ref.id)
			}
		}
	}

	zones := slices.Sorted(maps.Keys(unsettled))
	answered := make([]answers, len(zones))
	connect.InParallel(zones, parallel, func(i int, zone string) { answered[i] = p.askByID(ctx, region, unsettled[zone]) })
	for _, zone := range answered {
		maps.Copy(found, zone)
	}
	return found
}

func filterFor(refs []instanceRef) url.Values {
	ids := make([]string, len(refs))
	for i, ref := range refs {
		ids[i] = ref.id
	}
	return withList(url.Values{"MaxResults": {pageSize}, "Filter.1.Name": {"instance-id"}}, "Filter.1.Value", ids)
}

// askByID is the direct read. One bad id fails the whole call, so it asks again without those that the error names.
func (p *provider) askByID(ctx context.Context, region string, ids []string) answers {
	found := answers{}
	for len(ids) > 0 {
		batch := ids[:min(len(ids), batchSize)]
		machines, err := p.describe(ctx, region, withList(url.Values{}, "InstanceId", batch))
		if err == nil {
			found.add(machines)
			ids = ids[len(batch):]
			continue
		}
		rejected, notFound := rejectedIDs(err, batch)
		if len(rejected) == 0 {
			found.fail(ids, err)
			break
		}
		if !notFound {
			found.fail(rejected, err)
		}
		ids = slices.DeleteFunc(ids, func(id string) bool { return slices.Contains(rejected, id) })
	}
	return found
}

// rejectedIDs returns those of the ids that an InvalidInstanceID error names, and whether it says that they do not exist.
func rejectedIDs(err error, ids []string) (rejected []string, notFound bool) {
	reply, ok := errors.AsType[smithy.APIError](err)
	if !ok || !strings.HasPrefix(reply.ErrorCode(), "InvalidInstanceID.") {
		return nil, false
	}
	for word := range strings.FieldsFuncSeq(reply.ErrorMessage(), func(r rune) bool { return strings.ContainsRune(` ,.'"[]{}`, r) }) {
		if slices.Contains(ids, word) {
			rejected = append(rejected, word)
		}
	}
	return rejected, reply.ErrorCode() == "InvalidInstanceID.NotFound"
}
