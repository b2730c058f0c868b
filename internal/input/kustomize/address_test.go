package kustomize

import (
	"fmt"
	"path/filepath"
	"testing"
)

var addresses = map[string]string{
	"https://example.com/team/web.git//deploy?ref=v1":     "https://example.com/team/web.git deploy v1",
	"https://example.com/team/web.git/a/b?version=v1":     "https://example.com/team/web.git a/b v1",
	"https://example.com/team/web/a/b?version=v1&ref=a/b": "https://example.com/team/web a/b a/b",
	"https://example.com:8443/group/team/web//a":          "https://example.com:8443/group/team/web a ",
	"HTTPS://example.com/team/web?timeout=9s":             "https://example.com/team/web . ",
	"https://me@example.com/org/project/_git/web/a":       "https://me@example.com/org/project/_git/web a ",
	"https://me:pw@example.com/team/web":                  "https://me:pw@example.com/team/web . ",
	"git::https://example.com/team/web.git":               "https://example.com/team/web.git . ",
	"github.com/team/web/a?ref=v1":                        "https://github.com/team/web a v1",
	"GitHub.com:team/web":                                 "https://github.com/team/web . ",
	"http://github.com/team/web":                          "https://github.com/team/web . ",
	"git@github.com/team/web/a":                           "git@github.com:team/web a ",
	"ssh://git@github.com/team/web.git/a":                 "git@github.com:team/web.git a ",
	"git@example.com:team/web.git//a":                     "git@example.com:team/web.git a ",
	"ssh://git@example.com:2222/team/web/a":               "ssh://git@example.com:2222/team/web a ",

	"https://example.com/team/web//a/../..": "its path leads out of the repository",
	"https://example.com/install":           errNoRepository.Error(),
	"example.com:team/web":                  errNoRepository.Error(),
	"ext::program a/b":                      errNoRepository.Error(),
	"git::FILE:///team/web":                 errLocalURL.Error(),
}

func TestGitAddresses(t *testing.T) {
	for text, want := range addresses {
		address, err := parseGitAddress(text)
		got := fmt.Sprint(address.URL, " ", address.folder, " ", address.Revision)
		if err != nil {
			got = err.Error()
		}
		if got != want || !isRemote(text) {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
	for query, want := range map[string]bool{"": true, "?submodules=false": false, "?submodules=what": true} {
		if address, _ := parseGitAddress("github.com/team/web" + query); address.Submodules != want {
			t.Errorf("%s: submodules are %v", query, address.Submodules)
		}
	}
}

func FuzzGitAddress(f *testing.F) {
	for text := range addresses {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if address, err := parseGitAddress(text); err == nil && !filepath.IsLocal(address.folder) {
			t.Errorf("its folder is %q", address.folder)
		}
	})
}
