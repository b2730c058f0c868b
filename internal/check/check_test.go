package check_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/pinmirror/pinmirror/icsp"
	"github.com/pinmirror/pinmirror/internal/advice"
	"github.com/pinmirror/pinmirror/internal/check"
	"github.com/pinmirror/pinmirror/internal/scan"
	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

var (
	one = "@sha256:" + strings.Repeat("1", 64)
	two = "@sha256:" + strings.Repeat("2", 64)
)

// pod has its first image on line 2.
func pod(images ...string) string {
	return "containers:\n- image: " + strings.Join(images, "\n- image: ") + "\n"
}

// csv has its annotation on line 3, and its container on line 6.
func csv(annotation, image, related string) string {
	return fmt.Sprintf(`kind: ClusterServiceVersion
metadata:
  annotations: {%s}
spec:
  containers:
  - image: %s
  relatedImages: [%s]
`, annotation, image, related)
}

func digestRule(source, mirror, policy string) string {
	return rule("ImageDigestMirrorSet", "imageDigestMirrors", source, mirror, policy)
}

func tagRule(source, mirror string) string {
	return rule("ImageTagMirrorSet", "imageTagMirrors", source, mirror, allow)
}

const (
	allow = "AllowContactingSource"
	never = "NeverContactSource"
)

func rule(kind, key, source, mirror, policy string) string {
	return fmt.Sprintf(`---
apiVersion: config.openshift.io/v1
kind: %s
metadata: {name: rule}
spec:
  %s: [{source: %s, mirrors: [%s], mirrorSourcePolicy: %s}]
`, kind, key, source, mirror, policy)
}

type input struct {
	manifest, policy string
	locked           []string
	allowTags        scan.Patterns
}

func (in input) scan() *scan.Found {
	var scanner scan.Scanner
	found := scanner.Manifests("a.yaml", []byte(in.manifest)).Found
	scanner.Finish(&found)
	scan.Exceptions{AllowTags: in.allowTags}.Apply(found.Sites)
	return &found
}

func (in input) check(t *testing.T) []check.Finding {
	t.Helper()
	var policy *icsp.Table
	if in.policy != "" {
		objects, err := icsp.Parse([]byte(in.policy))
		if err != nil {
			t.Fatal(err)
		}
		policy = icsp.Merge(objects...)
	}
	var lock *resolve.Lock
	if in.locked != nil {
		lock = &resolve.Lock{}
		for _, image := range in.locked {
			lock.Add(resolve.Image{Ref: ref.MustParse(image)})
		}
	}
	return check.Inputs(in.scan(), check.Cluster{Policy: policy}, lock)
}

func TestCodes(t *testing.T) {
	const (
		claim    = `features.operators.openshift.io/disconnected: "true"`
		oldClaim = `operators.openshift.io/infrastructure-features: '["Disconnected"]'`
		denial   = `features.operators.openshift.io/disconnected: "false"`
		catalog  = "kind: CatalogSource\nmetadata: {}\nspec:\n  image: r.io/index"
	)
	tagged := pod("r.io/o/a:1")
	pinned := pod("r.io/o/a:1" + one)
	covering := digestRule("r.io", "m.io/r", allow)
	for name, c := range map[string]struct {
		input
		want string
	}{
		"pinned":             {input{manifest: pinned}, ""},
		"tag":                {input{manifest: tagged}, "2 error pulled-by-tag"},
		"allowed tag":        {input{manifest: tagged, allowTags: scan.Patterns{"r.io/o/*"}}, ""},
		"stale comment":      {input{manifest: pod("r.io/o/a" + one + " # b:1")}, "2 error stale-digest"},
		"two digests":        {input{manifest: pod("r.io/o/a:1"+one, "r.io/o/a:1"+two)}, "3 error tag-conflict"},
		"misspelt host":      {input{manifest: pod("registry-1.docker.io/o/a" + one)}, "2 error misspelt-host"},
		"variable":           {input{manifest: pod("${IMAGE}")}, "2 error unknown-image"},
		"not YAML":           {input{manifest: "a: [\n"}, "2 error not-scanned"},
		"remote chart":       {input{manifest: "helm: {chart: web}"}, "1 error not-scanned"},
		"no tag":             {input{manifest: "image: r.io/o/a"}, "1 warning untagged-name"},
		"catalog":            {input{manifest: catalog + one}, "4 warning catalog-security-context"},
		"restricted catalog": {input{manifest: catalog + one + "\n  grpcPodConfig: {securityContextConfig: restricted}"}, ""},

		"complete CSV":   {input{manifest: csv(claim, "r.io/a"+one, "{image: r.io/a"+one+"}")}, ""},
		"incomplete CSV": {input{manifest: csv("", "r.io/a"+one, "")}, "6 error missing-related-image"},
		"claim and missing image": {
			input{manifest: csv(claim, "r.io/a"+one, "")},
			"3 error false-disconnected-claim, 6 error missing-related-image",
		},
		"old claim and tag": {
			input{manifest: csv(oldClaim, "r.io/a:1", "{image: 'r.io/a:1'}")},
			"3 error false-disconnected-claim, 6 error pulled-by-tag, 7 error pulled-by-tag",
		},
		"old claim that is denied": {
			input{manifest: csv(oldClaim+", "+denial, "r.io/a"+one, "")}, "6 error missing-related-image",
		},
		"claim and tag rule": {
			input{manifest: csv(claim, "r.io/a:1", "{image: 'r.io/a:1'}"), policy: tagRule("r.io", "m.io/r")}, "",
		},

		"lock agrees":             {input{manifest: pinned, locked: []string{"r.io/o/a:1" + one}}, ""},
		"lock has other images":   {input{manifest: pinned, locked: []string{"r.io/o/b:1" + two}}, ""},
		"lock has another digest": {input{manifest: pinned, locked: []string{"r.io/o/a:1" + two}}, "2 error tag-conflict"},
		"lock has another tag":    {input{manifest: pinned, locked: []string{"r.io/o/a:0" + one}}, "2 error stale-digest"},
		"lock does not pin a tag": {input{manifest: tagged, locked: []string{"r.io/o/a:1" + one}}, "2 error pulled-by-tag"},

		"covered":   {input{manifest: pinned, policy: covering}, ""},
		"uncovered": {input{manifest: pinned, policy: digestRule("q.io", "m.io/q", allow)}, "2 error uncovered"},
		"tag rule":  {input{manifest: tagged, policy: tagRule("r.io", "m.io/r")}, ""},
		"no tag rule": {
			input{manifest: tagged, policy: covering}, "2 error pulled-by-tag, 2 error uncovered",
		},
		"allowed tag with no tag rule": {
			input{manifest: tagged, policy: covering, allowTags: scan.Patterns{"*"}}, "2 error uncovered",
		},
		"hidden rule": {
			input{manifest: tagged, policy: tagRule("r.io", "m.io/r") + digestRule("r.io/o", "m.io/o", allow)},
			"2 error pulled-by-tag, 2 error hidden",
		},
		"blocked tag": {
			input{manifest: tagged, policy: digestRule("r.io", "m.io/r", never)},
			"2 error pulled-by-tag, 2 error tag-blocked",
		},
		"blocked mirror": {
			input{manifest: pinned, policy: covering + digestRule("m.io", "n.io/m", never)}, "2 error mirror-blocked",
		},
		"two policies": {
			input{manifest: pinned, policy: tagRule("r.io", "m.io/r") + digestRule("r.io", "m.io/r", never)},
			"0 error policy-conflict",
		},
		"policy and lock": {
			input{manifest: pinned, policy: covering, locked: []string{"r.io/o/a:0" + one}}, "2 error stale-digest",
		},
	} {
		t.Run(name, func(t *testing.T) {
			findings := c.check(t)
			var got []string
			for _, f := range findings {
				got = append(got, fmt.Sprint(f.Line, " ", f.Severity(), " ", f.Code))
			}
			if strings.Join(got, ", ") != c.want {
				t.Errorf("found %q, want %q\n%v", got, c.want, findings)
			}
			if got, want := check.Failures(findings), strings.Count(c.want, " error "); got != want {
				t.Errorf("%d failures, want %d", got, want)
			}
		})
	}
}

func TestAdvice(t *testing.T) {
	tagged := input{manifest: pod("r.io/o/a:1")}
	for name, c := range map[string]struct {
		findings []check.Finding
		want     []advice.Option
	}{
		"tag":              {tagged.check(t), []advice.Option{advice.RunPin}},
		"published bundle": {check.Bundle(tagged.scan(), check.Cluster{}), []advice.Option{advice.RepairBundles}},
		"likely image":     {input{manifest: "a: r.io/o/a:1"}.check(t), []advice.Option{advice.RunPin, advice.Skip}},
		"shared version":   {input{manifest: "{image: r.io/o/a, version: v1}"}.check(t), []advice.Option{advice.AllowTag}},
	} {
		var got []advice.Option
		for _, f := range c.findings {
			for _, each := range advice.Of(f.Problem) {
				got = append(got, each.Option)
			}
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: the options are %v, want %v", name, got, c.want)
		}
	}
}

func TestSARIF(t *testing.T) {
	findings := []check.Finding{
		{Code: check.PulledByTag, Problem: scan.Problem{File: "a b/c.yaml", Line: 3, Cause: "[x]"}},
		{Code: check.Notice, Problem: scan.Problem{File: "-", Cause: "piped", Warning: true}},
	}
	log, err := json.Marshal(check.SARIF(findings, func(f check.Finding) string { return f.Cause }))
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{
		`"artifactLocation":{"uri":"a%20b/c.yaml"},"region":{"startLine":3}`,
		`"message":{"text":"\\[x\\]"},"ruleId":"pulled-by-tag","ruleIndex":0`,
		`{"level":"warning","message":{"text":"piped"},"ruleId":"notice","ruleIndex":1}`,
		`{"id":"pulled-by-tag","shortDescription":{"text":"Image is pulled by tag"}}`,
	} {
		if !strings.Contains(string(log), want) {
			t.Errorf("%s is missing from\n%s", want, log)
		}
	}
}
