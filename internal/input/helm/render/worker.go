package render

import (
	"cmp"
	"context"
	"encoding/gob"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"maps"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"strings"
	"text/template"
	"time"

	"github.com/Masterminds/semver/v3"
	"helm.sh/helm/v4/pkg/chart/common"
	helm "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/engine"

	"github.com/pinmirror/pinmirror/internal/input/helm/chart"
)

// Helm's engine cannot be stopped, and Go cannot limit a goroutine's memory. So templates run in
// workers: copies of this program, started with workerVariable set. This file is the worker's side.
const (
	workerVariable  = "PINMIRROR_RENDER_WORKER"
	exitOutOfMemory = 3
)

func init() {
	for _, value := range []any{map[string]any{}, map[string]string{}, []any{}, common.Values{}, json.Number("")} {
		gob.Register(value)
	}
	if os.Getenv(workerVariable) != "" {
		serveRenders(os.Stdin, os.Stdout)
	}
}

// renderRequest is all that a worker needs for one render.
type renderRequest struct {
	Chart        chartFiles
	Values       map[string]any
	Release      map[string]any
	Capabilities *common.Capabilities
	Now          time.Time
	// Lenient turns off the functions with which a chart refuses its values.
	Lenient bool
	// Lookup has lookup find a stand-in for every object.
	Lookup bool
	// Texts, if it is set, is rendered in place of a chart.
	Texts *Texts
}

type renderReply struct {
	Rendered map[string]string
	Error    string
	// BadVersions are all the texts that fail as versions, if the error is of one. Helm stops at the first.
	BadVersions []string
	// CalledLookup says that a cluster could have changed the result.
	CalledLookup bool
}

// chartFiles is a chart tree in a form that can be encoded.
type chartFiles struct {
	Metadata         *helm.Metadata
	Templates, Files []*common.File
	Subcharts        []chartFiles
}

func (f chartFiles) chart() *helm.Chart {
	c := &helm.Chart{Metadata: f.Metadata, Templates: f.Templates, Files: f.Files}
	for _, sub := range f.Subcharts {
		c.AddDependency(sub.chart())
	}
	return c
}

// serveRenders answers requests, and exits as soon as the parent is gone, even during a render.
func serveRenders(in io.Reader, out io.Writer) {
	log.SetOutput(io.Discard)
	debug.SetGCPercent(400)
	debug.SetMemoryLimit(maxMemory / 4) // so that garbage does not count against the limit
	decoder := gob.NewDecoder(in)
	encoder := gob.NewEncoder(out)
	for {
		var request renderRequest
		if decoder.Decode(&request) != nil {
			os.Exit(0) //nolint:forbidigo // a worker is a program of its own
		}
		go func() {
			done := make(chan struct{})
			go watchMemory(done)
			reply := request.answer()
			close(done)
			_ = encoder.Encode(reply) // if the parent is gone, Decode fails too
		}()
	}
}

func watchMemory(done <-chan struct{}) {
	used := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}}
	for tick := time.Tick(5 * time.Millisecond); ; {
		select {
		case <-done:
			return
		case <-tick:
		}
		metrics.Read(used)
		if used[0].Value.Uint64()+used[1].Value.Uint64() > maxMemory {
			os.Exit(exitOutOfMemory) //nolint:forbidigo // only that stops a render
		}
	}
}

func (q renderRequest) answer() renderReply {
	if q.Texts != nil {
		return q.Texts.answer(q.Now)
	}
	var reply renderReply
	lookup := func(apiVersion, kind, namespace, name string) map[string]any {
		reply.CalledLookup = true
		return q.lookup(apiVersion, kind, namespace, name)
	}
	rendered, err := q.render(template.FuncMap{"lookup": lookup})
	if err != nil {
		reply.Error = strings.Join(strings.Fields(err.Error()), " ")
		if strings.Contains(reply.Error, "error calling semver") {
			reply.BadVersions = q.badVersions()
		}
		return reply
	}
	size := 0
	for _, text := range rendered {
		size += len(text)
	}
	if size > chart.MaxBytes {
		return renderReply{Error: fmt.Sprintf("its output is past the limit of %d MiB", chart.MaxBytes>>20)}
	}
	reply.Rendered = rendered
	return reply
}

func (q renderRequest) render(more template.FuncMap) (map[string]string, error) {
	funcs := deterministicFuncs(q.Now)
	maps.Copy(funcs, boundedFuncs())
	funcs["lookup"] = q.lookup
	maps.Copy(funcs, more)
	if q.Lenient {
		funcs["fail"] = func(string) string { return "" }
		funcs["required"] = func(_ string, value any) any { return cmp.Or[any](value, "") }
	}
	restoreEmptyLists(q.Values)
	top := common.Values{"Values": common.Values(q.Values), "Release": q.Release, "Capabilities": q.Capabilities}
	return engine.Engine{CustomTemplateFuncs: funcs}.RenderWithContext(context.Background(), q.Chart.chart(), top)
}

// badVersions renders again, and goes on past each text that is not a version.
func (q renderRequest) badVersions() (bad []string) {
	parse := func(text string) *semver.Version {
		version, err := semver.NewVersion(text)
		if err != nil {
			bad = append(bad, text)
			return semver.New(0, 0, 0, "", "")
		}
		return version
	}
	compare := func(wanted, text string) (bool, error) {
		constraint, err := semver.NewConstraint(wanted)
		return err == nil && constraint.Check(parse(text)), err
	}
	_, _ = q.render(template.FuncMap{"semver": parse, "semverCompare": compare}) // what it found before an error counts
	return bad
}

// restoreEmptyLists undoes gob's change of an empty list to a nil one, which toYaml would print as null.
func restoreEmptyLists(value any) any {
	switch value := value.(type) {
	case common.Values:
		restoreEmptyLists(map[string]any(value))
	case map[string]any:
		for key, item := range value {
			value[key] = restoreEmptyLists(item)
		}
	case []any:
		if value == nil {
			return []any{}
		}
		for i, item := range value {
			value[i] = restoreEmptyLists(item)
		}
	}
	return value
}
