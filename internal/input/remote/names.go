package remote

import (
	"path/filepath"
	"regexp"
	"strings"
)

// Root returns the Path of the download that holds an absolute path, or "".
func (s *Store) Root(path string) string {
	if s == nil || !filepath.IsAbs(path) {
		return ""
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for ; len(s.names) > 0 && path != filepath.Dir(path); path = filepath.Dir(path) {
		if _, found := s.names[path]; found {
			return path
		}
	}
	return ""
}

// Holds reports whether an absolute path lies in a download.
func (s *Store) Holds(path string) bool { return s.Root(path) != "" }

// Name returns the address of a path in a download.
func (s *Store) Name(path string) string {
	root := s.Root(path)
	s.mu.Lock()
	defer s.mu.Unlock()
	return joinName(s.names[root], path[len(root):])
}

func joinName(name, below string) string {
	if below == "" {
		return name
	}
	return name + "/" + filepath.ToSlash(below)
}

// Namer returns a function that replaces each path into a download with its address, as in URL@REVISION//PATH.
// It returns nil if there are no downloads.
func (s *Store) Namer() func(text string) string {
	if s == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.names) == 0 {
		return nil
	}
	var downloads []namedPath
	for path, name := range s.names {
		downloads = append(downloads, newNamedPath(path, name))
	}
	return func(text string) string {
		for _, d := range downloads {
			if strings.Contains(text, d.key) {
				text = d.replaceIn(text)
			}
		}
		return text
	}
}

// namedPath finds one download in a text.
type namedPath struct {
	name string
	// key is the unique name of its folder.
	key string
	// pattern matches its path, which may be relative, and then captures the path below it.
	pattern *regexp.Regexp
}

func newNamedPath(path, name string) namedPath {
	dir := strings.TrimSuffix(path, string(filepath.Separator)+fileName)
	key := filepath.Base(dir)
	above := regexp.QuoteMeta(strings.TrimSuffix(dir, key))
	own := regexp.QuoteMeta(key + path[len(dir):])
	return namedPath{name, key, regexp.MustCompile(`(?:` + above + `|[^\s'"(]*)` + own + `([/\\][^\s'"]*)?`)}
}

func (d namedPath) replaceIn(text string) string {
	return d.pattern.ReplaceAllStringFunc(text, func(match string) string {
		return joinName(d.name, d.pattern.FindStringSubmatch(match)[1])
	})
}
