package imageset

import (
	"slices"
	"strings"
	"testing"

	"github.com/Masterminds/semver/v3"

	"github.com/pinmirror/pinmirror/internal/document"
	"github.com/pinmirror/pinmirror/internal/scan"
)

const preamble = "kind: ImageSetConfiguration\napiVersion: " + apiVersion + "\n"

func read(t *testing.T, text string) (*Reader, scan.Batch) {
	t.Helper()
	_, roots, err := document.Parse("config.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	r := &Reader{Named: []string{"config.yaml"}}
	if !r.ClaimsObject(roots[0]) {
		t.Fatal("it is not taken for a configuration")
	}
	return r, r.ReadObject(t.Context(), &scan.Scanner{}, roots[0])
}

func TestAPartialVersionIncludesItsWholeSeries(t *testing.T) {
	all := strings.Fields("4.17.9 4.18.0-2025 4.18.0 4.18.7 4.19.0-1 4.19.0 5.0.0")
	for bounds, want := range map[string]string{
		`maxVersion: "4.18"`:                     "4.17.9 4.18.0-2025 4.18.0 4.18.7",
		`maxVersion: 4.18.0`:                     "4.17.9 4.18.0-2025 4.18.0",
		`minVersion: 4.18, maxVersion: v4.18`:    "4.18.0-2025 4.18.0 4.18.7",
		`minVersion: 4.18.x, maxVersion: 4.18.x`: "4.18.0-2025 4.18.0 4.18.7",
		`minVersion: 4.18.0, maxVersion: 4`:      "4.18.0 4.18.7 4.19.0-1 4.19.0",
		`MINVERSION: 4.19.0-1`:                   "4.19.0-1 4.19.0 5.0.0",
	} {
		r, _ := read(t, preamble+"mirror: {operators: [{catalog: c, packages: [{name: p, "+bounds+"}]}]}")
		if err := r.Refused(); err != nil {
			t.Fatal(err)
		}
		versions := r.Requests()[0].Wants[0].Versions
		got := slices.DeleteFunc(slices.Clone(all), func(v string) bool { return !versions.Check(semver.MustParse(v)) })
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %v, want %s", bounds, got, want)
		}
	}
}

func TestKeysMatchInAnyCase(t *testing.T) {
	r, found := read(t, `kind: ImageSetConfiguration
ArchiveSize: 1
mirror:
  Operators: [{Catalog: c, Packages: [{Name: p, defaultchannel: fast, Channels: [{NAME: fast}]}]}]
  additionalimages: [{Name: "example.com/a:1"}]
`)
	if err := r.Refused(); err != nil {
		t.Fatal(err)
	}
	request := r.Requests()[0]
	if request.Wants[0].Channel != "fast" || request.Defaults["p"] != "fast" || r.ArchiveSize() != 1<<30 || len(found.Sites) != 1 {
		t.Errorf("got %+v, %d bytes and %d images", request, r.ArchiveSize(), len(found.Sites))
	}
}

func TestARefusedConfigurationAsksForNothing(t *testing.T) {
	const valid = `operators: [{catalog: c}], `
	for text, want := range map[string]string{
		preamble + "mirror: {" + valid + "Platform: {channels: [{type: okd}]}}":                                                      "needs a name",
		preamble + "mirror: {" + valid + "OPERATORS: []}":                                                                            "is given twice",
		preamble + "mirror: {" + valid + "images: []}":                                                                               "is not a field",
		preamble + "mirror: {" + valid + "additionalImages: [{name: 'a b'}]}":                                                        "is not a valid image reference",
		preamble + "mirror: {operators: [{catalog: c, full: maybe}]}":                                                                "must be true or false",
		"kind: ImageSetConfiguration\nstorageconfig: {}":                                                                             "belongs to oc-mirror v1",
		preamble + "mirror: {operators: [{catalog: c, packages: [{name: p, minVersion: 1, channels: [{name: a, maxVersion: 2}]}]}]}": "both of its own",
	} {
		r, found := read(t, text)
		if err := r.Refused(); err == nil || !strings.Contains(err.Error(), want) || len(r.Requests())+len(found.Sites) > 0 {
			t.Errorf("%s: got %v and %d requests, want %s", text, err, len(r.Requests()), want)
		}
	}
}
