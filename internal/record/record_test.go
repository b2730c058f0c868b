package record

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/opencontainers/go-digest"

	"github.com/pinmirror/pinmirror/internal/testing/registrytest"
	"github.com/pinmirror/pinmirror/mirror"
	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/ref"
	"github.com/pinmirror/pinmirror/resolve/registry"
)

// site is a mirror, from which each run reads the records anew.
type site struct {
	*registrytest.Registry
	t      *testing.T
	client *registry.Client
	prefix ref.Prefix
}

func newSite(t *testing.T, quirks registrytest.Quirks) site {
	quirks.PlainHTTP = true
	server := registrytest.Start(quirks)
	t.Cleanup(server.Close)
	client, err := registry.New(registry.Options{PlainHTTP: []string{server.Host}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { client.Close() })
	return site{server, t, client, ref.Prefix{Host: server.Host, Path: "m"}}
}

func (s site) open() *Store {
	s.t.Helper()
	store, err := Open(s.t.Context(), s.client, s.prefix)
	if err != nil {
		s.t.Fatal(err)
	}
	return store
}

func (s site) apply(store *Store, run Run) {
	s.t.Helper()
	if err := store.Update(s.t.Context(), "job", func(r *Record) { r.Apply(run) }); err != nil {
		s.t.Fatal(err)
	}
}

func lockOf(names ...string) *resolve.Lock {
	lock := &resolve.Lock{}
	for _, name := range names {
		lock.Add(resolve.Image{Ref: ref.Repo{Host: "q.io", Path: name}.At(digest.FromString(name))})
	}
	return lock
}

func runOf(owner string, names ...string) Run {
	mapping := mirror.Mapping{To: ref.Prefix{Host: "m.io"}}
	return Run{Owner: owner, Mapping: mapping, Held: lockOf(), Arrived: lockOf(names...), Now: time.Now()}
}

func needed(r *Record) []string {
	var names []string
	for _, image := range r.Lock().Images {
		names = append(names, image.Ref.Repo.Path)
	}
	return names
}

// Each step opens the store or writes through one that was opened some steps before, as runs at the same time do.
func TestRunsAtOnceLoseNoEntry(t *testing.T) {
	for seed := range uint64(6) {
		random := rand.New(rand.NewPCG(seed, 0))
		s := newSite(t, registrytest.Quirks{ImmutableTags: seed%2 == 0})
		stores := []*Store{s.open(), s.open(), s.open()}
		var want []string
		for step := range 20 {
			i := random.IntN(len(stores))
			if random.IntN(2) == 0 {
				stores[i] = s.open()
				continue
			}
			want = append(want, fmt.Sprintf("app%02d", step))
			s.apply(stores[i], runOf("a", want[len(want)-1]))
		}
		if got := needed(s.open().Record("job")); !slices.Equal(got, want) {
			t.Errorf("seed %d: got %v, want %v", seed, got, want)
		}
	}
}

func TestARegistryThatTakesOnlyImagesTakesARecord(t *testing.T) {
	s := newSite(t, registrytest.Quirks{Quay: true, ImagesOnly: true})
	s.apply(s.open(), runOf("a", "app"))
	if got := needed(s.open().Record("job")); !slices.Equal(got, []string{"app"}) {
		t.Errorf("got %v", got)
	}
}

func TestARunThatChangesNothingWritesNothing(t *testing.T) {
	s := newSite(t, registrytest.Quirks{})
	for range 3 {
		run := runOf("a", "app")
		run.Arrived.Images[0].Ref.Tag = "v1"
		run.Arrived.Images[0].ByTag = true
		s.apply(s.open(), run)
	}
	if tags := s.Tags("m/" + Repository); len(tags) != 2 {
		t.Errorf("want the job's name and one revision, got %v", tags)
	}
}

func TestALongHistoryIsNotReadAgain(t *testing.T) {
	s := newSite(t, registrytest.Quirks{})
	for i := range 10 {
		s.apply(s.open(), runOf("a", fmt.Sprint("app", i)))
	}
	s.Traffic()
	s.open()
	if n := s.Traffic().Count("GET .*/manifests/"); n != 1 {
		t.Errorf("%d revisions were read", n)
	}
}

func TestPruningGivesUpOnlyWhatIsOwn(t *testing.T) {
	for name, test := range map[string]struct {
		job, owner string
		held, want []string
	}{
		"a named job, in any folder":  {"job", "a", nil, []string{"new", "shared", "theirs"}},
		"the folder that added it":    {"", "a", []string{"old", "shared"}, []string{"new", "shared", "theirs"}},
		"an empty copy of the folder": {"", "a", nil, []string{"new", "old", "shared", "theirs"}},
		"another folder":              {"", "c", []string{"old"}, []string{"new", "old", "shared", "theirs"}},
	} {
		r := &Record{}
		r.Apply(runOf("a", "old", "shared"))
		r.Apply(runOf("b", "shared", "theirs"))
		run := runOf(test.owner, "new")
		run.Settings.Name = test.job
		run.Held = lockOf(test.held...)
		run.Prune = true
		r.Apply(run)
		if got := needed(r); !slices.Equal(got, test.want) {
			t.Errorf("%s: got %v, want %v", name, got, test.want)
		}
	}
}

func TestAnUnreadableRecordIsNamedAndHidesNoOther(t *testing.T) {
	s := newSite(t, registrytest.Quirks{})
	s.apply(s.open(), runOf("a", "app"))
	s.Put("m/"+Repository, "other__0", registrytest.NewArtifact("text/plain", nil, "hello"))
	store, err := Open(t.Context(), s.client, s.prefix)
	if err == nil || !strings.Contains(err.Error(), "other__0: it is not a record") {
		t.Errorf("got %v", err)
	}
	if got := needed(store.Record("job")); !slices.Equal(got, []string{"app"}) {
		t.Errorf("got %v", got)
	}
}

func TestAFailedWriteLeavesTheRecordAsItWas(t *testing.T) {
	s := newSite(t, registrytest.Quirks{})
	store := s.open()
	s.apply(store, runOf("a", "app"))
	s.SetFault(registrytest.On("PUT .*/manifests/", -1, registrytest.Answer(http.StatusBadRequest, "MANIFEST_INVALID")))
	err := store.Update(t.Context(), "job", func(r *Record) { r.Apply(runOf("a", "more")) })
	if got := needed(store.Record("job")); err == nil || !slices.Equal(got, []string{"app"}) {
		t.Errorf("got %v and %v", got, err)
	}
}

func layerOf(text []byte) []byte {
	_, layer, _ := pack(text)
	return layer
}

func fixture(t testing.TB, version int) []byte {
	text, err := os.ReadFile(fmt.Sprintf("../../testdata/formats/record-v%d.json", version))
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func TestVersion2IsReadWhole(t *testing.T) {
	r, err := decode(layerOf(fixture(t, 2)))
	if err != nil {
		t.Fatal(err)
	}
	want, err := resolve.ReadLock("../../testdata/formats/lock-v3.lock") // of the same run
	if err != nil {
		t.Fatal(err)
	}
	gotText, _ := r.Lock().Marshal()
	wantText, _ := want.Marshal()
	if string(gotText) != string(wantText) {
		t.Errorf("got:\n%s\nwant:\n%s", gotText, wantText)
	}
}

func TestVersion1IsRead(t *testing.T) {
	r, err := decode(layerOf(fixture(t, 1)))
	if err != nil {
		t.Fatal(err)
	}
	lock := r.Lock()
	if lock.Mirror.Name != "shop" || len(lock.Images) == 0 || len(lock.Images) == len(r.Images) || len(lock.Catalogs) != 1 {
		t.Errorf("got %+v", lock)
	}
}

func TestBadRecordsAreRefused(t *testing.T) {
	entry := func(path, image string) string {
		return fmt.Sprintf(`{"recordVersion": 1, "images": [{"path": %q, "image": %q}]}`, path, image)
	}
	pinned := "q.io/a@" + digest.FromString("").String()
	for text, want := range map[string]string{
		`{}`:                                 "no recordVersion",
		`{"recordVersion": 99, "images": 7}`: "upgrade pinmirror",
		entry("../other", pinned):            "not the path",
		entry("a:tag", pinned):               "not the path",
		entry("", pinned):                    "not the path",
		entry("a", "q.io/a:1"):               "has no digest",
		`{"recordVersion": 1, "catalogs": [{"name": "a\nb"}]}`: "name for a catalog",
	} {
		if _, err := decode(layerOf([]byte(text))); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(fixture(f, Version))
	prefix := ref.Prefix{Host: "m.io", Path: "m"}
	f.Fuzz(func(t *testing.T, text []byte) {
		r, err := decode(layerOf(text))
		if err != nil {
			return
		}
		merged := &Record{}
		merged.merge(&r.Record)
		run := runOf("a", "app")
		run.Prune = true
		merged.Apply(run)
		for _, entry := range merged.Images {
			place, err := ref.Parse(entry.In(prefix).String())
			if err == nil && !strings.HasPrefix(place.Repo.String(), "m.io/m/") {
				t.Errorf("%s is outside the prefix", place)
			}
		}
	})
}
