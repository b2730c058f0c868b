package remote

import (
	"cmp"
	"context"
	"encoding/pem"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/pinmirror/pinmirror/internal/files/cache"
	"github.com/pinmirror/pinmirror/internal/testing/gittest"
	"github.com/pinmirror/pinmirror/resolve/registry"
)

// world is a server of repositories and files, and a user who trusts it.
type world struct {
	*testing.T
	*httptest.Server
	root, home string
	requests   atomic.Int64
	// login is the password that the server wants, which is none at first.
	login atomic.Value
	// busy is the number of requests that the server still refuses.
	busy atomic.Int64
}

func newWorld(t *testing.T) *world {
	w := &world{T: t, root: t.TempDir(), home: t.TempDir()}
	w.login.Store("")
	w.Server = httptest.NewTLSServer(http.HandlerFunc(func(rw http.ResponseWriter, req *http.Request) {
		w.requests.Add(1)
		if w.busy.Add(-1) >= 0 {
			rw.WriteHeader(http.StatusBadGateway)
			return
		}
		if _, password, _ := req.BasicAuth(); password != w.login.Load() {
			rw.Header().Set("WWW-Authenticate", `Basic realm="git"`)
			rw.WriteHeader(http.StatusUnauthorized)
			return
		}
		gittest.Handler(w.root).ServeHTTP(rw, req)
	}))
	t.Cleanup(w.Close)
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: w.Certificate().Raw})
	for name, value := range map[string]string{
		"HOME": w.home, "GIT_SSL_CAINFO": w.write(w.home, "ca.pem", string(ca)), "NO_PROXY": "*", "no_proxy": "*",
		"GIT_CONFIG_GLOBAL": w.write(w.home, "config", ""), "GIT_CONFIG_NOSYSTEM": "1", "GIT_SSH_COMMAND": "false",
		"GIT_ASKPASS": "", "SSH_ASKPASS": "",
	} {
		t.Setenv(name, value)
	}
	return w
}

func (w *world) must(text string, err error) string {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
	return text
}

func (w *world) write(dir, name, text string) string {
	path := filepath.Join(dir, name)
	return w.must(path, errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o700)))
}

// commit gives a repository's file "version" a text.
func (w *world) commit(repo, text string, tags ...string) string {
	w.write(w.root, repo+"/version", text)
	return w.must(gittest.Commit(filepath.Join(w.root, repo), tags...))
}

func (w *world) git(repo string, args ...string) {
	w.must(gittest.Git(filepath.Join(w.root, repo), args...))
}

func (w *world) offline() *Store {
	return &Store{Cache: &cache.Cache{Dir: filepath.Join(w.home, "cache")}}
}

func (w *world) online() *Store {
	s := w.offline()
	client, err := registry.New(registry.Options{Transport: w.Client().Transport})
	w.must("", err)
	s.Client = client
	return s
}

// read returns a file of a revision, or else the text of the error.
func (w *world) read(s *Store, g Git, name string) string {
	d, err := s.Git(w.Context(), g)
	if err != nil {
		return err.Error()
	}
	data, err := os.ReadFile(filepath.Join(d.Path, name))
	if errors.Is(err, os.ErrNotExist) {
		return "absent"
	}
	return w.must(string(data), err)
}

func TestRevisions(t *testing.T) {
	w := newWorld(t)
	first := w.commit("a", "one", "v1.0.0", "both")
	second := w.commit("a", "two")
	w.git("a", "branch", "both")
	w.git("a", "branch", "3.x")
	w.commit("a", "three", "v1.1.0")
	w.commit("a", "four", "v2.0.0-rc.1")
	for _, test := range []struct {
		Git
		want  string
		moves bool
	}{
		{Git{}, "four", true},
		{Git{Revision: "main"}, "four", true},
		{Git{Revision: "v1.0.0"}, "one", false},
		{Git{Revision: second}, "two", false},
		{Git{Revision: first[:8]}, "one", false},
		{Git{Revision: "both"}, "one", false},
		{Git{Revision: "both", BranchFirst: true}, "two", true},
		{Git{Revision: Branch("both")}, "two", true},
		{Git{Revision: ">=1.0.0", Range: true}, "three", true},
		{Git{Revision: "1.0.0", Range: true}, "one", false},
		{Git{Revision: "3.x", Range: true}, "two", true},
		{Git{Revision: Tag("main")}, `the repository has no revision "refs/tags/main"`, false},
		{Git{Revision: "--upload-pack=true"}, `the repository has no revision "--upload-pack=true"`, false},
		{Git{Revision: "abcdef12"}, `the repository has no revision "abcdef12"`, false},
	} {
		test.URL = w.URL + "/a.git"
		s := w.online()
		if got := w.read(s, test.Git, "version"); got != test.want {
			t.Errorf("%+v: got %q, want %q", test.Git, got, test.want)
		}
		d, err := s.Git(t.Context(), test.Git)
		if err != nil {
			continue
		}
		if d.moves != test.moves {
			t.Errorf("%+v: moves is %v", test.Git, d.moves)
		}
		if got := w.read(w.offline(), test.Git, "version"); got != test.want {
			t.Errorf("%+v offline: got %q", test.Git, got)
		}
	}
}

func TestNothingIsFetchedTwice(t *testing.T) {
	w := newWorld(t)
	commit := w.commit("a", "one", "v1")
	address := w.URL + "/a"
	if _, err := w.offline().Git(t.Context(), Git{URL: address}); !errors.Is(err, ErrOffline) {
		t.Fatalf("got %v", err)
	}
	s := w.online()
	var callers sync.WaitGroup
	for _, revision := range []string{"", "main", "v1", "main"} {
		callers.Go(func() { w.read(s, Git{URL: address, Revision: revision}, "version") })
	}
	callers.Wait()
	all := w.requests.Swap(0)
	w.must("", os.RemoveAll(s.Cache.Dir))
	w.read(w.online(), Git{URL: address, Revision: "v1"}, "version")
	if one := w.requests.Swap(0); all > one {
		t.Errorf("three names of a commit took %d requests, and one takes %d", all, one)
	}
	if got := w.read(w.online(), Git{URL: address, Revision: commit}, "version"); got != "one" || w.requests.Load() > 0 {
		t.Errorf("a cached commit gives %q after %d requests", got, w.requests.Load())
	}
	if remotes := s.Remotes(); len(remotes) != 3 || remotes[1].Revision != "main" || remotes[1].Commit != commit {
		t.Errorf("recorded %v", remotes)
	}
	w.commit("a", "two")
	if got := w.read(w.online(), Git{URL: address}, "version"); got != "two" {
		t.Errorf("a branch that moved gives %q", got)
	}
}

func TestOnlyAddressesOfOtherMachines(t *testing.T) {
	s := new(Store)
	for address, allowed := range map[string]bool{
		"https://example.com/a/b.git": true, "https://me:pw@example.com:8443/a": true, "git@example.com:a/b": true,
		"ssh://git@example.com:2222/a/b": true, "example.com:a/b": true, "ssh://[::1]/a": true,
		"/srv/a": false, "./a": false, "a/b:c": false, "file:///srv/a": false, "FILE:///a": false, "C:/a": false,
		"ext::true": false, "fd::3": false, "hg::https://example.com/a": false, "git://example.com/a": false,
		"--upload-pack=a:b": false, "ssh://-oa/b": false, "ssh://-oa@example.com/b": false, "example.com:-a": false,
		"https://example.com/../a": false, "https://example.com/%2e%2e/a": false, "git@example.com:../a": false,
		"https://example.com/a%0ahost=b": false, `https://example.com\@b/a`: false, "https:///a": false, "": false,
	} {
		if err := s.checkURL(address); (err == nil) != allowed {
			t.Errorf("%s: %v", address, err)
		}
	}
}

func TestPlainHTTPMustBeAllowed(t *testing.T) {
	w := newWorld(t)
	if got := w.read(w.online(), Git{URL: "http://" + w.Listener.Addr().String() + "/a"}, "version"); !strings.Contains(got, "has no TLS") {
		t.Errorf("got %q", got)
	}
}

func TestLinksStayInside(t *testing.T) {
	w := newWorld(t)
	secret := w.write(w.home, "secret", "secret")
	w.write(w.root, "a/dir/file", "")
	links := map[string]string{
		"dir/inside": "../version", "absolute": secret, "up": "../../../secret", "dir/top": "..", "far": "dir/top/../../../secret",
	}
	for name, target := range links {
		w.must("", os.Symlink(target, filepath.Join(w.root, "a", name)))
	}
	w.commit("a", "one")
	s := w.online()
	for name, want := range map[string]string{"dir/inside": "one", "dir/top/version": "one", "absolute": "", "up": "", "far": ""} {
		if got := w.read(s, Git{URL: w.URL + "/a"}, name); got != cmp.Or(want, "absent") {
			t.Errorf("%s gives %q", name, got)
		}
	}
}

func TestNoFilterOrHookRuns(t *testing.T) {
	w := newWorld(t)
	ran := filepath.Join(w.home, "ran")
	hook := w.write(w.home, "hooks/reference-transaction", "#!/bin/sh\ntouch '"+ran+"'\n")
	w.write(w.home, "config", "[core]\nhooksPath = "+filepath.Dir(hook)+"\n[filter \"f\"]\nsmudge = "+hook+"\n")
	w.write(w.root, "a/.gitattributes", "version filter=f export-ignore\n")
	commit := w.commit("a", "one")
	got := w.read(w.online(), Git{URL: w.URL + "/a", Revision: commit[:8]}, "version")
	if _, err := os.Stat(ran); err == nil || got != "one" {
		t.Errorf("got %q, and the mark of a program that ran: %v", got, err)
	}
}

func TestUsersSettingsApply(t *testing.T) {
	w := newWorld(t)
	w.commit("a", "one")
	w.login.Store("hunter2")
	if got := w.read(w.online(), Git{URL: w.URL + "/a"}, "version"); !strings.Contains(got, "credential helper") {
		t.Errorf("without a login: %q", got)
	}
	wrong := strings.Replace(w.URL, "://", "://me:wrong-one@", 1) + "/a"
	if got := w.read(w.online(), Git{URL: wrong}, "version"); !strings.Contains(got, "git fails") || strings.Contains(got, "wrong-one") {
		t.Errorf("with a wrong login: %q", got)
	}
	logins := w.write(w.home, "logins", strings.Replace(w.URL, "://", "://me:hunter2@", 1)+"\n")
	w.write(w.home, "config", "[credential]\nhelper = store --file="+logins+"\n[url \""+w.URL+"/\"]\ninsteadOf = git@example.com:\n")
	t.Setenv("GIT_OBJECT_DIRECTORY", filepath.Join(w.home, "of a hook"))
	if got := w.read(w.online(), Git{URL: "git@example.com:a"}, "version"); got != "one" {
		t.Errorf("with a stored login: %q", got)
	}
	w.read(w.online(), Git{URL: wrong}, "version")
	if stored, _ := os.ReadFile(logins); !strings.Contains(string(stored), "hunter2") {
		t.Error("a wrong login in an address has erased the user's own")
	}
}

func TestSubmodules(t *testing.T) {
	w := newWorld(t)
	inner := w.commit("org/inner", "inner")
	w.commit("org/inner", "later")
	w.commit("org/outer", "outer")
	for address, want := range map[string]string{
		"../inner.git": "inner", w.URL + "/org/inner": "inner",
		filepath.Join(w.root, "org/inner"): "fetching its submodule sub: " + errNotGitURL.Error(),
	} {
		w.write(w.root, "org/outer/.gitmodules", "[submodule \"s\"]\npath = sub\nurl = "+address+"\n")
		w.git("org/outer", "add", ".gitmodules")
		w.git("org/outer", "update-index", "--add", "--cacheinfo", "160000,"+inner+",sub")
		w.git("org/outer", "commit", "-m", "test")
		if got := w.read(w.online(), Git{URL: w.URL + "/org/outer", Submodules: true}, "sub/version"); got != want {
			t.Errorf("%s: got %q", address, got)
		}
	}
	if got := w.read(w.online(), Git{URL: w.URL + "/org/outer"}, "sub/version"); got != "absent" {
		t.Errorf("without submodules: %q", got)
	}
}

func TestFiles(t *testing.T) {
	w := newWorld(t)
	w.write(w.root, "kustomization.yaml", "one")
	w.write(w.root, "page", "\n<!DOCTYPE html>")
	address := w.URL + "/kustomization.yaml?token=hunter2"
	for _, s := range []*Store{w.online(), w.offline()} {
		d, err := s.File(t.Context(), address)
		w.must("", err)
		if data, _ := os.ReadFile(d.Path); string(data) != "one" || !s.Holds(d.Path) {
			t.Errorf("got %q", data)
		}
		want := "in '" + w.URL + "/kustomization.yaml?token=***':1"
		if got := s.Namer()("in '" + d.Path + "':1"); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	for _, address := range []string{w.URL + "/page", w.URL + "/absent", "file://" + w.root + "/kustomization.yaml"} {
		if _, err := w.online().File(t.Context(), address); err == nil {
			t.Errorf("%s was read", address)
		}
	}
}

func TestNamesHideTheCache(t *testing.T) {
	s := new(Store)
	dir := filepath.Join(t.TempDir(), "a home", "0123abcd")
	s.add(&Download{Path: dir}, "https://example.com/a@v1")
	for text, want := range map[string]string{
		dir: "https://example.com/a@v1",
		"in '" + filepath.Join(dir, "b", "c.yaml") + "': fault": "in 'https://example.com/a@v1//b/c.yaml': fault",
		"reading ../../0123abcd/b fails":                        "reading https://example.com/a@v1//b fails",
	} {
		if got := s.Namer()(text); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestLoginStaysWithItsHost(t *testing.T) {
	other := newWorld(t)
	other.commit("a", "other")
	other.login.Store("hunter2")
	w := newWorld(t)
	logins := w.write(w.home, "logins", strings.Replace(w.URL, "://", "://me:hunter2@", 1)+"\n")
	w.write(w.home, "config", "[credential]\nhelper = store --file="+logins+"\n")
	if got := w.read(w.online(), Git{URL: other.URL + "/a"}, "version"); !strings.Contains(got, "git fails") {
		t.Errorf("got %q", got)
	}
	if got := joinURL("https://me:pw@example.com/a/b", "../../../other.example.com/c"); got != "https://me:pw@example.com/other.example.com/c" {
		t.Errorf("a submodule leads to %s", got)
	}
}

func TestInterruptLeavesNothing(t *testing.T) {
	w := newWorld(t)
	ctx, cancel := context.WithCancel(t.Context())
	silent := httptest.NewTLSServer(http.HandlerFunc(func(_ http.ResponseWriter, req *http.Request) {
		cancel()
		<-req.Context().Done() // which shows that git's helper has ended
	}))
	defer silent.Close()
	temporary := t.TempDir()
	t.Setenv("TMPDIR", temporary)
	s := w.online()
	go s.Git(ctx, Git{URL: silent.URL + "/a"}) //nolint:errcheck // as in a run, which does not wait for its readers
	<-ctx.Done()
	s.Wait()
	if left, _ := os.ReadDir(temporary); len(left) > 0 {
		t.Errorf("left: %v", left)
	}
}

func TestBusyServerIsAskedAgain(t *testing.T) {
	w := newWorld(t)
	w.commit("a", "one")
	w.busy.Store(1)
	if got := w.read(w.online(), Git{URL: w.URL + "/a"}, "version"); got != "one" {
		t.Errorf("got %q", got)
	}
}
