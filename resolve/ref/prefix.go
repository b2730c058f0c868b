package ref

import (
	"fmt"
	"net/netip"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/distribution/reference"
)

// Prefix is a registry, or a namespace in one: REGISTRY[/PREFIX].
type Prefix struct {
	Host string
	Path string // empty for the whole registry
}

// ParsePrefix reads REGISTRY[/PREFIX]. Its errors say how to write the value instead.
func ParsePrefix(text string) (Prefix, error) {
	if strings.Contains(text, "@") {
		// Not echoed: what stands before the @ may be a password.
		return Prefix{}, fmt.Errorf("a registry address has no %q: write REGISTRY[/PREFIX], and keep logins in an auth file", "@")
	}
	if _, rest, isURL := strings.Cut(text, "://"); isURL {
		return Prefix{}, fmt.Errorf("%q is a URL: write %s", text, strings.TrimSuffix(rest, "/"))
	}
	host, namespace, _ := strings.Cut(strings.TrimSuffix(text, "/"), "/")
	if !isHost(host) {
		return Prefix{}, fmt.Errorf("%q does not start with a registry host: "+
			"a host has a dot or a port, as in registry.internal/mirror", text)
	}
	p := Prefix{Host: CanonicalHost(host), Path: namespace}
	if named, err := reference.WithName(p.String() + "/x"); err != nil || reference.Domain(named) != p.Host {
		return Prefix{}, fmt.Errorf("%q is not REGISTRY[/PREFIX]: "+
			"a prefix has lower-case letters, digits and separators, and no tag", text)
	}
	return p, nil
}

// String returns host[/path].
func (p Prefix) String() string {
	if p.Path == "" {
		return p.Host
	}
	return p.Host + "/" + p.Path
}

// Repo returns the repository at a path below p.
func (p Prefix) Repo(below string) Repo { return Repo{Host: p.Host, Path: path.Join(p.Path, below)} }

// Cut returns the path of r below p, and whether r is p or lies below it.
func (p Prefix) Cut(r Repo) (below string, ok bool) {
	if r.Host != p.Host {
		return "", false
	}
	if p.Path == "" {
		return r.Path, true
	}
	below, ok = strings.CutPrefix(r.Path+"/", p.Path+"/")
	return strings.TrimSuffix(below, "/"), ok
}

// Loopback reports whether the host means this machine, and so another one on every node.
func (p Prefix) Loopback() bool {
	name := (&url.URL{Host: p.Host}).Hostname()
	address, err := netip.ParseAddr(name)
	return err == nil && address.IsLoopback() || name == "localhost" || strings.HasSuffix(name, ".localhost")
}

// MarshalText returns p as String does.
func (p Prefix) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// UnmarshalText reads a prefix as [ParsePrefix] does.
func (p *Prefix) UnmarshalText(text []byte) (err error) {
	*p, err = ParsePrefix(string(text))
	return err
}

// Prefixes are several registries, or namespaces in them.
type Prefixes []Prefix

// Hold reports whether r is one of them, or lies below one.
func (prefixes Prefixes) Hold(r Repo) bool {
	return slices.ContainsFunc(prefixes, func(p Prefix) bool {
		_, ok := p.Cut(r)
		return ok
	})
}
