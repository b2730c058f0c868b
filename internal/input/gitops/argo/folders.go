package argo

import (
	"context"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/pinmirror/pinmirror/internal/concurrent/parallel"
	"github.com/pinmirror/pinmirror/internal/document"
	"github.com/pinmirror/pinmirror/internal/input/gitops/argo/appset"
	"github.com/pinmirror/pinmirror/internal/input/kustomize"
	"github.com/pinmirror/pinmirror/internal/input/remote"
)

// Deployments returns the folders that an Application's sources deploy: among the inputs, or in downloads.
func (r *Reader) Deployments(ctx context.Context, object *document.Node) (deployments []kustomize.Deployment) {
	all := r.sources(ctx, object)
	sources := slices.DeleteFunc(slices.Clone(all), func(s source) bool { return !r.hasFolder(ctx, s) })
	takesImages := map[*document.Node]bool{}
	downloads := parallel.Map(remote.Concurrency, sources, func(s source) string {
		dir, _ := r.download(s) // readFolder reports it
		return dir
	})
	for i, s := range sources {
		d := kustomize.Deployment{Controller: kustomize.ArgoCD, Settings: s.built.Get("kustomize"), Selects: s.selects}
		if settings := s.Get("kustomize"); settings != nil {
			d.Written = []*document.Node{settings}
		}
		folders := s.folders(r.Inputs.Folders())
		if downloads[i] != "" {
			if s.isChart(downloads[i]) || s.built.Get("plugin") != nil {
				continue
			}
			folders = []deployedFolder{{downloads[i], s.generated != nil && s.generated.Guessed}}
			if _, known := takesImages[s.writtenAs()]; !known {
				takesImages[s.writtenAs()] = r.takesImages(s.writtenAs(), all)
			}
			if takesImages[s.writtenAs()] {
				d.Source = s.Node
			}
		}
		for _, folder := range folders {
			d.Dir = folder.dir
			d.Guessed = folder.guessed
			deployments = append(deployments, d)
		}
	}
	return deployments
}

// selects reports whether a source of plain manifests takes a file. In its patterns, * matches slashes too.
func (s source) selects(name string) bool {
	matches := func(key string) bool {
		flat := strings.NewReplacer("/", "\x00")
		return doublestar.MatchUnvalidated(flat.Replace(s.text("directory", key)), flat.Replace(name))
	}
	inReach := !strings.Contains(name, "/") || s.text("directory", "recurse") == "true"
	return inReach && !matches("exclude") && (s.text("directory", "include") == "" || matches("include"))
}

type deployedFolder struct {
	dir     string
	guessed bool
}

// folders returns those among the inputs that a source's path names.
// A parameter that only the cluster knows may be any text.
func (s source) folders(inputs []string) (folders []deployedFolder) {
	literals := appset.Action().Split(path.Clean(s.text("path")), -1)
	for i, text := range literals {
		literals[i] = regexp.QuoteMeta(strings.ToValidUTF8(text, ""))
	}
	for _, root := range s.git().Find(s.staticPath(), inputs) {
		if len(literals) == 1 {
			folders = append(folders, deployedFolder{root, s.generated != nil && s.generated.Guessed})
			continue
		}
		pattern, err := regexp.Compile("^" + strings.Join(literals, ".*") + "$")
		for _, dir := range inputs {
			relative, _ := filepath.Rel(root, dir) // both are absolute
			name := path.Join(s.staticPath(), filepath.ToSlash(relative))
			if filepath.IsLocal(relative) && (err != nil || pattern.MatchString(name)) {
				folders = append(folders, deployedFolder{dir, true})
			}
		}
	}
	return folders
}
