package outdir

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/opencontainers/go-digest"

	"github.com/pinmirror/pinmirror/icsp"
	"github.com/pinmirror/pinmirror/mirror"
	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newOptions(t *testing.T, formats ...Format) Options {
	return Options{Dir: filepath.Join(t.TempDir(), "out"), Mapping: mirror.Mapping{To: ref.Prefix{Host: "m.io"}}, Formats: formats}
}

func pinned(name string) resolve.Image {
	return resolve.Image{Ref: ref.MustParse(name).WithDigest(digest.FromString(name))}
}

func byTag(name string) resolve.Image { return resolve.Image{Ref: pinned(name).Ref, ByTag: true} }

func write(t *testing.T, options Options, images ...resolve.Image) *Result {
	t.Helper()
	result, err := Write(options, &resolve.Lock{Images: images})
	if err != nil {
		t.Fatal(err)
	}
	if got := slices.Sorted(maps.Keys(contents(options))); !slices.Equal(got, result.Files) {
		t.Fatalf("the folder has %v, and the result says %v", got, result.Files)
	}
	return result
}

func contents(options Options) map[string]string {
	files, dir := map[string]string{}, os.DirFS(options.Dir)
	_ = fs.WalkDir(dir, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && name != mutexFile {
			files[name] = string(must(fs.ReadFile(dir, name)))
		}
		return nil
	})
	return files
}

// applied returns a cluster that has the folder's objects beside others.
func applied(options Options, others ...icsp.Object) *Cluster {
	return &Cluster{Objects: append(must(ReadPolicy([]string{options.Dir}, nil)), others...)}
}

func TestARunAddsToEveryFormatThatIsThere(t *testing.T) {
	options := newOptions(t, Formats...)
	first := write(t, options, pinned("q.io/first:1"))
	options.Formats = nil
	second := write(t, options, pinned("q.io:5000/second:1"))
	if len(second.Added) != 2 || len(except(second.Objects, first.Objects)) != 2 || len(second.Objects) != 4 {
		t.Errorf("had %v, then %v", first.Objects, second.Objects)
	}
	files := contents(options)
	for name, text := range files {
		hasBoth := strings.Contains(text, "q.io:5000") && (strings.Contains(text, "q.io/first") || strings.Contains(text, "q.io/$1"))
		if name == SignaturesFile {
			hasBoth = strings.Contains(text, "m.io/q.io_5000/second") && strings.Contains(text, "m.io/q.io/first")
		}
		if !hasBoth && !strings.HasPrefix(name, "certs.d") {
			t.Errorf("%s lacks an image:\n%s", name, text)
		}
	}
	if files["certs.d/q.io/hosts.toml"] == "" || files["certs.d/q.io_5000_/hosts.toml"] == "" {
		t.Errorf("the files are %v", second.Files)
	}
	if third := write(t, options, pinned("q.io/first:1")); len(third.Added) > 0 || !maps.Equal(contents(options), files) {
		t.Errorf("a run with nothing new changed the folder, adding %v", third.Added)
	}
}

func TestRunsThatShareAFolderLoseNothing(t *testing.T) {
	const runs = 8
	options := newOptions(t)
	var group sync.WaitGroup
	for i := range runs {
		group.Go(func() {
			must(Write(options, &resolve.Lock{Images: []resolve.Image{pinned("q.io/a" + strconv.Itoa(i))}}))
		})
	}
	group.Wait()
	if rules := contents(options)["idms.yaml"]; strings.Count(rules, "source:") != runs {
		t.Errorf("the rules are\n%s", rules)
	}
}

func TestMappingNamesEachTagOnce(t *testing.T) {
	options := newOptions(t)
	options.PullFrom = ref.Prefix{Host: "nodes.io"}
	old, moved := byTag("q.io/a:1"), byTag("q.io/a:1")
	moved.Ref.Digest = digest.FromString("moved")
	write(t, options, old)
	write(t, options, moved)
	want := []string{
		old.Ref.ByDigest().String() + "=m.io/q.io/a:" + mirror.DigestTag(old.Ref.Digest),
		moved.Ref.ByDigest().String() + "=m.io/q.io/a:" + mirror.DigestTag(moved.Ref.Digest),
		moved.Ref.ByDigest().String() + "=m.io/q.io/a:1",
	}
	slices.Sort(want)
	files := contents(options)
	if got := strings.Fields(files[MappingFile]); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if !strings.Contains(files["itms.yaml"], "- nodes.io/q.io/a\n") {
		t.Errorf("the rules are\n%s", files["itms.yaml"])
	}
}

func TestObjectsThatTheClusterLacksAreMadeAnew(t *testing.T) {
	options := newOptions(t)
	blind := write(t, options, pinned("q.io/a:1"))
	site := icsp.Object{Kind: icsp.IDMS, Name: "site", Rules: []icsp.Rule{{Source: ref.Prefix{Host: "q.io"}, Mirrors: []ref.Prefix{{Host: "old.io"}}}}}
	options.Cluster = &Cluster{Objects: []icsp.Object{site}}
	fitted := write(t, options, pinned("r.io/b:1"))
	if rules := contents(options)["idms.yaml"]; len(fitted.Objects) != 1 || fitted.Objects[0] == blind.Objects[0] || !strings.Contains(rules, "- old.io/a\n    - m.io/q.io/a\n") {
		t.Errorf("the rules are\n%s", rules)
	}
}

func TestPrunedObjectsAreNamedUntilTheClusterLacksThem(t *testing.T) {
	options := newOptions(t, IDMS, K3s)
	needed := write(t, options, pinned("q.io/a:1"))
	unneeded := write(t, options, byTag("q.io/b:1"))
	before := applied(options)

	options.Formats, options.Prune = nil, true
	pruned := write(t, options, pinned("q.io/a:1"))
	if !slices.Equal(pruned.Objects, needed.Objects) || !slices.Equal(pruned.Delete, unneeded.Added) || pruned.Drains {
		t.Errorf("kept %v, and deletes %v", pruned.Objects, pruned.Delete)
	}
	if want := []string{"idms.yaml", MappingFile, LockFile, prunedFile}; !slices.Equal(pruned.Files, want) {
		t.Errorf("got %v, want %v", pruned.Files, want)
	}
	options.Prune, options.Cluster = false, before
	if got := write(t, options, pinned("q.io/a:1")).Delete; !slices.Equal(got, unneeded.Added) {
		t.Errorf("before they are deleted: %v", got)
	}
	options.Cluster = applied(options)
	if got := write(t, options, pinned("q.io/a:1")); len(got.Delete) > 0 || slices.Contains(got.Files, prunedFile) {
		t.Errorf("after they are deleted: %v", got.Delete)
	}
}

func TestPinningClearsATagOnlyIfNoRuleServesIt(t *testing.T) {
	for format, want := range map[Format]bool{IDMS: true, ICSP: false} {
		options := newOptions(t, format)
		write(t, options, byTag("q.io/a:1"))
		write(t, options, pinned("q.io/a:1"))
		if got := must(resolve.ParseLock([]byte(contents(options)[LockFile]))).Images[0].ByTag; got != want {
			t.Errorf("%s: pulled by tag: %t", format, got)
		}
	}
}

func TestCheckRefuses(t *testing.T) {
	for want, spoil := range map[string]func(*Options){
		"is for another mirror":  func(o *Options) { o.Mapping.To.Path = "moved" },
		"would both go to":       func(*Options) {},
		"was edited":             func(o *Options) { edit(o, "idms.yaml", "m.io", "n.io") },
		"upgrade pinmirror":      func(o *Options) { edit(o, LockFile, "lockVersion: 3", "lockVersion: 99") },
		"line 1 is not SOURCE":   func(o *Options) { edit(o, MappingFile, "=", " ") },
		"not written by pinmirr": func(o *Options) { edit(o, K3s.Path(), header, "# Ours.") },
	} {
		options := newOptions(t, IDMS, K3s)
		options.Mapping.Layout = mirror.LayoutFlat
		write(t, options, pinned("q.io/a/b:1"))
		spoil(&options)
		source := ref.Repo{Host: "r.io", Path: "b"}
		if want == "would both go to" {
			source = ref.Repo{Host: "q.io", Path: "a-b"}
		}
		if err := Check(options, &resolve.Lock{}, source); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func edit(options *Options, name, old, replacement string) {
	text := strings.ReplaceAll(contents(*options)[name], old, replacement)
	must(0, os.WriteFile(filepath.Join(options.Dir, name), []byte(text), 0o600))
}

func TestAFolderSavedOnWindowsIsKept(t *testing.T) {
	clean, options := newOptions(t, Formats...), newOptions(t, Formats...)
	write(t, clean, byTag("q.io/a:1"))
	write(t, options, byTag("q.io/a:1"))
	for name, text := range contents(options) {
		edit(&options, name, text, "\ufeff"+strings.ReplaceAll(text, "\n", "\r\n"))
	}
	write(t, clean, byTag("q.io/b:1"))
	write(t, options, byTag("q.io/b:1"))
	if got, want := contents(options), contents(clean); !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAPolicyWithNoObjectsIsAnError(t *testing.T) {
	for _, path := range []string{t.TempDir(), "-"} {
		if _, err := ReadPolicy([]string{path}, strings.NewReader("")); !errors.Is(err, icsp.ErrNoObjects) {
			t.Errorf("%s: got %v", path, err)
		}
	}
}

func BenchmarkPlanOnAFullFolder(b *testing.B) {
	options := Options{Dir: b.TempDir(), Mapping: mirror.Mapping{To: ref.Prefix{Host: "m.io"}}}
	images := make([]resolve.Image, 5000)
	for i := range images {
		images[i] = pinned("registry.example.com/product/component-" + strconv.Itoa(i) + ":1")
	}
	must(Write(options, &resolve.Lock{Images: images}))
	for b.Loop() {
		must(Plan(options, &resolve.Lock{Images: images}))
	}
}
