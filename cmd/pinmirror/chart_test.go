package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"

	v1 "github.com/opencontainers/image-spec/specs-go/v1"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/pinmirror/pinmirror/internal/testing/registrytest"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

func init() {
	scriptCommands["package"] = packageChart
	scriptCommands["chartrepo"] = serveCharts
}

// packageChart packs a folder into an archive and, if a reference is given, pushes it there too.
func packageChart(ts *testscript.TestScript, _ bool, args []string) {
	needArgs(ts, args, 2, "package DIR FILE [REF]")
	layer := registrytest.FilesLayer(layerFiles(ts, args[0], "chart/"))
	ts.Check(os.WriteFile(ts.MkAbs(args[1]), layer.Bytes, 0o600))
	if len(args) > 2 {
		r := ref.MustParse(args[2])
		layer.MediaType = "application/vnd.cncf.helm.chart.content.v1.tar+gzip"
		scriptRegistry(ts, r.Repo.Host).Put(r.Repo.Path, r.Tag, registrytest.NewImage("amd64", v1.ImageConfig{}, layer))
	}
}

// serveCharts serves a folder on loopback, behind a login if one is given, and sets $CHARTS to its host.
// It puts that host in place of CHARTS in the named files.
func serveCharts(ts *testscript.TestScript, _ bool, args []string) {
	needArgs(ts, args, 2, "chartrepo DIR USER:PASSWORD|- FILE...")
	files := http.FileServer(http.Dir(ts.MkAbs(args[0])))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if user, password, _ := req.BasicAuth(); args[1] != "-" && args[1] != fmt.Sprint(user, ":", password) {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		files.ServeHTTP(w, req)
	}))
	ts.Defer(server.Close)
	host := server.Listener.Addr().String()
	ts.Setenv("CHARTS", host)
	for _, name := range args[2:] {
		ts.Check(os.WriteFile(filepath.Clean(ts.MkAbs(name)), []byte(strings.ReplaceAll(ts.ReadFile(name), "CHARTS", host)), 0o600))
	}
}
