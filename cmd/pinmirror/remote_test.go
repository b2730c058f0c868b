package main

import (
	"io/fs"
	"net/http"
	"os"
	"strings"

	v1 "github.com/opencontainers/image-spec/specs-go/v1"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/pinmirror/pinmirror/internal/testing/gittest"
	"github.com/pinmirror/pinmirror/internal/testing/registrytest"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

func init() {
	scriptCommands["website"] = serveFolder
	scriptCommands["commit"] = commitFolder
	scriptCommands["manifests"] = pushManifests
}

// serveFolder makes a registry's host also serve the Git repositories and the files of a folder.
func serveFolder(ts *testscript.TestScript, _ bool, args []string) {
	needArgs(ts, args, 2, "website HOST DIR")
	site := gittest.Handler(ts.MkAbs(args[1]))
	scriptRegistry(ts, args[0]).SetFault(func(w http.ResponseWriter, req *http.Request, registry http.Handler) {
		if strings.HasPrefix(req.URL.Path, "/v2/") {
			registry.ServeHTTP(w, req)
		} else {
			site.ServeHTTP(w, req)
		}
	})
}

// commitFolder commits a folder to the branch main, and sets $COMMIT.
func commitFolder(ts *testscript.TestScript, _ bool, args []string) {
	needArgs(ts, args, 1, "commit DIR [TAG...]")
	commit, err := gittest.Commit(ts.MkAbs(args[0]), args[1:]...)
	ts.Check(err)
	ts.Setenv("COMMIT", commit)
}

// pushManifests pushes a folder as an artifact of one layer.
func pushManifests(ts *testscript.TestScript, _ bool, args []string) {
	needArgs(ts, args, 2, "manifests DIR REF")
	layer := registrytest.FilesLayer(layerFiles(ts, args[0], ""))
	r := ref.MustParse(args[1])
	scriptRegistry(ts, r.Repo.Host).Put(r.Repo.Path, r.Tag, registrytest.NewImage("amd64", v1.ImageConfig{}, layer))
}

// layerFiles returns the files of a folder, with a prefix before each name.
func layerFiles(ts *testscript.TestScript, folder, prefix string) map[string][]byte {
	dir := os.DirFS(ts.MkAbs(folder))
	files := map[string][]byte{}
	ts.Check(fs.WalkDir(dir, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[prefix+name], err = fs.ReadFile(dir, name)
		}
		return err
	}))
	return files
}
