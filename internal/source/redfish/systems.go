package redfish

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/text"
)

const (
	// systemsPath is fixed by the standard, which saves a call to the service root.
	systemsPath = "/redfish/v1/Systems"
	maxSystems  = 64
)

// power is a system's PowerState.
type power string

// The values of the schema.
const (
	powerOn     power = "On"
	powerOff    power = "Off"
	poweringOn  power = "PoweringOn"
	poweringOff power = "PoweringOff"
	paused      power = "Paused"
)

// system is what a BMC said of one server.
type system struct {
	// address is the BMC's, and path the system's there.
	address, path string
	// uuid is a key from infra.UUIDKey.
	uuid  string
	power power
	// err is why the power is not known.
	err error
}

// url is the id under which the system is remembered.
func (s system) url() string { return "https://" + s.address + s.path }

// systemPaths lists the BMC's systems.
func (c *client) systemPaths(ctx context.Context) ([]string, error) {
	var paths []string
	next := systemsPath
	for pages := 1; next != ""; pages++ {
		var page struct {
			Members []struct {
				Link string `json:"@odata.id"`
			}
			Next string `json:"Members@odata.nextLink"`
		}
		if err := c.get(ctx, next, &page); err != nil {
			return nil, err
		}
		if page.Members == nil {
			return nil, errNotRedfish
		}
		if pages > maxSystems || len(paths)+len(page.Members) > maxSystems {
			return nil, fmt.Errorf("it has more than %d systems, or pages of them", maxSystems)
		}
		for _, member := range page.Members {
			target, err := c.resolve(c.root(), member.Link)
			if err != nil {
				return nil, err
			}
			if !slices.Contains(paths, target.RequestURI()) {
				paths = append(paths, target.RequestURI())
			}
		}
		next = page.Next
	}
	if len(paths) == 0 {
		return nil, errors.New("it lists no system")
	}
	return paths, nil
}

// readSystems returns a system for each path. The error is one that ended the visit, and that the remaining systems have too.
func (c *client) readSystems(ctx context.Context, paths []string) ([]system, error) {
	systems := make([]system, len(paths))
	for i, path := range paths {
		systems[i] = c.readSystem(ctx, path)
		if err := systems[i].err; endsVisit(err) {
			copy(systems[i:], unread(c.address, paths[i:], err))
			return systems, err
		}
	}
	return systems, nil
}

func unread(address string, paths []string, cause error) []system {
	systems := make([]system, len(paths))
	for i, path := range paths {
		systems[i] = system{address: address, path: path, err: cause}
	}
	return systems
}

func (c *client) readSystem(ctx context.Context, path string) system {
	var reply struct {
		UUID       string
		PowerState power
	}
	s := system{address: c.address, path: path}
	s.err = c.get(ctx, path, &reply)
	if s.err != nil {
		return s
	}
	s.uuid = infra.UUIDKey(reply.UUID)
	switch {
	case s.uuid == "":
		s.err = errors.New("it gives no UUID, or a placeholder")
	case reply.PowerState == "":
		s.err = errors.New("it gives no PowerState")
	case !slices.Contains([]power{powerOn, powerOff, poweringOn, poweringOff, paused}, reply.PowerState):
		s.err = fmt.Errorf("it gives the unknown PowerState %q", text.Clip(c.scrub(string(reply.PowerState)), 32))
	default:
		s.power = reply.PowerState
	}
	return s
}
