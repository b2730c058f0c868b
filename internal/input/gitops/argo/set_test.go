package argo

import (
	"testing"

	"github.com/pinmirror/pinmirror/internal/input"
	"github.com/pinmirror/pinmirror/internal/input/gitops"
	"github.com/pinmirror/pinmirror/internal/testing/gitopstest"
)

// withSet returns a clone with a set and a chart, which renders r.io/api:TAG.
func withSet(generator, source string) files {
	return files{
		".git/HEAD": "",
		"set.yaml": "apiVersion: argoproj.io/v1alpha1\nkind: ApplicationSet\nmetadata: {name: set}\nspec:\n" +
			"  generators: [" + generator + "]\n  template:\n    metadata: {name: app}\n" +
			"    spec: {source: {" + source + "}}\n",
		"charts/api/Chart.yaml":    "{apiVersion: v2, name: api, version: 1.0.0}",
		"charts/api/for-east.yaml": "tag: east",
		"charts/api/for-west.yaml": "tag: west",
		"charts/api/templates/pod.yaml": "{apiVersion: v1, kind: Pod, " +
			"spec: {containers: [{image: 'r.io/api:{{ .Values.tag }}'}]}}",
	}
}

func TestSets(t *testing.T) {
	const (
		web      = "repoURL: https://charts.example.com, chart: web, targetRevision: 1.0.0, "
		clone    = "repoURL: https://git.example.com/fleet, "
		clusters = "{clusters: {}}"
	)
	newReader := func(env *gitops.Env) input.ObjectReader { return &Reader{Env: env} }
	gitopstest.Run(t, newReader, map[string]gitopstest.Case{
		"values from files": {
			Files: withSet("{git: {files: [{path: '*/for-*'}]}}", web+"helm: {valuesObject: {tag: '{{tag}}'}}"),
			Want:  []string{"r.io/default/app:east", "r.io/default/app:west"},
		},
		"braces that are no parameter": {
			Files: withSet(clusters, web+"helm: {valuesObject: {alert: '{{ .Labels.pod }}'}}"),
			Want:  []string{"r.io/default/app:v1"},
		},
		"a value that only the cluster knows": {
			Files:   withSet(clusters, web+"helm: {valuesObject: {mode: '{{metadata.labels.mode}}'}}"),
			Want:    []string{"unread web"},
			Problem: "helm depends on the generators",
		},
		"a chart and a values file that a cluster chooses": {
			Files: withSet(clusters, clone+"path: 'charts/{{metadata.labels.app}}', helm: {valueFiles: ['for-{{name}}.yaml']}"),
			Want:  []string{"r.io/api:east", "r.io/api:west"},
		},
		"a chart that cannot be known": {
			Files: withSet("{scmProvider: {}}", clone+"path: 'charts/{{repository}}', helm: {valueFiles: [for-east.yaml]}"),
			Want:  []string{"unread fleet/charts/{{repository}}"},
		},
		"a broken generator": {
			Files: withSet("{matrix: {}}", web),
			Want:  []string{"r.io/default/app:v1", "unread set"},
		},
		"nothing is generated": {
			Files:   withSet("{list: {elements: []}}", web),
			Problem: "generates no Application",
		},
	})
}
