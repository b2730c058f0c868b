package main

import (
	"flag"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/pinmirror/pinmirror/internal/testing/registrytest"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

var update = flag.Bool("update", false, "rewrite the expected files in scripts, and the command reference")

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"pinmirror": main}) }

// scriptCommands are what scripts can call beside testscript's own commands. Other test files add to them.
var scriptCommands = map[string]func(*testscript.TestScript, bool, []string){
	"image":    putImage,
	"holds":    holdsImage,
	"requests": countRequests,
	"refuse":   refuseRequests,
	"shutdown": shutDown,
	"exits":    exitsWith,
}

// TestScripts runs testdata/script. Each script has three empty registries of its own, and can reach nothing else:
// registry.example.com, other.example.com and mirror.example.com.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:           filepath.Join("testdata", "script"),
		Setup:         startRegistries,
		Cmds:          scriptCommands,
		UpdateScripts: *update,
	})
}

type (
	registriesKey  struct{}
	environmentKey struct{}
)

func startRegistries(env *testscript.Env) error {
	registries := map[string]*registrytest.Registry{
		"registry.example.com": registrytest.Start(registrytest.Quirks{Tokens: true, RedirectBlobs: true}),
		"other.example.com":    registrytest.Start(registrytest.Quirks{ReferrersAPI: true}),
		"mirror.example.com":   registrytest.Start(registrytest.Quirks{}),
	}
	proxy := registrytest.Proxy(registries)
	env.Defer(proxy.Close)
	for _, registry := range registries {
		env.Defer(registry.Close)
	}
	env.Values[registriesKey{}] = registries
	ca := filepath.Join(env.Getenv("TMPDIR"), "ca.pem")
	env.Setenv("HTTPS_PROXY", proxy.URL)
	env.Setenv("HTTP_PROXY", proxy.URL)
	env.Setenv("SSL_CERT_FILE", ca)
	env.Setenv("GIT_SSL_CAINFO", ca)
	env.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	env.Setenv("GIT_SSH_COMMAND", "false")
	env.Setenv("GORACE", "atexit_sleep_ms=0") // else each command waits a second under -race
	env.Setenv("XDG_RUNTIME_DIR", env.Getenv("TMPDIR"))
	env.Setenv("XDG_CACHE_HOME", filepath.Join(env.Getenv("TMPDIR"), "cache"))
	env.Values[environmentKey{}] = new(slices.Clone(env.Vars))
	return os.WriteFile(ca, registries["mirror.example.com"].CA(), 0o600)
}

func scriptRegistry(ts *testscript.TestScript, host string) *registrytest.Registry {
	registry := ts.Value(registriesKey{}).(map[string]*registrytest.Registry)[host]
	if registry == nil {
		ts.Fatalf("no registry %s", host)
	}
	return registry
}

func needArgs(ts *testscript.TestScript, args []string, least int, usage string) {
	if len(args) < least {
		ts.Fatalf("usage: %s", usage)
	}
}

func scriptImage(seed string) *registrytest.Image { return registrytest.MultiArch(seed, 1<<10) }

// putImage pushes the image that SEED (by default REF) stands for, and sets $VAR to its digest.
func putImage(ts *testscript.TestScript, _ bool, args []string) {
	needArgs(ts, args, 1, "image REF [VAR [SEED]]")
	r, image := ref.MustParse(args[0]), scriptImage(args[0])
	if len(args) > 2 {
		image = scriptImage(args[2])
	}
	scriptRegistry(ts, r.Repo.Host).Put(r.Repo.Path, r.ByTag().Tag, image)
	if len(args) > 1 {
		ts.Setenv(args[1], image.Digest.String())
	}
}

// holdsImage asserts that a repository has the whole image of SEED, under the tag if there is one.
func holdsImage(ts *testscript.TestScript, negated bool, args []string) {
	needArgs(ts, args, 2, "holds REPO[:TAG] SEED")
	r, image := ref.MustParse(args[0]), scriptImage(args[1])
	registry := scriptRegistry(ts, r.Repo.Host)
	err := registry.Holds(r.Repo.Path, image)
	if held := err == nil && (r.Tag == "" || registry.Tags(r.Repo.Path)[r.Tag] == image.Digest); held == negated {
		ts.Fatalf("held: %v (%v)", held, err)
	}
}

// countRequests asserts how many requests since the last call match a pattern. Without one it only starts the count anew.
func countRequests(ts *testscript.TestScript, _ bool, args []string) {
	needArgs(ts, args, 1, "requests HOST [PATTERN COUNT]")
	traffic := scriptRegistry(ts, args[0]).Traffic()
	if len(args) > 2 && strconv.Itoa(traffic.Count(args[1])) != args[2] {
		ts.Fatalf("%d match, of:\n%s", traffic.Count(args[1]), strings.Join(traffic.Requests, "\n"))
	}
}

func shutDown(ts *testscript.TestScript, _ bool, args []string) {
	needArgs(ts, args, 1, "shutdown HOST")
	scriptRegistry(ts, args[0]).Close()
}

// exitsWith runs a command and asserts its exit code.
func exitsWith(ts *testscript.TestScript, _ bool, args []string) {
	needArgs(ts, args, 2, "exits CODE COMMAND...")
	if err := ts.Exec(args[1], args[2:]...); err == nil || err.Error() != "exit status "+args[0] {
		ts.Fatalf("want exit status %s, got %v", args[0], err)
	}
}

// refuseRequests makes a registry answer 400 to the requests that match PATTERN, and to no others.
func refuseRequests(ts *testscript.TestScript, _ bool, args []string) {
	needArgs(ts, args, 2, "refuse HOST PATTERN")
	scriptRegistry(ts, args[0]).SetFault(registrytest.On(args[1], -1, registrytest.Answer(http.StatusBadRequest, "UNSUPPORTED")))
}
