package sim

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"nodecleanup.dev/node-cleanup/internal/lifecycle"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// eventsLast is how long the API server keeps an event.
const eventsLast = time.Hour

// nodeEvent is a cloud controller's DeletingNode, or a kubelet's Starting.
type nodeEvent struct {
	name string
	// announces is the Node that is being deleted. It is empty for the start of a kubelet.
	announces types.UID
	// at is by the sender's clock, and heardAt by the API server's.
	at, heardAt time.Time
}

func (w *world) recordEvent(e nodeEvent) {
	e.heardAt = w.Now()
	w.etcd.events = append(w.etcd.events, e)
}

func (o *operator) EventsAbout(_ context.Context, key nodes.Key) lifecycle.NodeEvents {
	o.traceCall(apiStream, "EventsAbout", key.Name)
	o.leaseIsLast = false
	var sum lifecycle.NodeEvents
	for _, e := range o.etcd.events {
		if e.name != key.Name || o.Now().Sub(e.heardAt) > eventsLast {
			continue
		}
		switch e.announces {
		case key.UID:
			sum.Deleter = "cloud-node-lifecycle-controller"
			sum.AnnouncedAt = e.at
		case "":
			sum.KubeletStart = lifecycle.KubeletStart{At: e.at, HeardAt: e.heardAt}
		}
	}
	return sum
}
