package gitops

import (
	"cmp"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// address is what the https and the ssh URL of one repository have in common. It is in lower case.
type address struct {
	host, path string
	ssh        bool
}

func parseAddress(text string) address {
	text = strings.ToLower(text)
	if host, below, found := strings.Cut(text, ":"); found && !strings.Contains(text, "://") {
		text = "ssh://" + host + "/" + below
	}
	parsed, err := url.Parse(text)
	if err != nil {
		return address{path: path.Base(strings.TrimSuffix(text, ".git"))}
	}
	parts := strings.FieldsFunc(parsed.Path, func(r rune) bool { return r == '/' })
	// Azure DevOps and Bitbucket have these in only one of the two forms.
	parts = slices.DeleteFunc(parts, func(part string) bool { return part == "_git" })
	if len(parts) > 2 && (parts[0] == "v3" || parts[0] == "scm") {
		parts = parts[1:]
	}
	host := parsed.Hostname()
	for _, prefix := range []string{"www.", "ssh.", "altssh."} {
		host = strings.TrimPrefix(host, prefix)
	}
	return address{host, strings.TrimSuffix(path.Join(parts...), ".git"), parsed.Scheme == "ssh"}
}

// isAt reports whether a remote is on a host. An alias from the user's ssh settings, such as
// github-work or github.com-work, is taken for the host that its name starts with.
func (a address) isAt(host string) bool {
	firstLabel, _, _ := strings.Cut(host, ".")
	isAlias := strings.HasPrefix(a.host, host+"-") ||
		!strings.Contains(a.host, ".") && strings.HasPrefix(a.host, firstLabel)
	return a.host == host || a.ssh && isAlias
}

// kinship is what a tree's remotes say of a repository. A higher one is better evidence that the tree is a clone.
type kinship int

const (
	// unrelated remotes have other names.
	unrelated kinship = iota
	// namesake is a repository of the same name and another owner on the same host: a fork, or another project.
	namesake
	// possible is one of the same name on another host, as a mirror is. A tree with no remote may be anything.
	possible
	cloned
)

func kinshipOf(repository string, remotes []string) kinship {
	if len(remotes) == 0 {
		return possible
	}
	wanted := parseAddress(repository)
	best := unrelated
	for _, text := range remotes {
		switch remote := parseAddress(text); {
		case path.Base(remote.path) != path.Base(wanted.path):
		case !remote.isAt(wanted.host):
			best = max(best, possible)
		case remote.path != wanted.path:
			best = max(best, namesake)
		default:
			return cloned
		}
	}
	return best
}

// gitDirOf returns the folder with a clone's settings and objects. A linked worktree and a submodule only point to it.
func gitDirOf(root string) string {
	follow := func(dir, file, prefix string) string {
		data, err := os.ReadFile(filepath.Join(dir, file))
		target := strings.TrimSpace(strings.TrimPrefix(string(data), prefix))
		switch {
		case err != nil:
			return ""
		case filepath.IsAbs(target):
			return target
		}
		return filepath.Join(dir, target)
	}
	dir := cmp.Or(follow(root, ".git", "gitdir:"), filepath.Join(root, ".git"))
	return cmp.Or(follow(dir, "commondir", ""), dir)
}

// remotesOf returns the URLs of a clone's remotes. Its settings also have those of its submodules.
func remotesOf(root string) (urls []string) {
	config, _ := os.ReadFile(filepath.Join(gitDirOf(root), "config")) // a plain folder has none
	inRemote := false
	for line := range strings.Lines(string(config)) {
		key, value, _ := strings.Cut(line, "=")
		switch key = strings.TrimSpace(key); {
		case strings.HasPrefix(key, "["):
			inRemote = strings.HasPrefix(key, "[remote")
		case inRemote && (key == "url" || key == "pushurl"):
			urls = append(urls, strings.Trim(strings.TrimSpace(value), `"`))
		}
	}
	return urls
}
