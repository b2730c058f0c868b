// This operator names images in each form that real ones use, among text that only looks like them.
package main

import (
	"embed"
	"fmt"
	"os"
)

const (
	cacheName   = "quay.io/orchard/cache"
	cacheDigest = "sha256:1111111111111111111111111111111111111111111111111111111111111111"
	loginName   = "ghcr.io/orchard/login"
	loginDigest = "sha256:2222222222222222222222222222222222222222222222222222222222222222"
	backupName  = "quay.io/orchard/backup"
)

var (
	agent                = "quay.io/orchard/agent:v0.8.1"
	proxyName, proxyTag  = "quay.io/orchard/proxy", "2.8.1"
	registry             = "registry.k8s.io/orchard"
	supportedWebVersions = []string{"1.1", "1.2", "1.3", "1.4", "1.5", "1.6", "1.10", "1.8", "1.9"}
	databases            = []struct{ name, tag string }{{"quay.io/orchard/db", "15.4"}, {"quay.io/orchard/db", "16.2"}}
	packed               = []byte(packedManifest)
)

//go:embed assets
var assets embed.FS

//go:embed job.yaml
var job string

const template = `apiVersion: v1
kind: Pod
metadata:
  name: {{ .Name }}
spec:
  containers:
  {{- range .Parts }}
  - image: quay.io/orchard/part:3.1
  {{- end }}
`

const help = `Start a pod:
  operator run --image=quay.io/orchard/example:1.0
`

//go:noinline
func image(name, version string) string {
	if len(version) > 64 {
		return name + "@" + version
	}
	return name + ":" + version
}

//go:noinline
func digestsBesideNames() []string {
	return []string{image(cacheName, cacheDigest), image(backupName, os.Args[0])}
}

//go:noinline
func loginVersion() string { return loginDigest }

//go:noinline
func digestElsewhere() string { return image(loginName, loginVersion()) }

//go:noinline
func twoTags() (string, string) {
	return image("quay.io/orchard/updater", "v1.2.1"), image("quay.io/orchard/exporter", "v1.3.0")
}

//go:noinline
func variables() string { return image(proxyName, proxyTag) }

//go:noinline
func format() string { return fmt.Sprintf("quay.io/orchard/reloader:v%s-slim", "0.9.0") }

//go:noinline
func belowRegistry() string { return registry + "/pause:3.9" }

//go:noinline
func newestOfList() string {
	return image("quay.io/orchard/web", supportedWebVersions[len(os.Args)])
}

//go:noinline
func shortNames() []string {
	return []string{"redis:7", "memcached:1.6.9-alpine", image("grafana/grafana", "10.4.0")}
}

//go:noinline
func overridable() string {
	if name := os.Getenv("RELATED_IMAGE_SCANNER"); name != "" {
		return name
	}
	return "quay.io/orchard/scanner:v4.0.0"
}

//go:noinline
func doubtful() []string {
	return []string{"registry.corp.example/team/tool:1.0.0", "quay.io/orchard/withdrawn:1.0.0"}
}

//go:noinline
func lookAlikes() []string {
	return []string{
		"operator.example.org/finalizer", "docs.example.org/guide/install:1", "apps.example.org/v1alpha1", "localhost:8080",
		"redis:6379", "system:masters", "application/json", "github.com/orchard/operator", "v9.9.9", "docker.io/library", help,
	}
}

type settings struct {
	Router string `env:"ROUTER_IMAGE" envDefault:"quay.io/orchard/router:1.1"`
}

func main() {
	fmt.Println(settings{})
	fmt.Println(digestsBesideNames(), digestElsewhere(), agent, variables(), format(), belowRegistry(), newestOfList())
	fmt.Println(twoTags())
	fmt.Println(shortNames(), overridable(), doubtful(), lookAlikes(), databases, assets, job, template, packed)
}
