package running

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pinmirror/pinmirror/internal/scan"
	"github.com/pinmirror/pinmirror/internal/testing/registrytest"
	"github.com/pinmirror/pinmirror/resolve/registry"
)

// pod returns a pod that names the tag app:1, and whose container has a status.
func pod(status string) string {
	return "---\n{apiVersion: v1, kind: Pod, spec: {containers: [{name: c, image: 'HOST/app:1'}]}, " +
		"status: {phase: Running, containerStatuses: [{name: other, imageID: 'HOST/app@GONE'}, {name: c, " + status + "}]}}\n"
}

func runs(imageID string, year int) string {
	return pod(fmt.Sprintf("imageID: '%s', state: {running: {startedAt: '%d-01-01T00:00:00Z'}}", imageID, year))
}

func TestChoose(t *testing.T) {
	server := registrytest.Start(registrytest.Quirks{PlainHTTP: true})
	defer server.Close()
	logins := filepath.Join(t.TempDir(), "auth.json")
	if err := os.WriteFile(logins, []byte("{}"), 0o600); err != nil {
		t.Fatal(err)
	}
	client, err := registry.New(registry.Options{AuthFile: logins, PlainHTTP: []string{server.Host}})
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	names := []string{"HOST", server.Host, "GONE", registrytest.MultiArch("gone", 1).Digest.String()}
	for _, name := range []string{"OLDER", "OLD", "NEW"} { // the tag ends on the last
		image := registrytest.MultiArch(name, 1)
		server.Put("app", "1", image)
		names = append(names, name+"_A", image.Children[0].Digest.String(), name+"_B", image.Children[1].Digest.String(),
			name, image.Digest.String())
	}
	expand := strings.NewReplacer(names...).Replace
	const pending = "---\n{kind: Pod, metadata: {}, spec: {containers: [{name: c, image: 'HOST/app:1'}]}, status: {phase: Pending}}\n"
	const deployment = "---\n{kind: Deployment, metadata: {}, spec: {template: {spec: {containers: [{image: 'HOST/app:1'}]}}}}\n"

	for name, c := range map[string]struct {
		input   string
		want    string // the digest of each site, with a - before an outdated one, and . for none
		problem string
		offline bool
	}{
		"the tag has moved":      {input: runs("HOST/app@OLD", 2020), want: "OLD"},
		"Docker":                 {input: runs("docker-pullable://HOST/app@OLD", 2020), want: "OLD"},
		"through a mirror":       {input: runs("mirror.example.com/app@OLD", 2020), want: "OLD"},
		"a second name":          {input: runs("other.example.com/b@GONE", 2020), want: ".", problem: "warning: the node knows it as"},
		"a config":               {input: runs("OLD", 2020), want: ".", problem: "warning: the pod's status names no manifest"},
		"a config and its image": {input: pod("imageID: 'docker://GONE', image: 'HOST/app@OLD'"), want: "OLD"},
		"platforms of the tag":   {input: runs("HOST/app@NEW_A", 2020) + runs("HOST/app@NEW_B", 2021), want: "NEW NEW"},
		"a platform and its index": {
			input: runs("HOST/app@OLD", 2020) + runs("HOST/app@OLD_B", 2021), want: "OLD OLD",
		},
		"a platform with no index": {
			input: runs("HOST/app@OLD_A", 2020), want: "OLD_A", problem: "warning: its tag has moved",
		},
		"platforms with no index": {
			input: runs("HOST/app@OLD_A", 2020) + runs("HOST/app@OLD_B", 2021),
			want:  "-OLD_A OLD_B", problem: "error: pods run it for linux/arm64 and for linux/amd64",
		},
		"the last to start": {
			input: runs("HOST/app@OLD", 2021) + runs("HOST/app@OLDER", 2020),
			want:  "OLD -OLDER", problem: "warning: pods run 2 digests",
		},
		"that of today": {
			input: runs("HOST/app@OLD", 2021) + runs("HOST/app@NEW", 2020),
			want:  "-OLD NEW", problem: "warning: pods run 2 digests",
		},
		"deleted": {input: runs("HOST/app@GONE", 2020), want: "GONE", problem: "error: the registry no longer has"},
		"one of two is deleted": {
			input: runs("HOST/app@GONE", 2021) + runs("HOST/app@OLD", 2020),
			want:  "OLD OLD", problem: "warning: the registry does not have",
		},
		"others follow":   {input: pending + deployment + runs("HOST/app@OLD", 2020), want: "OLD OLD OLD"},
		"nothing started": {input: pending + deployment, want: ". ."},
		"an image that was replaced": {
			input: pod("image: 'HOST/app:0', imageID: 'HOST/app@OLD', state: {waiting: {reason: ImagePullBackOff}}"), want: ".",
		},
		"offline":                  {input: runs("HOST/app@OLD", 2020), want: "OLD", offline: true},
		"offline, by another name": {input: runs("other.example.com/b@OLD", 2020), want: ".", offline: true},
	} {
		t.Run(name, func(t *testing.T) {
			sites := new(scan.Scanner).Manifests("pods.yaml", []byte(expand(c.input))).Sites
			asked := map[bool]*registry.Client{false: client}[c.offline]
			var problems []string
			for _, p := range Choose(t.Context(), sites, asked, nil) {
				problems = append(problems, map[bool]string{true: "warning: ", false: "error: "}[p.Warning]+p.Cause)
			}
			var got []string
			for _, site := range sites {
				got = append(got, describe(site))
			}
			if want := strings.Fields(expand(c.want)); !slices.Equal(got, want) {
				t.Errorf("got %q, want %q", got, want)
			}
			if all := strings.Join(problems, "\n"); !strings.HasPrefix(all, c.problem) || c.problem == "" && all != "" {
				t.Errorf("the problems are %q, want %q", problems, c.problem)
			}
		})
	}
}

func describe(site *scan.Site) string {
	switch {
	case site.RunningDigest() == "":
		return "."
	case site.Running.Outdated:
		return "-" + site.RunningDigest().String()
	}
	return site.RunningDigest().String()
}
