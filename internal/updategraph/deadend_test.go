package updategraph

import (
	"fmt"
	"testing"

	"github.com/pinmirror/pinmirror/resolve"
)

func TestDeadEnds(t *testing.T) {
	type releases = []resolve.LockedRelease
	inGraph := func(version, architecture string, from ...string) resolve.LockedRelease {
		node := resolve.GraphNode{Channels: []string{"c"}}
		for _, start := range from {
			node.Updates = append(node.Updates, resolve.Update{From: start})
		}
		return resolve.LockedRelease{Release: &resolve.Release{Version: version, Architecture: architecture, Graph: node}}
	}
	nightly := resolve.LockedRelease{Release: &resolve.Release{Version: "1.0.3-nightly", Architecture: "amd64"}}
	mirrored := releases{inGraph("1.0.1", "amd64"), inGraph("1.0.2", "amd64"), inGraph("1.0.2", "arm64"), nightly}
	for name, test := range map[string]struct {
		added releases
		want  string
	}{
		"an update":               {releases{inGraph("1.0.4", "amd64", "1.0.2")}, "[]"},
		"only from an older one":  {releases{inGraph("1.0.4", "amd64", "1.0.1")}, "[1.0.2-x86_64]"},
		"for one architecture":    {releases{inGraph("1.0.4", "amd64", "1.0.2"), inGraph("1.0.4", "arm64")}, "[1.0.2-aarch64]"},
		"an older release":        {releases{inGraph("1.0.0", "amd64")}, "[]"},
		"a new architecture":      {releases{inGraph("1.0.4", "s390x")}, "[]"},
		"a release with no graph": {releases{nightly}, "[]"},
		"the newest comes again":  {releases{inGraph("1.0.2", "amd64"), inGraph("1.1.0", "amd64", "1.0.1")}, "[]"},
	} {
		var names []string
		for _, end := range DeadEnds(mirrored, test.added) {
			names = append(names, end.Name())
		}
		if got := fmt.Sprint(names); got != test.want {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}
