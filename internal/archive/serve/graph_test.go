package serve

import (
	"io/fs"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/pinmirror/pinmirror/internal/testing/releasetest"
)

func TestGraphs(t *testing.T) {
	handler := Graphs(func(name string) ([]byte, error) {
		if name != "stable-4.18-amd64.json" {
			return nil, fs.ErrNotExist
		}
		return releasetest.Graph(releasetest.Unpublished, "4.18.1>4.18.2"), nil
	}).Before(http.NotFoundHandler())
	for query, want := range map[string][2]int{ // the status, and the count of nodes
		"?channel=stable-4.18&version=4.18.1":            {http.StatusOK, 2},
		"?channel=stable-4.18&version=4.18.9":            {http.StatusOK, 3},
		"?channel=stable-4.18&version=4.18.1&arch=s390x": {http.StatusOK, 0},
		"?channel=../pinmirror":                          {http.StatusBadRequest, 0},
		"/other":                                         {http.StatusNotFound, 0},
	} {
		response := httptest.NewRecorder()
		handler.ServeHTTP(response, httptest.NewRequestWithContext(t.Context(), http.MethodGet, GraphPath+query, nil))
		if got := [2]int{response.Code, strings.Count(response.Body.String(), `"payload"`)}; got != want {
			t.Errorf("%s: got %v, want %v", query, got, want)
		}
	}
}
