package sim

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/leftovers"
	"nodecleanup.dev/node-cleanup/internal/lifecycle"
)

// The workloads here name no leftovers, so the engine has no reason for any of the requests in this file.

const noLeftovers = "the simulation has no leftovers"

func (*operator) SurveyLeftovers(context.Context, []v1alpha1.Leftover) (*leftovers.Survey, error) {
	panic(noLeftovers)
}

func (*operator) ReadReplica(context.Context, v1alpha1.LeftoverPod, []string) lifecycle.Replica {
	panic(noLeftovers)
}

func (*operator) RetainVolume(context.Context, v1alpha1.LeftoverVolumeRef) error { panic(noLeftovers) }

func (*operator) DeleteClaim(context.Context, v1alpha1.Leftover) error { panic(noLeftovers) }

func (*operator) RemovePod(context.Context, metav1.ObjectMeta) error { panic(noLeftovers) }
