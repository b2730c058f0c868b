package signing

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/pinmirror/pinmirror/resolve/ref"
)

// redHatServers are those in the registries.d files of Red Hat's package containers-common.
var redHatServers = map[string]*url.URL{
	"registry.redhat.io": {Scheme: "https", Host: "registry.redhat.io", Path: "/containers/sigstore"},
	"registry.access.redhat.com": {
		Scheme: "https", Host: "access.redhat.com", Path: "/webassets/docker/content/sigstore",
	},
}

// Servers say where each repository has its lookaside signatures. The zero value knows Red Hat's.
type Servers struct {
	byScope map[string]*url.URL // "" is the default
}

type registriesFile struct {
	Default registriesScope            `json:"default-docker"`
	Docker  map[string]registriesScope `json:"docker"`
}

type registriesScope struct {
	Lookaside string `json:"lookaside"`
	// Sigstore is the older name of Lookaside.
	Sigstore string `json:"sigstore"`
}

// ReadServers reads the files of a registries.d folder.
func ReadServers(dir string) (Servers, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return Servers{}, err
	}
	servers := Servers{byScope: map[string]*url.URL{}}
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) != ".yaml" {
			continue
		}
		name := filepath.Join(dir, entry.Name())
		if err := servers.read(name); err != nil {
			return Servers{}, fmt.Errorf("%s: %w", name, err)
		}
	}
	return servers, nil
}

func (s Servers) read(name string) error {
	data, err := readText(name)
	if err != nil {
		return err
	}
	file := registriesFile{Docker: map[string]registriesScope{}}
	if err := yaml.Unmarshal(data, &file); err != nil {
		return err
	}
	errs := []error{s.add("", file.Default)}
	for scope, settings := range file.Docker {
		errs = append(errs, s.add(scope, settings))
	}
	return errors.Join(errs...)
}

func (s Servers) add(scope string, settings registriesScope) error {
	address := cmp.Or(settings.Lookaside, settings.Sigstore)
	if address == "" {
		return nil
	}
	server, err := ParseServer(address)
	if err == nil && s.byScope[scope] != nil {
		err = errors.New("another file gives it too")
	}
	if err != nil {
		return fmt.Errorf("the lookaside of %s: %w", cmp.Or(scope, "default-docker"), err)
	}
	s.byScope[scope] = server
	return nil
}

// ParseServer reads the URL of a lookaside server.
func ParseServer(address string) (*url.URL, error) {
	server, err := url.Parse(address)
	isWeb := err == nil && slices.Contains([]string{"http", "https"}, server.Scheme) && server.Host != ""
	isFolder := err == nil && server.Scheme == "file" && server.Host == "" && server.Path != ""
	if !isWeb && !isFolder {
		return nil, errors.New("it must start with https://, http:// or file:///")
	}
	return server, nil
}

// of returns the server of a manifest, or nil, and whether the user has named it.
func (s Servers) of(subject ref.Ref) (server *url.URL, named bool) {
	for _, scope := range scopesOf(subject) {
		if server := s.byScope[scope]; server != nil {
			return server, true
		}
		if server := redHatServers[scope]; server != nil {
			return server, false
		}
	}
	return nil, false
}

// scopesOf returns the names under which policy.json and registries.d may hold a pull, from the narrowest to "".
func scopesOf(pull ref.Ref) []string {
	scopes := []string{pull.String()}
	for name := pull.Repo.String(); name != ""; {
		scopes = append(scopes, name)
		name = name[:max(0, strings.LastIndexByte(name, '/'))]
	}
	host, _, _ := strings.Cut(pull.Repo.Host, ":")
	for strings.Contains(host, ".") {
		_, host, _ = strings.Cut(host, ".")
		scopes = append(scopes, "*."+host)
	}
	return append(scopes, "")
}

// LookasidePath returns where a server has the signatures of a manifest, below its own URL.
func LookasidePath(subject ref.Ref) string {
	return fmt.Sprintf("%s@%s=%s", subject.Repo.Path, subject.Digest.Algorithm(), subject.Digest.Encoded())
}

// LookasideFile returns the name of a signature below [LookasidePath]. The first has the index 0.
func LookasideFile(index int) string { return fmt.Sprintf("signature-%d", index+1) }
