package argo

import (
	"testing"

	"github.com/pinmirror/pinmirror/internal/input"
	"github.com/pinmirror/pinmirror/internal/input/gitops"
	"github.com/pinmirror/pinmirror/internal/testing/gitopstest"
)

type files = map[string]string

func application(source string) string {
	return "apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {name: app, namespace: team}\n" +
		"spec:\n  destination: {namespace: shop}\n  source: {" + source + "}\n"
}

func withChart(settings string) files {
	return files{"app.yaml": application("repoURL: https://charts.example.com, chart: web, " + settings)}
}

// withKustomization returns an Application for a folder that also has one more file.
func withKustomization(extra string) files {
	return files{
		"app.yaml":                  application("repoURL: https://git.example.com/site, path: deploy"),
		"deploy/kustomization.yaml": "resources: [pod.yaml]\n",
		"deploy/pod.yaml":           "apiVersion: v1\nkind: Pod\nmetadata: {name: p}\nspec: {containers: [{image: 'r.io/a:1'}]}\n",
		"deploy/" + extra:           "kustomize: {components: [../sidecar]}\n",
	}
}

func TestReader(t *testing.T) {
	newReader := func(env *gitops.Env) input.ObjectReader { return &Reader{Env: env} }
	gitopstest.Run(t, newReader, map[string]gitopstest.Case{
		"defaults": {
			Files: withChart("targetRevision: 1.0.0"),
			Want:  []string{"r.io/shop/app:v1"},
		},
		"a release name and a values file": {
			Files: withChart("targetRevision: 1.0.0, helm: {releaseName: other, valueFiles: [prod.yaml]}"),
			Want:  []string{"r.io/shop/other:prod"},
		},
		"valuesObject wins over values": {
			Files: withChart("targetRevision: 1.0.0, helm: {values: 'tag: a', valuesObject: {tag: b}}"),
			Want:  []string{"r.io/shop/app:b"},
		},
		"a parameter wins over values": {
			Files: withChart("targetRevision: 1.0.0, helm: {values: 'tag: a', " +
				"parameters: [{name: tag, value: $ARGOCD_APP_NAME}]}"),
			Want: []string{"r.io/shop/app:app"},
		},
		"a range": {
			Files:   withChart("targetRevision: 1.x"),
			Want:    []string{"r.io/shop/app:v1"},
			Problem: "targetRevision is a range",
		},
		"a version with no copy": {
			Files:   withChart("targetRevision: 2.0.0, helm: {valuesObject: {image: 'r.io/own:1'}}"),
			Want:    []string{"r.io/own:1", "unread web"},
			Problem: "uses no network",
		},
		"a missing values file": {
			Files:   withChart("targetRevision: 1.0.0, helm: {valueFiles: [no.yaml]}"),
			Want:    []string{"unread web"},
			Problem: "reading the values file no.yaml",
		},
		"a folder that is not among the inputs": {
			Files: files{"app.yaml": application("repoURL: https://git.example.com/site.git, path: deploy")},
			Want:  []string{"unread site/deploy"},
		},
		"overrides beside a kustomization": {
			Files: withKustomization(".argocd-source.yaml"),
			Want:  []string{"r.io/a:1", "unread .argocd-source.yaml"},
		},
		"overrides for this Application": {
			Files: withKustomization(".argocd-source-app.yaml"),
			Want:  []string{"r.io/a:1", "unread .argocd-source-app.yaml"},
		},
		"overrides that name its namespace": {
			Files: withKustomization(".argocd-source-team_app.yaml"),
			Want:  []string{"r.io/a:1", "unread .argocd-source-team_app.yaml"},
		},
		"overrides for another Application": {
			Files: withKustomization(".argocd-source-other.yaml"),
			Want:  []string{"r.io/a:1"},
		},
	})
}
