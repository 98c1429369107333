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

var errTransient = errors.New("no host has the domain, but it was transient, and such a one vanishes whenever it stops; if it is gone for good, delete the Node by hand")

// Traits describes libvirt. It knows a guest's addresses only while that runs.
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
		p.daemons = append(p.daemons, &daemon{h, env, handshake})
	}
	return p, nil
}

// Parse implements infra.Provider.
func (*provider) Parse(providerID string) (infra.ID, error) {
	rest, ours := strings.CutPrefix(providerID, scheme)
	if !ours {
		return infra.ID{}, infra.ErrNotMine
	}
	if rest = strings.TrimPrefix(rest, "/"); !connect.IsUUID(rest) {
		return infra.ID{}, errors.New("expected libvirt://<domain UUID>")
	}
	return infra.ID{Key: scheme + strings.ToLower(rest)}, nil
}

// askAll lists every host's domains. Each host must also say of the missed ones that it does not have them, as an access rule can thin out a list.
func (p *provider) askAll(ctx context.Context, keys infra.Keys, missed []infra.ID) (_ []domain, gap error) {
	domains, errs := make([][]domain, len(p.daemons)), make([]error, len(p.daemons))
	connect.InParallel(p.daemons, len(p.daemons), func(i int, d *daemon) {
		errs[i] = d.visit(ctx, func(client *golibvirt.Libvirt) (err error) {
			if domains[i], err = listDomains(client, keys); err != nil {
				return err
			}
			for _, id := range missed {
				found, err := client.DomainLookupByUUID(golibvirt.UUID(uuid.MustParse(strings.TrimPrefix(id.Key, scheme))))
				if err == nil {
					domains[i] = append(domains[i], domain{uuid: uuid.UUID(found.UUID), name: found.Name, active: true})
				} else if !golibvirt.IsNotFound(err) {
					return err
				}
			}
			return nil
		})
	})
	return slices.Concat(domains...), cmp.Or(errs...)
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
		if lookup == (infra.Lookup{}) {
			missed = append(missed, ids[i])
		}
		anyOff = anyOff || lookup.Machine != nil && lookup.Machine.State == infra.StateOff
	}
	if len(missed) == 0 && !anyOff {
		return lookups
	}
	again, gap := p.askAll(ctx, 0, missed)
	lookups = infra.PickLiveliest(machinesOf(append(domains, again...)), ids, gap)
	for i, id := range ids {
		if lookups[i] == (infra.Lookup{}) && id.Handle == transient {
			lookups[i].Err = errTransient
		}
	}
	return lookups
}
