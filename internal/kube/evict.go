package kube

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"

	"nodecleanup.dev/node-cleanup/internal/lifecycle"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

const (
	// A batch makes at most maxBatchSize requests, and begins none after maxBatchTime.
	maxBatchSize = 10
	maxBatchTime = time.Second
	// trialTimeout bounds a whole trial. It must end while the sources' answer, which lasts 30 s, can still start the drain.
	trialTimeout = 20 * time.Second
)

// Evict implements engine.Writer. It does not ask for a pod whose budget has just refused another's.
func (c *Client) Evict(ctx context.Context, _ *nodes.Node, pods []metav1.ObjectMeta) (refused []string, err error) {
	attempt := c.newEvictions()
	began := c.seen.now()
	for asked := 0; asked < maxBatchSize && len(pods) > 0; asked++ {
		pod := pods[0]
		answer := c.requestEviction(ctx, pod)
		if err := attempt.note(ctx, pod, answer); err != nil {
			return nil, err
		}
		pods = attempt.refusals.withoutGuarded(pods[1:])
		if ctx.Err() != nil || c.seen.now().Sub(began) >= maxBatchTime {
			break
		}
	}
	refused = attempt.refusals.describe()
	if len(pods) > 0 || len(attempt.unanswered) > 0 {
		return refused, &lifecycle.UnfinishedError{Unanswered: attempt.unanswered, Unasked: pods}
	}
	return refused, nil
}

// TryEvictions implements engine.Reader. A dry run changes nothing, so the requests of a batch go out side by side.
func (c *Client) TryEvictions(ctx context.Context, _ *nodes.Node, pods []metav1.ObjectMeta) (refused []string, err error) {
	ctx, cancel := context.WithTimeout(ctx, trialTimeout)
	defer cancel()
	attempt := c.newEvictions()
	for len(pods) > 0 {
		batch := pods[:min(maxBatchSize, len(pods))]
		answers := make([]error, len(batch))
		var requests sync.WaitGroup
		for i, pod := range batch {
			requests.Go(func() { answers[i] = c.requestEviction(ctx, pod, metav1.DryRunAll) })
		}
		requests.Wait()
		for i, pod := range batch {
			if err := attempt.note(ctx, pod, answers[i]); err != nil {
				return nil, err
			}
		}
		pods = attempt.refusals.withoutGuarded(pods[len(batch):])
		if errors.Is(ctx.Err(), context.DeadlineExceeded) {
			break
		}
	}
	refused = attempt.refusals.describe()
	unanswered := slices.Concat(attempt.unanswered, pods)
	if len(unanswered) > 0 {
		refused = append(refused, lifecycle.NoAnswerAbout(unanswered))
	}
	return refused, nil
}

func (c *Client) requestEviction(ctx context.Context, pod metav1.ObjectMeta, dryRun ...string) error {
	eviction := &policyv1.Eviction{
		ObjectMeta:    metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name},
		DeleteOptions: &metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &pod.UID}, DryRun: dryRun},
	}
	// Left alone, the client would sit out a budget's Retry-After ten times.
	// Admission webhooks learn of a dry run only from the URL.
	return c.Clientset.CoreV1().RESTClient().Post().
		Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("eviction").
		VersionedParams(&metav1.CreateOptions{DryRun: dryRun}, scheme.ParameterCodec).
		Body(eviction).MaxRetries(0).Do(ctx).Error()
}

// evictions gathers the answers to requests for evictions.
type evictions struct {
	client     *Client
	refusals   refusals
	unanswered []metav1.ObjectMeta
}

func (c *Client) newEvictions() *evictions {
	return &evictions{client: c, refusals: newRefusals()}
}

// note files one answer. It returns an error if the API server could not be reached.
func (e *evictions) note(ctx context.Context, pod metav1.ObjectMeta, answer error) error {
	// A conflict means that the name has passed to a new pod.
	if answer == nil || apierrors.IsNotFound(answer) || apierrors.IsConflict(answer) {
		return nil
	}
	var status apierrors.APIStatus
	if errors.As(answer, &status) {
		e.refusals.add(ctx, e.client, pod, answer)
		return nil
	}
	if errors.Is(answer, context.DeadlineExceeded) {
		e.unanswered = append(e.unanswered, pod)
		return nil
	}
	return fmt.Errorf("evicting %s/%s: %w", pod.Namespace, pod.Name, answer)
}
