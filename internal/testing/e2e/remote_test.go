//go:build e2e

package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/pinmirror/pinmirror/internal/testing/gittest"
)

const remotePod = "apiVersion: v1\nkind: Pod\nmetadata: {name: %s}\nspec:\n  containers:\n  - {name: c, image: %q}\n"

func TestKustomizeBuildsPinnedRemoteBases(t *testing.T) {
	t.Parallel()
	w := NewWorld(t)
	w.Env = append(w.Env, "GIT_SSL_CAINFO="+w.CA.File, "GIT_CONFIG_NOSYSTEM=1", "no_proxy=127.0.0.1")
	source, target := w.StartRegistry(Distribution2), w.StartRegistry(Distribution3)
	site := w.serveTLS(gittest.Handler(w.Path("www")))
	web, db, job := source.Push("acme/web:1"), source.Push("acme/db:2"), source.Push("acme/job:latest")

	w.WriteFile("www/team/db/pod.yaml", fmt.Sprintf(remotePod, "db", "db"))
	w.WriteFile("www/team/db/kustomization.yaml",
		fmt.Sprintf("resources: [pod.yaml]\nimages: [{name: db, newName: %q, newTag: '2'}]\n", db.Repo))
	commit, err := gittest.Commit(w.Path("www/team/db"))
	w.Must(err)
	w.WriteFile("www/team/web/deploy/pod.yaml", fmt.Sprintf(remotePod, "web", web.ByTag()))
	w.WriteFile("www/team/web/deploy/kustomization.yaml",
		fmt.Sprintf("resources:\n- pod.yaml\n- %s/team/db.git?ref=%s\n", site.URL, commit))
	_, err = gittest.Commit(w.Path("www/team/web"), "v1")
	w.Must(err)
	w.WriteFile("www/job.yaml", fmt.Sprintf(remotePod, "job", job.Repo))
	w.WriteFile("app/kustomization.yaml", fmt.Sprintf("resources:\n- %[1]s/team/web/deploy?ref=v1\n- %[1]s/job.yaml\n", site.URL))

	w.Run("pinmirror", "mirror", "--pin", "app", "--to", target.To)
	source.Stop()
	built := w.Run("kustomize", "build", "app")
	images := regexp.MustCompile(`image: (\S+)`).FindAllStringSubmatch(built, -1)
	if want := fmt.Sprint(db, job, web); len(images) != 3 || fmt.Sprint(images[0][1], " ", images[1][1], " ", images[2][1]) != want {
		t.Fatalf("want %s in:\n%s", want, built)
	}
	for _, image := range images {
		host, path, _ := strings.Cut(image[1], "/")
		w.Run("crane", "validate", "--remote", target.To+"/"+strings.ReplaceAll(host, ":", "_")+"/"+path)
	}

	site.Close()
	w.Run("pinmirror", "check", "app", "--policy", "pinmirror-out")
}
