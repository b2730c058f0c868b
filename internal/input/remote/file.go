package remote

import (
	"bytes"
	"context"
	"errors"
	"net/url"
	"path/filepath"
	"regexp"

	"github.com/opencontainers/go-digest"

	"github.com/pinmirror/pinmirror/internal/redact"
	"github.com/pinmirror/pinmirror/resolve"
)

// fileName is that of every single file in its folder. Its own name could be a kustomization's.
const fileName = "download.yaml"

const maxFileBytes = 256 << 20

// movingPath matches the usual names of a branch, and of the newest release.
var movingPath = regexp.MustCompile(`/(latest|stable|main|master|HEAD|refs/heads)([/?]|$)`)

// File fetches a file from an HTTP server. It sends no login but one that the address has.
func (s *Store) File(ctx context.Context, address string) (*Download, error) {
	if s == nil {
		return nil, ErrOffline
	}
	return s.files.Do(address, func() (*Download, error) {
		if err := s.countDownload(); err != nil {
			return nil, err
		}
		key := func(d digest.Digest) string { return "file " + address + " " + d.String() }
		isCurrent := func(d digest.Digest) bool {
			return s.isCurrent(key(d), resolve.Remote{URL: redact.Text(address), Digest: d})
		}
		var data []byte
		d, err := remember(s, "file "+address, isCurrent, func() (_ digest.Digest, err error) {
			data, err = s.get(ctx, address)
			return digest.FromBytes(data), err
		})
		if err != nil {
			return nil, err
		}
		dir, err := s.folder(key(d), func(t *tree) error {
			return t.addFile(fileName, bytes.NewReader(data))
		})
		if err != nil {
			return nil, err
		}
		remote := resolve.Remote{URL: redact.Text(address), Digest: d}
		download := &Download{Path: filepath.Join(dir, fileName), remote: remote, moves: movingPath.MatchString(address)}
		return s.add(download, remote.URL), nil
	})
}

func (s *Store) get(ctx context.Context, address string) ([]byte, error) {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Host == "" || parsed.Scheme != "https" && parsed.Scheme != "http" {
		return nil, errors.New("it is not an http or https URL")
	}
	data, err := s.Client.Download(ctx, parsed, maxFileBytes)
	start := bytes.ToLower(bytes.TrimSpace(data[:min(len(data), 512)]))
	if bytes.HasPrefix(start, []byte("<!doctype html")) || bytes.HasPrefix(start, []byte("<html")) {
		return nil, errors.New("the server answers with a web page")
	}
	return data, err
}
