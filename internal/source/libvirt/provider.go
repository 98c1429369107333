// Package libvirt asks libvirt hosts whether domains exist.
package libvirt

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	golibvirt "github.com/digitalocean/go-libvirt"
	"github.com/google/uuid"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/source/connect"
)

const scheme = "libvirt://"

var errTransient = errors.New("no host has the domain, but it was transient, and such a one vanishes whenever it stops; " +
	"if it is gone for good, delete the Node by hand")

// Traits describes libvirt. Addresses are no key, as libvirt knows them only while the guest runs.
func Traits() infra.Traits {
	return infra.Traits{Kind: "libvirt", IDPrefixes: []string{scheme}, Keys: infra.ByName | infra.ByUUID, UUIDIsID: true}
}

type provider struct{ daemons []*daemon }

// New returns the provider. It makes no call.
func New(_ v1alpha1.LibvirtSource, env *connect.Env) (infra.Provider, error) {
	hosts, err := readHosts(env.Secret)
	if err != nil {
		return nil, err
	}
	p := &provider{}
	for _, h := range hosts {
		handshake, err := newHandshake(h, env)
		if err != nil {
			return nil, err
		}
		p.daemons = append(p.daemons, &daemon{host: h, env: env, handshake: handshake})
	}
	return p, nil
}

// Parse implements infra.Provider.
func (*provider) Parse(providerID string) (infra.ID, error) {
	rest, ours := strings.CutPrefix(providerID, scheme)
	if !ours {
		return infra.ID{}, infra.ErrNotMine
	}
	rest = strings.TrimPrefix(rest, "/")
	if !infra.IsUUID(rest) {
		return infra.ID{}, errors.New("expected libvirt://<domain UUID>")
	}
	return infra.ID{Key: scheme + strings.ToLower(rest)}, nil
}

// askAll lists every host's domains. An access rule can thin out a list, so each host is also asked for the missed domains by UUID.
func (p *provider) askAll(ctx context.Context, keys infra.Keys, missed []infra.ID) (_ []domain, gap error) {
	domains := make([][]domain, len(p.daemons))
	errs := make([]error, len(p.daemons))
	connect.InParallel(p.daemons, len(p.daemons), func(i int, d *daemon) {
		errs[i] = d.visit(ctx, func(client *golibvirt.Libvirt) error {
			listed, err := listDomains(client, keys)
			if err != nil {
				return err
			}
			unlisted, err := lookUpDomains(client, missed)
			domains[i] = slices.Concat(listed, unlisted)
			return err
		})
	})
	return slices.Concat(domains...), cmp.Or(errs...)
}

// lookUpDomains returns those of the domains that the host has. After an error it returns the ones found so far.
func lookUpDomains(client *golibvirt.Libvirt, ids []infra.ID) ([]domain, error) {
	var domains []domain
	for _, id := range ids {
		wanted := uuid.MustParse(strings.TrimPrefix(id.Key, scheme))
		found, err := client.DomainLookupByUUID(golibvirt.UUID(wanted))
		if golibvirt.IsNotFound(err) {
			continue
		}
		if err != nil {
			return domains, err
		}
		domains = append(domains, domain{uuid: uuid.UUID(found.UUID), name: found.Name, active: true})
	}
	return domains, nil
}

// List implements infra.Provider. A migrating domain can slip between two hosts' answers, but is then in the next.
func (p *provider) List(ctx context.Context, keys infra.Keys) (infra.Inventory, error) {
	domains, gap := p.askAll(ctx, keys, nil)
	if gap == nil && len(p.daemons) > 1 {
		var again []domain
		again, gap = p.askAll(ctx, keys, nil)
		domains = append(domains, again...)
	}
	return infra.Inventory{Machines: machinesOf(domains), Gaps: map[infra.Keys]error{infra.ByName: gap, infra.ByUUID: gap}}, nil
}

// Get implements infra.Provider. It asks twice before it calls a domain absent or off, for the same reason as List.
func (p *provider) Get(ctx context.Context, ids []infra.ID, _ bool) []infra.Lookup {
	domains, gap := p.askAll(ctx, 0, nil)
	lookups := infra.PickLiveliest(machinesOf(domains), ids, gap)
	var missed []infra.ID
	anyOff := false
	for i, lookup := range lookups {
		if isAbsent(lookup) {
			missed = append(missed, ids[i])
		}
		if lookup.Machine != nil && lookup.Machine.State == infra.StateOff {
			anyOff = true
		}
	}
	if len(missed) == 0 && !anyOff {
		return lookups
	}
	again, gap := p.askAll(ctx, 0, missed)
	domains = append(domains, again...)
	lookups = infra.PickLiveliest(machinesOf(domains), ids, gap)
	for i, id := range ids {
		if isAbsent(lookups[i]) && id.Handle == transient {
			lookups[i].Err = errTransient
		}
	}
	return lookups
}

// RehearseMiss implements infra.MissRehearser. A miss takes an answer from every host.
func (p *provider) RehearseMiss(ctx context.Context, id infra.ID) error {
	if id.Handle == transient {
		return errors.New("the domain is transient, and such a one vanishes whenever it stops; define it on its host")
	}
	_, gap := p.askAll(ctx, 0, []infra.ID{id})
	return gap
}

func isAbsent(lookup infra.Lookup) bool { return lookup.Machine == nil && lookup.Err == nil }
