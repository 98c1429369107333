package aws

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/smithy-go"

	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/source/connect"
)

// batchSize is the most values that EC2 takes in a call's filters.
const batchSize = 200

// answers holds one region's outcomes, by instance id. An id with no entry is a miss.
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
		ref, err := parseRef(id.Key)
		if err != nil {
			lookups[i].Err = err
			continue
		}
		refs[i] = ref
		for _, region := range p.regionsOf(ref) {
			byRegion[region] = append(byRegion[region], ref)
		}
	}

	regions := slices.Sorted(maps.Keys(byRegion))
	answered := make([]answers, len(regions))
	connect.InParallel(regions, maxParallel, func(i int, region string) {
		answered[i] = p.askRegion(ctx, region, byRegion[region], direct)
	})

	// A sighting in any region wins, and an error in any region wins over a miss.
	for r, region := range regions {
		for i, ref := range refs {
			answer, ok := answered[r][ref.id]
			if !ok || lookups[i].Machine != nil {
				continue
			}
			if slices.Contains(p.regionsOf(ref), region) {
				lookups[i] = answer
			}
		}
	}
	return lookups
}

// RehearseMiss implements infra.MissRehearser. A miss takes a read by id, in each region where the instance can be.
func (p *provider) RehearseMiss(ctx context.Context, id infra.ID) error {
	ref, err := parseRef(id.Key)
	if err != nil {
		return err
	}
	for _, region := range p.regionsOf(ref) {
		if err := p.askByID(ctx, region, []string{ref.id})[ref.id].Err; err != nil {
			return err
		}
	}
	return nil
}

// askRegion asks by filter, which just leaves unknown ids out. While one zone is down
// EC2 fails every call that names no ids, so the fallback names them, zone by zone.
func (p *provider) askRegion(ctx context.Context, region string, refs []instanceRef, direct bool) answers {
	found := answers{}
	unsettled := map[string][]string{}
	// After one batch has failed, the later ones are not sent, and share its error.
	var err error
	for batch := range slices.Chunk(refs, batchSize) {
		if err == nil {
			var machines []infra.Machine
			machines, err = p.describeMatching(ctx, region, filterFor(batch))
			found.add(machines)
		}
		for _, ref := range batch {
			if found[ref.id].Machine != nil {
				continue
			}
			switch {
			case mayBeOutage(err):
				unsettled[ref.zone] = append(unsettled[ref.zone], ref.id)
			case err != nil:
				found[ref.id] = infra.Lookup{Err: err}
			case direct:
				// The filter left the instance out, and only a read by id has EC2 say that there is none.
				unsettled[ref.zone] = append(unsettled[ref.zone], ref.id)
			}
		}
	}
	maps.Copy(found, p.askZones(ctx, region, unsettled))
	return found
}

// askZones reads by id, with separate calls for each zone, so that a zone that is down fails only its own instances.
func (p *provider) askZones(ctx context.Context, region string, idsByZone map[string][]string) answers {
	zones := slices.Sorted(maps.Keys(idsByZone))
	answered := make([]answers, len(zones))
	connect.InParallel(zones, maxParallel, func(i int, zone string) {
		answered[i] = p.askByID(ctx, region, idsByZone[zone])
	})
	found := answers{}
	for _, inZone := range answered {
		maps.Copy(found, inZone)
	}
	return found
}

func filterFor(refs []instanceRef) types.Filter {
	ids := make([]string, len(refs))
	for i, ref := range refs {
		ids[i] = ref.id
	}
	return types.Filter{Name: new("instance-id"), Values: ids}
}

// askByID is the direct read. One bad id fails the whole call, so the call is repeated without the ids that the error names.
func (p *provider) askByID(ctx context.Context, region string, ids []string) answers {
	found := answers{}
	for len(ids) > 0 {
		batch, machines, err := p.describeFirst(ctx, region, ids)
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

// rejectedIDs returns those of the ids that an InvalidInstanceID error names, and whether EC2 says that they do not exist.
func rejectedIDs(err error, ids []string) (rejected []string, notFound bool) {
	reply, ok := errors.AsType[smithy.APIError](err)
	if !ok || !strings.HasPrefix(reply.ErrorCode(), "InvalidInstanceID.") {
		return nil, false
	}
	isSeparator := func(r rune) bool { return strings.ContainsRune(` ,.'"[]{}`, r) }
	for word := range strings.FieldsFuncSeq(reply.ErrorMessage(), isSeparator) {
		if slices.Contains(ids, word) {
			rejected = append(rejected, word)
		}
	}
	return rejected, reply.ErrorCode() == "InvalidInstanceID.NotFound"
}
