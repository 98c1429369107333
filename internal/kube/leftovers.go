package kube

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/leftovers"
)

// surveyTTL lets the records whose reviews fall due together share one set of lists.
const surveyTTL = 5 * time.Second

// sharedSurvey is the last look at the volumes, attachments and Pending pods.
type sharedSurvey struct {
	mu     sync.Mutex
	survey *leftovers.Survey
}

// SurveyLeftovers implements engine.Reader.
func (c *Cluster) SurveyLeftovers(ctx context.Context, left []v1alpha1.Leftover) (*leftovers.Survey, error) {
	shared, err := c.sharedSurvey(ctx)
	if err != nil {
		return nil, err
	}
	survey := *shared
	survey.Nodes = c.Nodes()
	for _, leftover := range left {
		if leftover.Kind == v1alpha1.LeftoverLonghorn {
			survey.LonghornIsGone = c.longhornIsGone(ctx, leftover)
		}
	}
	return &survey, nil
}

func (c *Cluster) sharedSurvey(ctx context.Context) (*leftovers.Survey, error) {
	shared := &c.survey
	shared.mu.Lock()
	defer shared.mu.Unlock()
	if shared.survey != nil {
		return shared.survey, nil
	}
	survey, err := c.listForSurvey(ctx)
	if err != nil {
		return nil, err
	}
	shared.survey = survey
	// The lists are of the whole cluster, and are not worth their memory between two rounds.
	time.AfterFunc(surveyTTL, func() {
		shared.mu.Lock()
		defer shared.mu.Unlock()
		shared.survey = nil
	})
	return survey, nil
}

func (c *Client) listForSurvey(ctx context.Context) (*leftovers.Survey, error) {
	survey := &leftovers.Survey{At: c.seen.now(), Volumes: map[string]*leftovers.Volume{}, Attachments: map[types.UID]bool{}}
	err := c.eachVolume(ctx, func(volume *corev1.PersistentVolume) { survey.Volumes[volume.Name] = leftovers.VolumeOf(volume) })
	if err != nil {
		return nil, err
	}
	err = c.eachAttachment(ctx, func(attachment leftovers.Attachment) { survey.Attachments[attachment.UID] = true })
	if err != nil {
		return nil, err
	}
	survey.Pending, err = c.listPods(ctx, fields.OneTermEqualSelector("status.phase", string(corev1.PodPending)))
	return survey, err
}

// longhornIsGone is false in doubt, as when the operator may not read Longhorn's objects.
func (c *Client) longhornIsGone(ctx context.Context, node v1alpha1.Leftover) bool {
	request := c.Clientset.Discovery().RESTClient().Get().AbsPath("/apis/longhorn.io/v1beta2").Namespace(node.Namespace).Resource("nodes").Name(node.Name)
	return apierrors.IsNotFound(request.Do(ctx).Error())
}
