package kustomize_test

import (
	"context"
	"strings"
	"testing"

	"github.com/pinmirror/pinmirror/internal/files/fspath"
	"github.com/pinmirror/pinmirror/internal/input/kustomize"
	"github.com/pinmirror/pinmirror/internal/scan"
)

func TestNoBuildStartsAfterAnInterrupt(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, files{"kustomization.yaml": "resources: [pod.yaml]\nimages: [{name: a, newName: b}]", "pod.yaml": pod("a")})
	run := func(ctx context.Context) scan.Batch {
		paths := kustomize.Paths{Kustomizations: []string{fspath.Real("kustomization.yaml")}}
		return kustomize.Read(ctx, paths, kustomize.Stores{}, fspath.Display).NewTracer(new(scan.Scanner), nil, nil).Run(ctx)
	}
	ctx, cancel := context.WithCancel(t.Context())
	if err := run(ctx).Problems.Err(); err != nil {
		t.Fatal(err)
	}
	cancel()
	if err := run(ctx).Problems.Err(); err == nil || !strings.Contains(err.Error(), context.Canceled.Error()) {
		t.Errorf("got %v, want a build that was not started", err)
	}
}
