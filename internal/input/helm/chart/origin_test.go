package chart

import (
	"slices"
	"testing"

	"github.com/pinmirror/pinmirror/internal/input/oci"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

func TestNamesInALock(t *testing.T) {
	t.Setenv("HELM_REPOSITORY_CONFIG", "absent")
	for want, source := range map[string]Source{
		"charts.example.com/web":               {Repository: "https://charts.example.com/", Name: "web"},
		"a.io/team/charts/web":                 {Repository: "https://u:p@A.io/Team/charts?key=k", Name: "Web"},
		"example.com:8443/me/my-charts/web":    {Repository: "https://example.com:8443/~me/my%20charts", Name: "web"},
		"museum:80/web":                        {Repository: "http://museum", Name: "web"},
		"docker.io/bitnamicharts/web":          {Repository: "registry-1.docker.io/bitnamicharts", Name: "web"},
		"ghcr.example.com/a/b/web":             {Repository: "oci://ghcr.example.com/a/", Name: "b/web"},
		"files.example.com/releases/web-1.0.0": {Repository: "https://files.example.com/releases/web-1.0.0.tgz"},
		"ghcr.example.com/above":               {Repository: "oci://ghcr.example.com", Name: "../../above"},
	} {
		if got, err := newRequest(source, nil); err != nil || got.repo.String() != want {
			t.Errorf("%+v: got %s, %v, want %s", source, got.repo, err, want)
		}
	}
}

func FuzzNamesSurviveALock(f *testing.F) {
	f.Add("https://example.com/~a/_b", "Web")
	f.Add("http://[::1]:80/a", "b")
	f.Fuzz(func(t *testing.T, repository, name string) {
		t.Setenv("HELM_REPOSITORY_CONFIG", "absent")
		wanted, err := newRequest(Source{Repository: repository, Name: name}, nil)
		if again, _ := ref.Parse(wanted.repo.String()); err == nil && again.Repo != wanted.repo {
			t.Errorf("%s is read as %s", wanted.repo, again)
		}
	})
}

func TestAliases(t *testing.T) {
	for _, test := range []struct {
		tag    string
		source Source
		want   []string
	}{
		{"1.2.0", Source{Version: "1.2.0"}, nil},
		{"1.2.0", Source{Version: "1.x"}, nil},
		{"1.2.0_up1", Source{Version: "1.2.0+up1"}, nil},
		{"1.2.0_up1", Source{Version: "1.2.0"}, []string{"1.2.0"}},
		{"v1.2.0", Source{Version: "1.2.0"}, []string{"1.2.0"}},
		{"1.2.0", Source{Version: "v1.2.0"}, []string{"v1.2.0"}},
		{"v1.2.0", Source{}, []string{"1.2.0"}},
		{"v1.2.3", Source{Version: "1.2"}, []string{"1.2", "1.2.3"}},
		{"2", Source{Version: "2", Selected: oci.Version{Tag: "2"}}, nil},
		{"v1.2.0", Source{Version: "1.x", Selected: oci.Version{Range: "1.x"}}, nil},
	} {
		test.source.Name = "web"
		if got := aliasesOf(test.tag, test.source); !slices.Equal(got, test.want) {
			t.Errorf("%s for %+v: got %q, want %q", test.tag, test.source, got, test.want)
		}
	}
}
