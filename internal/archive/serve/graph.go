package serve

import (
	"cmp"
	"errors"
	"io/fs"
	"net/http"

	"github.com/pinmirror/pinmirror/internal/updategraph"
	"github.com/pinmirror/pinmirror/resolve"
)

// GraphPath is where clusters ask for their update graph, as at Red Hat's service.
const GraphPath = "/api/upgrades_info/v1/graph"

const emptyGraph = `{"version":1,"nodes":[],"edges":[],"conditionalEdges":[]}`

// Graphs answers a cluster from the files of [updategraph.Files]. It returns one by its name, or [fs.ErrNotExist].
type Graphs func(name string) ([]byte, error)

// GraphsOf returns the graphs of a lock's releases.
func GraphsOf(lock *resolve.Lock) (Graphs, error) {
	files, err := updategraph.Files(lock.Releases())
	return func(name string) ([]byte, error) {
		if files[name] == nil {
			return nil, fs.ErrNotExist
		}
		return files[name], nil
	}, err
}

func (g Graphs) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	query := req.URL.Query()
	channel := query.Get("channel")
	architecture := cmp.Or(query.Get("arch"), "amd64")
	if err := cmp.Or(resolve.ValidateReleaseWord(channel), resolve.ValidateReleaseWord(architecture)); err != nil {
		http.Error(w, "give a channel and an architecture, as in ?channel=stable-4.18&arch=amd64", http.StatusBadRequest)
		return
	}
	data, err := g(updategraph.FileName(channel, architecture))
	if errors.Is(err, fs.ErrNotExist) {
		// Without its own version, a cluster reports that it is not in this channel.
		data, err = []byte(emptyGraph), nil
	} else if err == nil {
		data, err = updategraph.WithVersion(data, query.Get("version"), architecture)
	}
	if err != nil {
		http.Error(w, "the graph cannot be read", http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	_, _ = w.Write(data) // only a client that has left can fail it
}

// Before returns a handler that gives all other requests to rest.
func (g Graphs) Before(rest http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if req.URL.Path == GraphPath && (req.Method == http.MethodGet || req.Method == http.MethodHead) {
			g.ServeHTTP(w, req)
		} else {
			rest.ServeHTTP(w, req)
		}
	})
}
