package doubles

import (
	"bytes"
	"io"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// A route is one kind of call, whatever it is about: what a permission or a proxy's rule could refuse by itself.

var (
	numberedSegment = regexp.MustCompile(`/[^/]*\d[^/]*`)
	soapMethod      = regexp.MustCompile(`Body><(\w+)`)
)

// routeOf names a call by its method, its path, its action and the names of its parameters.
func routeOf(r *http.Request) string {
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))

	parameters := r.URL.Query()
	if strings.HasPrefix(r.Header.Get("Content-Type"), "application/x-www-form-urlencoded") {
		parameters, _ = url.ParseQuery(string(body))
	}
	parts := []string{r.Method, numberedSegment.ReplaceAllString(r.URL.Path, "/*"), parameters.Get("Action")}
	if method := soapMethod.FindSubmatch(body); method != nil {
		parts = append(parts, string(method[1]))
	}
	for _, name := range slices.Sorted(maps.Keys(parameters)) {
		// EC2 numbers the entries of a list.
		list, _, _ := strings.Cut(name, ".")
		parts = append(parts, list)
	}
	return strings.Join(slices.Compact(parts), " ")
}

// WatchRoutes starts to note the route of each call, and answers 403 to those of one route, if that is given.
func (f *Fleet) WatchRoutes(refused string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.routes = map[string]bool{}
	f.refusedRoute = refused
}

// Routes returns those that were called since WatchRoutes.
func (f *Fleet) Routes() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Sorted(maps.Keys(f.routes))
}

func (f *Fleet) refuses(r *http.Request) bool {
	f.mu.Lock()
	watching := f.routes != nil
	f.mu.Unlock()
	if !watching {
		return false
	}
	route := routeOf(r)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.routes[route] = true
	return route == f.refusedRoute
}
