package kube

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/kubernetes"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/cache"
)

const (
	// MetricsTokenType is the type of the Secrets whose token opens the metrics, and nothing else.
	// The operator finds them by type and not by name, since an overlay may rename them.
	MetricsTokenType corev1.SecretType = "nodecleanup.dev/metrics-token" //nolint:gosec // This names a type of Secret, and is no credential.

	metricsTokenKey = "token"
)

// MetricsTokens are the tokens in the operator's Secrets of the type MetricsTokenType.
type MetricsTokens struct {
	secrets  corev1client.SecretInterface
	informer cache.SharedInformer
}

// NewMetricsTokens makes no call.
func NewMetricsTokens(clientset kubernetes.Interface, namespace string) *MetricsTokens {
	ofType := fields.OneTermEqualSelector("type", string(MetricsTokenType))
	source := cache.NewListWatchFromClient(clientset.CoreV1().RESTClient(), "secrets", namespace, ofType)
	const neverResync = 0
	return &MetricsTokens{
		secrets:  clientset.CoreV1().Secrets(namespace),
		informer: cache.NewSharedInformer(source, &corev1.Secret{}, neverResync),
	}
}

// Start watches the Secrets until the context ends.
func (m *MetricsTokens) Start(ctx context.Context) error {
	m.informer.RunWithContext(ctx)
	return nil
}

// NeedLeaderElection is false, since a replica that stands by is scraped too.
func (*MetricsTokens) NeedLeaderElection() bool { return false }

// Contains says whether one of the Secrets holds that token.
func (m *MetricsTokens) Contains(token string) bool {
	if token == "" {
		return false
	}
	for _, object := range m.informer.GetStore().List() {
		known := metricsTokenOf(object.(*corev1.Secret))
		if subtle.ConstantTimeCompare([]byte(token), []byte(known)) == 1 {
			return true
		}
	}
	return false
}

// Fill gives a random token to each Secret that has none. A manifest cannot hold one, as it would be the same in every cluster.
func (m *MetricsTokens) Fill(ctx context.Context) error {
	var failures []error
	for _, object := range m.informer.GetStore().List() {
		secret := object.(*corev1.Secret)
		if metricsTokenOf(secret) != "" {
			continue
		}
		filled := secret.DeepCopy()
		if filled.Data == nil {
			filled.Data = map[string][]byte{}
		}
		filled.Data[metricsTokenKey] = []byte(rand.Text())
		_, err := m.secrets.Update(ctx, filled, metav1.UpdateOptions{})
		// After a conflict, the watch brings the newer Secret.
		if err != nil && !apierrors.IsConflict(err) {
			failures = append(failures, fmt.Errorf("writing a token into the Secret %s: %w", secret.Name, err))
		}
	}
	return errors.Join(failures...)
}

// metricsTokenOf trims the token, as Prometheus does with one that it reads from a file.
func metricsTokenOf(secret *corev1.Secret) string {
	return strings.TrimSpace(string(secret.Data[metricsTokenKey]))
}
