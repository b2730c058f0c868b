package release

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"github.com/pinmirror/pinmirror/internal/concurrent/memo"
	"github.com/pinmirror/pinmirror/internal/updategraph"
	"github.com/pinmirror/pinmirror/resolve/registry"
)

// Limits that real files are far below.
const (
	maxGraphSize     = 64 << 20
	maxGraphDataSize = 256 << 20
)

// The public update services.
const (
	DefaultUpdateURL = "https://api.openshift.com/api/upgrades_info/v1/graph"
	graphDataURL     = "https://api.openshift.com/api/upgrades_info/graph-data"
)

// okdUpdateURLs are tried in turn. OKD's service has moved, and oc-mirror uses its old name.
var okdUpdateURLs = []string{
	"https://%s.origin.releases.ci.openshift.org/graph",
	"https://origin-release.ci.openshift.org/graph",
}

// Options replace what Red Hat publishes, and relax what is asked of a release. The zero value does neither.
type Options struct {
	// UpdateURL is that of OpenShift's update graph.
	UpdateURL *url.URL
	// SignatureStores have the signatures of releases, and KeyFiles the OpenPGP keys that may make them.
	SignatureStores []*url.URL
	KeyFiles        []string
	// Unsigned accepts a release that has no signature.
	Unsigned bool
	// NoPaths and Filter are as in [updategraph.Planner].
	NoPaths bool
	Filter  *regexp.Regexp
	// GraphBase is the image on which the graph image is built.
	GraphBase string
}

// PlainHosts returns the hosts that the options name by an address without TLS.
func (o Options) PlainHosts() []string {
	var hosts []string
	for _, address := range append([]*url.URL{o.UpdateURL}, o.SignatureStores...) {
		if address != nil && address.Scheme == "http" {
			hosts = append(hosts, address.Host)
		}
	}
	return hosts
}

// Services reads update graphs and signatures, each once.
type Services struct {
	Options
	Client *registry.Client

	graphs memo.Map[graphKey, *updategraph.Graph]
	trusts memo.Map[bool, trust]
}

type graphKey struct {
	channel, architecture string
	okd                   bool
}

// Graph returns the graph of a channel. That of a channel which does not exist is empty.
func (s *Services) Graph(ctx context.Context, channel, architecture string, okd bool) (*updategraph.Graph, error) {
	return s.graphs.Do(graphKey{channel, architecture, okd}, func() (*updategraph.Graph, error) {
		var errs []error
		for _, address := range s.graphURLs(channel, architecture, okd) {
			graph, err := s.readGraph(ctx, channel, address)
			if err == nil {
				return graph, nil
			}
			if !errors.Is(err, registry.ErrNotFound) {
				errs = append(errs, fmt.Errorf("reading the channel %s from %s: %w", channel, address.Host, err))
			}
		}
		return &updategraph.Graph{}, errors.Join(errs...)
	})
}

func (s *Services) readGraph(ctx context.Context, channel string, address *url.URL) (*updategraph.Graph, error) {
	data, err := s.Client.DownloadAs(ctx, address, "application/json", maxGraphSize)
	if err != nil {
		return nil, err
	}
	return updategraph.Parse(channel, data)
}

func (s *Services) graphURLs(channel, architecture string, okd bool) []*url.URL {
	if okd { // its service has one graph for each architecture, and refuses most names of channels
		own := mustParseURL(fmt.Sprintf(okdUpdateURLs[0], architecture))
		if architecture != DefaultArchitecture {
			return []*url.URL{own}
		}
		return []*url.URL{own, mustParseURL(okdUpdateURLs[1])}
	}
	address := mustParseURL(DefaultUpdateURL)
	if s.UpdateURL != nil {
		address = new(*s.UpdateURL)
	}
	query := address.Query()
	query.Set("channel", channel)
	query.Set("arch", architecture)
	address.RawQuery = query.Encode()
	return []*url.URL{address}
}

// errNoOwnGraphData is the error for an update service that stands in for Red Hat's,
// and does not have the graph's data.
var errNoOwnGraphData = errors.New("the update service does not offer the graph's data")

// graphData returns the files from which an update service makes its graph.
// A service that stands in for Red Hat's is asked first, and alone if onlyOwn is set.
func (s *Services) graphData(ctx context.Context, onlyOwn bool) (map[string][]byte, error) {
	if s.UpdateURL != nil && strings.HasSuffix(s.UpdateURL.Path, "/v1/graph") {
		if files, err := s.readGraphData(ctx, s.UpdateURL.JoinPath("../../graph-data")); err == nil {
			return files, nil
		}
	}
	if s.UpdateURL != nil && onlyOwn {
		return nil, errNoOwnGraphData
	}
	return s.readGraphData(ctx, mustParseURL(graphDataURL))
}

func (s *Services) readGraphData(ctx context.Context, address *url.URL) (files map[string][]byte, err error) {
	data, err := s.Client.Download(ctx, address, maxGraphDataSize)
	if err == nil {
		files, err = unpackGraphData(data)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the graph's data from %s: %w", address.Host, err)
	}
	return files, nil
}

func mustParseURL(text string) *url.URL {
	address, err := url.Parse(text)
	if err != nil {
		panic(err)
	}
	return address
}
