package api

import (
	"context"
	"errors"
	"io"

	cosiapi "github.com/cosi-project/runtime/api/v1alpha1"
	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/cosi-project/runtime/pkg/resource/protobuf"
)

// EachResource hands over a list's entries as they arrive, until take fails. COSI's own List would hold all of them at once.
func (c *Client) EachResource(ctx context.Context, namespace, kind string, take func(resource.Resource) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	request := &cosiapi.ListRequest{Namespace: namespace, Type: kind, Options: &cosiapi.ListOptions{}}
	stream, err := c.resources.List(ctx, request)
	if err != nil {
		return err
	}
	for {
		reply, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		encoded, err := protobuf.Unmarshal(reply.GetResource())
		if err != nil {
			return err
		}
		entry, err := protobuf.UnmarshalResource(encoded)
		if err != nil {
			return err
		}
		if err := take(entry); err != nil {
			return err
		}
	}
}
