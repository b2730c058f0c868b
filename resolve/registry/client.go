// Package registry is a client for OCI registries, built for long runs over poor links.
//
// Every call retries until it stops making progress, and fails at once when a
// retry cannot help. Errors say what to do next, and never hold a credential or
// a signed URL. A [Client] is safe for concurrent use, and paces the requests
// to each host itself, so callers need not limit theirs.
package registry

import (
	"cmp"
	"crypto/x509"
	"errors"
	"net/http"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/google/go-containerregistry/pkg/authn"

	"github.com/pinmirror/pinmirror/internal/concurrent/memo"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// DefaultPatience is how long a call goes on without progress, unless [Options] says otherwise.
const DefaultPatience = 5 * time.Minute

const defaultStall = 15 * time.Second

// Options configure a [Client]. The zero value verifies TLS and finds logins as podman does.
// It honours HTTPS_PROXY, NO_PROXY and SSL_CERT_FILE.
type Options struct {
	// AuthFile is the only file to take logins from. Empty means REGISTRY_AUTH_FILE, else podman's and Docker's files.
	AuthFile string
	// Keychain supplies logins, as it does for crane: from a pull secret, or from a cloud provider.
	// If it is set, the only file that is read is AuthFile, whose logins come first.
	Keychain authn.Keychain
	// Transport sends the requests. The client still decides which host gets a login, and refuses plain HTTP.
	//
	// An [*http.Transport] is cloned for each host, so that large blobs keep their own connections. Any other type
	// is used as it is. It must not follow redirects, and cannot be combined with CertDir or SkipVerify.
	Transport http.RoundTripper
	// CertDir is a certs.d folder to read before the usual ones. It has a folder
	// for each host[:port], with *.crt authorities and *.cert and *.key pairs.
	CertDir string
	// PlainHTTP names the hosts that are spoken to without TLS.
	PlainHTTP []string
	// SkipVerify names the hosts whose certificates are not checked.
	SkipVerify []string
	// Routes send reads to a source's own mirrors.
	Routes Routes
	// Mirror says that the client talks to the mirror and not to sources, so that errors name the right side.
	Mirror bool
	// Push asks for push access with the first token of each repository, which saves a second one.
	Push bool
	// MaxConnections caps the connections to one host, in each direction. Zero means no cap, and the least is two.
	MaxConnections int
	// BytesPerSecond caps the transfer rate. Zero means no cap.
	BytesPerSecond int64
	// Patience is how long to go on without progress. Zero means [DefaultPatience].
	Patience time.Duration
	// Stall is how long a download may be silent before it is asked for again. Zero means 15 seconds.
	Stall time.Duration
	// Waiting, if set, is told why a call has been failing for some seconds, each time that it is tried again.
	Waiting func(cause error)
	// Received, if set, counts the bytes of all answers.
	Received *atomic.Int64
}

// Client talks to any number of registries.
type Client struct {
	options  Options
	network  *network
	keychain *keychain
	buffers  *semaphore.Weighted // bytes that downloads may hold ahead of their readers

	servers memo.Map[string, *server]
	tokens  memo.Map[tokenKey, *tokenSlot]
	logins  memo.Map[loginKey, *loginCheck]
	probes  memo.Map[string, int] // the status that each URL answered
	tags    memo.Map[ref.Repo, []string]
	early   earlyStart
}

// New returns a client. It reads the auth files, and uses no network.
func New(options Options) (*Client, error) {
	options.Patience = cmp.Or(options.Patience, DefaultPatience)
	options.Stall = cmp.Or(options.Stall, defaultStall)
	if options.Transport == nil {
		options.Transport = defaultTransport()
	}
	_, configurable := options.Transport.(*http.Transport)
	if !configurable && (options.CertDir != "" || len(options.SkipVerify) > 0) {
		return nil, errors.New("CertDir and SkipVerify can be used only with a Transport of type *http.Transport")
	}
	keychain, err := loadKeychain(options.AuthFile, options.Keychain)
	if err != nil {
		return nil, err
	}
	// Parsing the system's roots takes as long as a round trip, so it overlaps the first one.
	go x509.SystemCertPool() //nolint:errcheck // the first handshake reports it
	return &Client{
		options:  options,
		network:  newNetwork(options),
		keychain: keychain,
		buffers:  semaphore.NewWeighted(readAheadBytes),
	}, nil
}

// Close drops the connections that are not in use.
func (c *Client) Close() { c.network.closeIdle() }

// apiHost returns the host that serves the API of a registry.
func apiHost(registry string) string {
	if registry == ref.DockerHub {
		return "registry-1.docker.io"
	}
	return registry
}
