package kustomize

import (
	"cmp"
	"errors"
	"net/url"
	"path"
	"regexp"
	"strconv"
	"strings"

	"github.com/pinmirror/pinmirror/internal/input/remote"
)

// gitAddress is a folder of a Git repository. The library reads these too, but does not export that.
type gitAddress struct {
	remote.Git
	folder string
	// marked says that the address shows where the repository's name ends, so that it can be nothing else.
	marked bool
}

var (
	addressStart = regexp.MustCompile(`^(?i:git::)?((?i:ssh|https?|file)://)?([a-zA-Z][a-zA-Z0-9-]*@)?`)
	gitHubHost   = regexp.MustCompile(`^(?i)github\.com[/:]`)

	errLocalURL     = errors.New("a file:// address is not followed; name the folder by its path")
	errNoRepository = errors.New("it is not an address that kustomize can fetch")
)

// parseGitAddress reads the address of a remote base as kustomize does.
func parseGitAddress(text string) (gitAddress, error) {
	text, query, _ := strings.Cut(text, "?")
	host, rest, err := cutHost(text)
	if err != nil {
		return gitAddress{}, err
	}
	repository, folder, marked := cutRepository(rest)
	if repository == "" {
		return gitAddress{}, errNoRepository
	}
	folder = path.Clean("./" + folder)
	if strings.HasPrefix(folder+"/", "../") || strings.Contains(folder, `\`) {
		return gitAddress{}, errors.New("its path leads out of the repository")
	}
	parameters, err := url.ParseQuery(query)
	if err != nil {
		parameters = nil // kustomize ignores them all
	}
	submodules, err := strconv.ParseBool(parameters.Get("submodules"))
	git := remote.Git{
		URL:        host + repository,
		Revision:   cmp.Or(parameters.Get("ref"), parameters.Get("version")),
		Submodules: submodules || err != nil,
	}
	return gitAddress{git, folder, marked}, nil
}

// cutHost returns the start of a repository's URL, up to the slash or the colon after its host.
func cutHost(text string) (host, rest string, err error) {
	start := addressStart.FindStringSubmatch(text)
	scheme, user := strings.ToLower(start[1]), start[2]
	rest = text[len(start[0]):]
	onGitHub := gitHubHost.MatchString(rest)
	end := strings.Index(rest, "/") + 1
	if scheme == "" {
		end = strings.IndexAny(rest, "/:") + 1
	}
	switch {
	case scheme == "file://":
		return "", "", errLocalURL
	case end == 0, scheme == "" && user == "" && !onGitHub:
		return "", "", errNoRepository
	case onGitHub && (scheme == "ssh://" || user != ""):
		return user + "github.com:", rest[end:], nil
	case onGitHub:
		return "https://github.com/", rest[end:], nil
	}
	return scheme + user + rest[:end], rest[end:], nil
}

// cutRepository cuts after _git/NAME, at //, or after .git. With none of those, a repository is OWNER/NAME.
func cutRepository(text string) (repository, folder string, marked bool) {
	if before, after, found := strings.Cut(text, "_git/"); found {
		name, folder, _ := strings.Cut(after, "/")
		return before + "_git/" + name, folder, true
	}
	if before, after, found := strings.Cut(text, "//"); found {
		return before, after, true
	}
	if before, after, found := strings.Cut(text, ".git"); found {
		return before + ".git", after, after == "" || after[0] == '/'
	}
	parts := strings.Split(text, "/")
	if len(parts) < 2 {
		return "", "", false
	}
	return parts[0] + "/" + parts[1], strings.Join(parts[2:], "/"), false
}

// isHTTP reports whether kustomize tries an address as that of a file.
func isHTTP(address string) bool {
	parsed, err := url.Parse(address)
	return err == nil && (parsed.Scheme == "http" || parsed.Scheme == "https")
}

// looksLikeManifest reports whether an address ends as the name of a file of manifests does.
func looksLikeManifest(address string) bool {
	address, _, _ = strings.Cut(address, "?")
	extension := strings.ToLower(path.Ext(address))
	return extension == ".yaml" || extension == ".yml" || extension == ".json"
}
