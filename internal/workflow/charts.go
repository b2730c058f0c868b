package workflow

import (
	"cmp"
	"crypto/tls"
	"errors"
	"net/http"
	"sync"

	"github.com/pinmirror/pinmirror/internal/input/helm/chart"
	"github.com/pinmirror/pinmirror/internal/input/oci"
	"github.com/pinmirror/pinmirror/mirror"
	"github.com/pinmirror/pinmirror/resolve/registry"
)

// newChartStore returns the store of a job's charts and artifacts. client is nil if the job uses no network.
func (r *Runner) newChartStore(in Inputs, client *registry.Client) *chart.Store {
	return &chart.Store{
		Artifacts: oci.Store{Client: client, Cache: r.Cache, Relocation: in.Relocation, MirrorFirst: in.verifying},
		Connect:   r.clientWithTLS,
		Copying:   in.copying,
	}
}

// clientWithTLS returns a client for a chart repository that has TLS settings of its own.
func (r *Runner) clientWithTLS(config *tls.Config) (*registry.Client, error) {
	options := r.Network
	transport, ok := cmp.Or(options.Transport, http.DefaultTransport).(*http.Transport)
	if !ok {
		return nil, errors.New("its TLS settings can be used only with a Transport of type *http.Transport")
	}
	transport = transport.Clone()
	transport.TLSClientConfig = config
	options.Transport = transport
	return registry.New(options)
}

// onlineStore connects on first use, so that a job with no ImageSetConfiguration reads no logins.
func (r *Runner) onlineStore(in Inputs, store *chart.Store) func() (*chart.Store, error) {
	return sync.OnceValues(func() (*chart.Store, error) {
		if store.Artifacts.Client != nil {
			return store, nil
		}
		client, err := r.SourceClient()
		online := r.newChartStore(in, client)
		online.Copies = store.Copies
		return online, err
	})
}

// withCharts returns a source that also has the charts that no registry has: those that were read, and those of locks.
func (f *Found) withCharts(client *registry.Client) mirror.Source {
	source := f.charts.Artifacts.Over(client)
	for _, site := range f.Sites {
		if site.URL != "" && site.Ref.Pinned() {
			f.charts.Expect(source, site.Ref, site.URL)
		}
	}
	return source
}
