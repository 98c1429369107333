package controller

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics/filters"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"nodecleanup.dev/node-cleanup/internal/kube"
)

const (
	// fillTokensEvery is how often the leader looks in its cache for a Secret that lacks its token.
	fillTokensEvery   = 5 * time.Second
	fillTokensTimeout = 30 * time.Second
)

// metricsGuard admits two kinds of scraper: one that has a metrics token, and one whom the API server allows to get /metrics.
// A scraper that cannot verify our certificate must use the first kind, which is of no other use to whoever intercepts it.
type metricsGuard struct {
	tokens *kube.MetricsTokens
}

func servesSecureMetrics(options metricsserver.Options) bool {
	const noAddress = "0"
	return options.SecureServing && options.BindAddress != noAddress
}

// filterProvider is the metrics server's FilterProvider. The manager calls it while it is being created.
func (g *metricsGuard) filterProvider(namespace string) func(*rest.Config, *http.Client) (metricsserver.Filter, error) {
	return func(config *rest.Config, client *http.Client) (metricsserver.Filter, error) {
		clientset, err := kubernetes.NewForConfigAndClient(config, client)
		if err != nil {
			return nil, err
		}
		g.tokens = kube.NewMetricsTokens(clientset, namespace)
		byAPIServer, err := filters.WithAuthenticationAndAuthorization(config, client)
		if err != nil {
			return nil, err
		}
		return g.filter(byAPIServer), nil
	}
}

func (g *metricsGuard) filter(byAPIServer metricsserver.Filter) metricsserver.Filter {
	return func(log logr.Logger, metrics http.Handler) (http.Handler, error) {
		reviewed, err := byAPIServer(log, metrics)
		if err != nil {
			return nil, err
		}
		return http.HandlerFunc(func(reply http.ResponseWriter, request *http.Request) {
			token, isBearer := strings.CutPrefix(request.Header.Get("Authorization"), "Bearer ")
			if isBearer && g.tokens.Contains(token) {
				metrics.ServeHTTP(reply, request)
				return
			}
			reviewed.ServeHTTP(reply, request)
		}), nil
	}
}

// addTo has every replica watch the tokens, and the leader fill in those that are missing.
func (g *metricsGuard) addTo(mgr manager.Manager) error {
	fill := func(ctx context.Context) {
		ctx, cancel := context.WithTimeout(ctx, fillTokensTimeout)
		defer cancel()
		if err := g.tokens.Fill(ctx); err != nil {
			mgr.GetLogger().Error(err, "Prometheus has no token to scrape with")
		}
	}
	keepFilled := manager.RunnableFunc(func(ctx context.Context) error {
		wait.UntilWithContext(ctx, fill, fillTokensEvery)
		return nil
	})
	return errors.Join(mgr.Add(g.tokens), mgr.Add(keepFilled))
}
