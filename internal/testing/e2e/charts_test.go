//go:build e2e

package e2e

import (
	"bytes"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/ProtonMail/go-crypto/openpgp"
	v1 "github.com/opencontainers/image-spec/specs-go/v1"
	"sigs.k8s.io/yaml"
)

// chartRepository is an HTTP repository of signed charts.
type chartRepository struct {
	*httptest.Server
	w *World
}

func (w *World) startChartRepository() chartRepository {
	signer, err := openpgp.NewEntity("Test", "", "test@example.com", nil)
	w.Must(err)
	var secret, public bytes.Buffer
	w.Must(signer.SerializePrivate(&secret, nil))
	w.Must(signer.Serialize(&public))
	w.WriteFile("secring.gpg", secret.String())
	w.WriteFile("pubring.gpg", public.String())

	return chartRepository{w.serveTLS(http.FileServer(http.Dir(w.Path("www")))), w}
}

// serveTLS starts a server that the world trusts.
func (w *World) serveTLS(handler http.Handler) *httptest.Server {
	pair, err := tls.LoadX509KeyPair(w.CA.CertFile, w.CA.KeyFile)
	w.Must(err)
	server := httptest.NewUnstartedServer(handler)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{pair}}
	server.StartTLS()
	w.T.Cleanup(server.Close)
	return server
}

func (r chartRepository) publish(name, version, image string) {
	const metadata = "{apiVersion: v2, name: %s, version: %s, description: A <chart>, home: 'https://example.com', " +
		"maintainers: [{name: Team, email: team@example.com}], annotations: {category: test}}"
	r.w.WriteFile("source/Chart.yaml", fmt.Sprintf(metadata, name, version))
	r.w.WriteFile("source/values.yaml", "image: "+image+"\n")
	r.w.WriteFile("source/templates/pod.yaml", fmt.Sprintf(chartPod, name, "", "{{ .Values.image }}", "none"))
	r.w.Run("helm", "package", "source", "-d", "www/Stable", "--sign", "--key", "Test", "--keyring", "secring.gpg")
	r.w.Run("helm", "repo", "index", "www/Stable")
}

// place returns where the repository is in a mirror.
func (r chartRepository) place(to string) string {
	return "oci://" + to + "/" + strings.ReplaceAll(r.Listener.Addr().String(), ":", "_") + "/stable"
}

const chartApplication = `apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: %[1]s
spec:
  source:
    repoURL: %[2]s/Stable
    chart: %[1]s
    targetRevision: %[3]s
`

func TestHelmPullsChartsAcrossTheGap(t *testing.T) {
	t.Parallel()
	w := NewWorld(t)
	source, target := w.StartRegistry(Distribution2), w.StartRegistry(Distribution3)
	charts := w.startChartRepository()
	image := source.Push("acme/app:1")
	asked := map[string]string{"plain": "1.2.0", "built": "1.2.0+up3", "ranged": "1.x"}
	published := map[string]string{"plain": "1.2.0", "built": "1.2.0+up3", "ranged": "v1.2.0"}
	for name, version := range published {
		charts.publish(name, version, image.ByTag().String())
		w.WriteFile("apps/"+name+".yaml", fmt.Sprintf(chartApplication, name, charts.URL, asked[name]))
	}
	w.Run("pinmirror", "save", "--pin", "apps", "--to", "images.tar")
	charts.Close()
	source.Stop()

	w.Run("pinmirror", "load", "images.tar", "--to", target.To)
	served := w.FreeAddress()
	w.Start(w.Answers("https://"+served+"/v2/"), "pinmirror", "serve", "images.tar", "--out", "served",
		"--listen", served, "--tls-cert", w.CA.CertFile, "--tls-key", w.CA.KeyFile, "--pull-from", served)
	for i, to := range []string{target.To, served} {
		folder := fmt.Sprint("pulled", i)
		w.WriteFile(folder+"/.keep", "")
		for name, version := range published {
			address, archive := charts.place(to)+"/"+name, name+"-"+version+".tgz"
			w.Run("helm", "pull", address, "--version", version, "--verify", "--keyring", "pubring.gpg", "-d", folder)
			for _, file := range []string{archive, archive + ".prov"} {
				if w.ReadFile(folder+"/"+file) != w.ReadFile("www/Stable/"+file) {
					t.Errorf("%s from %s is not what was published", file, to)
				}
			}
			w.wantText(w.Run("helm", "template", address, "--version", asked[name]), "name: "+name)
		}
	}

	w.Run("helm", "push", "www/Stable/plain-1.2.0.tgz", "oci://"+target.Host+"/pushed")
	ours := w.chartManifest(strings.TrimPrefix(charts.place(target.To), "oci://") + "/plain:1.2.0")
	if helms := w.chartManifest(target.Host + "/pushed/plain:1.2.0"); !reflect.DeepEqual(ours, helms) {
		t.Errorf("the artifact is\n%+v, and helm push makes\n%+v", ours, helms)
	}
}

// chartManifest returns a manifest without its date and its own media type, and with its layers in one order.
func (w *World) chartManifest(name string) (manifest v1.Manifest) {
	w.Must(json.Unmarshal([]byte(w.Run("crane", "manifest", name)), &manifest))
	delete(manifest.Annotations, v1.AnnotationCreated)
	manifest.MediaType = ""
	slices.SortFunc(manifest.Layers, func(a, b v1.Descriptor) int { return strings.Compare(a.MediaType, b.MediaType) })
	return manifest
}

func TestHelmAndKustomizeBuildRelocatedTrees(t *testing.T) {
	t.Parallel()
	w := NewWorld(t)
	source, target := w.StartRegistry(Distribution2), w.StartRegistry(Distribution2)
	charts := w.startChartRepository()
	image := source.Push("acme/app:1")
	charts.publish("web", "1.2.0", image.ByTag().String())
	charts.publish("db", "v2.1.0", image.ByTag().String())
	repository := charts.URL + "/Stable"
	w.WriteFile("tree/parent/Chart.yaml", fmt.Sprintf(`apiVersion: v2
name: parent
version: 1.0.0
dependencies:
- name: web
  version: 1.2.0
  repository: %s
- {name: db, alias: store, version: ">=2.0.0", repository: "@stable", condition: store.enabled}
`, repository))
	w.WriteFile("tree/parent/values.yaml", "")
	w.Run("helm", "repo", "add", "stable", repository)
	w.Run("helm", "dependency", "update", "tree/parent")
	w.Run("rm", "-r", "tree/parent/charts")
	w.WriteFile("tree/overlay/kustomization.yaml",
		"helmCharts:\n- name: web\n  version: 1.2.0\n  releaseName: web\n  repo: "+repository+"\n")

	w.Run("pinmirror", "mirror", "--pin", "--relocate", "tree", "--to", target.To)
	w.Run("helm", "repo", "remove", "stable")
	charts.Close()
	source.Stop()

	w.Run("helm", "dependency", "build", "tree/parent", "--verify", "--keyring", "pubring.gpg")
	for _, built := range []string{
		w.Run("helm", "template", "tree/parent"),
		w.Run("kustomize", "build", "--enable-helm", "tree/overlay"),
	} {
		for object := range strings.SplitSeq(strings.TrimPrefix(built, "---\n"), "\n---\n") {
			var pod struct {
				Spec struct{ Containers []struct{ Image string } }
			}
			w.Must(yaml.Unmarshal([]byte(object), &pod))
			w.wantText(w.Run("crane", "digest", pod.Spec.Containers[0].Image), image.Digest.String())
		}
	}
}
