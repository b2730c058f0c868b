// This operator builds its names from parts, and keeps versions apart from their repositories.
package main

import (
	_ "embed"
	"flag"
	"fmt"
	"os"
	"path"
)

type component struct{ version, image string }

type config struct{ cpu, image string }

var (
	host, team, product = "ghcr.io", "grove", "gateway"
	components          = []component{{"v3.27.0", "grove/typha"}}
	testConfig          = &config{"100m", "quay.io/grove/reloader:latest"}
	supported           = []string{"1.1", "1.2", "1.3", "1.4", "1.5", "1.6", "1.7", "1.8", "1.9"}

	mirror    = flag.String("registry", "quay.io/thicket", "")
	alertBase = flag.String("alerts-base", "quay.io/grove/alerts", "")
	queueBase = flag.String("queue-base", "quay.io/grove/queue", "")
)

//go:embed images.txt
var list string

const (
	byVersion = "15=quay.io/grove/pg:15.6,16=quay.io/grove/pg:16.2"
	defaults  = `{"log":{"image":"quay.io/grove/log:3.0"}}`
)

//go:noinline
func or(given, fallback string) string {
	if given != "" {
		return given
	}
	return fallback
}

//go:noinline
func image(name, version string) string { return name + ":" + version }

//go:noinline
func fourParts() string { return fmt.Sprintf("%s/%s/%s:%s", host, team, product, "v2.4.0") }

//go:noinline
func joined() string { return path.Join("registry.k8s.io", "sig-grove", "resizer") + ":v1.9.0" }

//go:noinline
func belowFlag(name, version string) string { return *mirror + "/" + name + ":" + version }

//go:noinline
func namesElsewhere() string { return belowFlag("handler", "v0.5.0") }

//go:noinline
func fromTable(c component) string { return "public.ecr.aws/" + c.image + ":" + c.version }

//go:noinline
func nameAtRunTime(name string) string { return fmt.Sprintf("quay.io/hedge/%s:v1.0.0", name) }

//go:noinline
func majorAtRunTime(major string) string { return "ghcr.io/hedge/spilo-" + major + ":3.2-p1" }

//go:noinline
func alerts() []string { return []string{image(*alertBase, or(os.Args[1], "v0.33.1")), "alerts"} }

//go:noinline
func queue() []string {
	return []string{image(*queueBase, os.Args[1]), or(os.Args[2], "3.1.0"), or(os.Args[3], "3.2.0"), "queue"}
}

//go:noinline
func reloader() string { return "quay.io/grove/reloader:v0.9.0" }

//go:noinline
func web() string { return image("quay.io/grove/web", supported[len(os.Args)]) }

//go:noinline
func store() string { return "quay.io/grove/store:7.0" }

//go:noinline
func storeOfUser() string { return "quay.io/grove/store:" + os.Args[1] }

//go:noinline
func untagged() []string { return []string{"busybox", "curlimages/curl"} }

//go:noinline
func untaggedDefault() string { return or(os.Getenv("HELPER_IMAGE"), "grovetools/helper") }

//go:noinline
func wordsForTags() []string { return []string{"debian:bookworm-slim", "nginx:stable-alpine"} }

//go:noinline
func private() string { return "grovetools/withdrawn:1.2.3" }

//go:noinline
func ownHost() string { return or(os.Getenv("VAULT_IMAGE"), "images.grove.example/team/vault") }

//go:noinline
func lookAlikes() []string {
	return []string{"postgres", "redis", "postgres:postgres", "grove/owner", "docker.io/"}
}

func main() {
	flag.Parse()
	fmt.Println(fourParts(), joined(), namesElsewhere(), fromTable(components[len(os.Args)]))
	fmt.Println(nameAtRunTime(os.Args[1]), majorAtRunTime(os.Args[1]), alerts(), queue(), reloader(), web())
	fmt.Println(store(), storeOfUser(), untagged(), untaggedDefault(), wordsForTags(), private(), ownHost())
	fmt.Println(lookAlikes(), testConfig)
	os.Setenv(list, or(byVersion, defaults))
}
