package chart

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
	"helm.sh/helm/v4/pkg/helmpath"

	"github.com/pinmirror/pinmirror/internal/files/text"
	"github.com/pinmirror/pinmirror/internal/scan"
	"github.com/pinmirror/pinmirror/resolve/ref"
	"github.com/pinmirror/pinmirror/resolve/registry"
)

// repository is an entry of the repositories.yaml that helm repo add writes.
// Helm's own type for it is not used, since its package would bring in a WebAssembly runtime and a second OCI client.
type repository struct {
	Name, URL, Username, Password string
	TLS                           tlsSettings `yaml:",inline"`

	address *url.URL // with the login
}

type tlsSettings struct {
	CAFile     string `yaml:"caFile"`
	CertFile   string `yaml:"certFile"`
	KeyFile    string `yaml:"keyFile"`
	SkipVerify bool   `yaml:"insecure_skip_tls_verify"`
}

// findRepository returns the repository at a URL or with an alias, with what helm repo add has stored for it.
func findRepository(name string) (repository, error) {
	var known struct{ Repositories []repository }
	file := cmp.Or(os.Getenv("HELM_REPOSITORY_CONFIG"), helmpath.ConfigPath("repositories.yaml"))
	if data, err := os.ReadFile(file); err == nil {
		_ = yaml.Unmarshal(data, &known) // without it there is no login, which the server's answer shows
	}
	found := repository{URL: name}
	for _, each := range known.Repositories {
		sameURL := strings.TrimSuffix(found.URL, "/") == strings.TrimSuffix(each.URL, "/")
		// A second entry for the URL does not take a login away.
		if name == "@"+each.Name || name == "alias:"+each.Name || sameURL && found.Username == "" {
			found = each
		}
	}
	if !strings.Contains(found.URL, "://") {
		found.URL = "oci://" + found.URL
	}
	address, err := url.Parse(found.URL)
	if err != nil || address.Host == "" || !slices.Contains([]string{"http", "https", "oci"}, address.Scheme) {
		return found, scan.Undeployable(errors.New("it names no http, https or oci repository"))
	}
	if address.User == nil && found.Username != "" {
		address.User = url.UserPassword(found.Username, found.Password)
	}
	found.address = address
	return found, nil
}

func (r repository) isRegistry() bool { return r.address.Scheme == "oci" }

// parent returns the repository that an archive lies in.
func (r repository) parent() repository {
	r.address = new(*r.address)
	r.address.Path = path.Dir(r.address.Path)
	return r
}

// repoOf returns the name of a chart in a lock. For an HTTP repository that is made of its URL.
func (r repository) repoOf(name string) (repo ref.Repo, err error) {
	host := r.address.Host
	below := path.Join("/", r.address.Path, name)[1:]
	if !r.isRegistry() {
		below = asPath(below)
		if !ref.HasHost(host + "/") { // a name such as chartmuseum would be read as a path in Docker Hub
			host += map[string]string{"http": ":80", "https": ":443"}[r.address.Scheme]
		}
	}
	err = repo.UnmarshalText([]byte(host + "/" + below))
	return repo, err
}

var (
	pathComponent = regexp.MustCompile(`^[a-z0-9]+(([._]|__|-+)[a-z0-9]+)*$`)
	word          = regexp.MustCompile(`[a-z0-9]+`)
)

// asPath writes a URL's path in lower case, and joins the words of any part that a registry would refuse with dashes.
func asPath(text string) string {
	parts := strings.Split(strings.ToLower(text), "/")
	for i, part := range parts {
		if !pathComponent.MatchString(part) {
			parts[i] = strings.Join(word.FindAllString(part, -1), "-")
		}
	}
	return path.Join(parts...)
}

// withoutSecrets returns a URL with no login and no query, which may hold a token.
func withoutSecrets(address string) string {
	parsed, err := url.Parse(address)
	if err != nil {
		return ""
	}
	bare := url.URL{Scheme: parsed.Scheme, Host: parsed.Host, Path: parsed.Path, RawPath: parsed.RawPath}
	return strings.TrimSuffix(bare.String(), "/")
}

// IsArchiveURL reports whether an address is that of a packaged chart on a web server.
func IsArchiveURL(address string) bool {
	address = withoutSecrets(address)
	return strings.HasPrefix(address, "http") && isArchive(address)
}

func isArchive(name string) bool {
	return strings.HasSuffix(name, ".tgz") || strings.HasSuffix(name, ".tar.gz")
}

// clientFor returns the client with a repository's TLS settings.
func (s *Store) clientFor(r repository) (*registry.Client, error) {
	if r.TLS == (tlsSettings{}) {
		return s.Artifacts.Client, nil
	}
	return s.clients.Do(r.TLS, func() (*registry.Client, error) {
		config, err := r.TLS.load()
		if err != nil {
			return nil, fmt.Errorf("reading the TLS settings of the Helm repository %s: %w", r.Name, err)
		}
		return s.Connect(config)
	})
}

func (t tlsSettings) load() (*tls.Config, error) {
	config := &tls.Config{InsecureSkipVerify: t.SkipVerify} // the user asked Helm for it
	if t.CertFile != "" && t.KeyFile != "" {
		pair, err := tls.LoadX509KeyPair(t.CertFile, t.KeyFile)
		if err != nil {
			return nil, err
		}
		config.Certificates = []tls.Certificate{pair}
	}
	if t.CAFile == "" {
		return config, nil
	}
	pem, err := text.ReadFile(t.CAFile)
	if err != nil {
		return nil, err
	}
	// The system's authorities stay, since an index may point to archives on a public host.
	system, _ := x509.SystemCertPool()
	config.RootCAs = cmp.Or(system, x509.NewCertPool())
	if !config.RootCAs.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("%s has no PEM certificate", t.CAFile)
	}
	return config, nil
}
