package main

import (
	"os"
	"path/filepath"

	v1 "github.com/opencontainers/image-spec/specs-go/v1"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/pinmirror/pinmirror/internal/testing/gotest"
	"github.com/pinmirror/pinmirror/internal/testing/registrytest"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

func init() {
	scriptCommands["compiled"] = publishCompiled
	scriptCommands["expand"] = expandFile
}

// publishCompiled pushes an image whose entrypoint is the Go program in a file, and sets $VAR to its digest.
func publishCompiled(ts *testscript.TestScript, _ bool, args []string) {
	needArgs(ts, args, 3, "compiled REF VAR FILE")
	dir := filepath.Dir(ts.MkAbs(args[2]))
	program, err := gotest.Build(dir, nil, "-ldflags=-s -w", filepath.Base(args[2]))
	ts.Check(err)
	layer := registrytest.FilesLayer(map[string][]byte{"manager": program})
	image := registrytest.NewImage("amd64", v1.ImageConfig{Entrypoint: []string{"/manager"}}, layer)
	r := ref.MustParse(args[0])
	scriptRegistry(ts, r.Repo.Host).Put(r.Repo.Path, r.Tag, image)
	ts.Setenv(args[1], image.Digest.String())
	ts.Setenv(args[1]+"_LAYER", layer.Digest.String())
}

// expandFile puts the script's variables into files.
func expandFile(ts *testscript.TestScript, _ bool, args []string) {
	for _, name := range args {
		ts.Check(os.WriteFile(ts.MkAbs(name), []byte(os.Expand(ts.ReadFile(name), ts.Getenv)), 0o600))
	}
}
