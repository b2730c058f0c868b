package remote

import (
	"archive/tar"
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/pinmirror/pinmirror/internal/files/fspath"
)

// tarOf gives each regular file its name as its text. A header with a size ends the archive.
func tarOf(headers ...tar.Header) []byte {
	var data bytes.Buffer
	archive := tar.NewWriter(&data)
	for _, header := range headers {
		if header.Size > 0 {
			_ = archive.WriteHeader(&header)
			return data.Bytes()
		}
		if header.Typeflag == 0 {
			header.Size = int64(len(header.Name))
		}
		_ = archive.WriteHeader(&header)
		_, _ = archive.Write([]byte(header.Name)[:header.Size])
	}
	_ = archive.Close()
	return data.Bytes()
}

func unpack(t *testing.T, data []byte) (dir string, err error) {
	dir = filepath.Join(fspath.Real(t.TempDir()), "download")
	if err := os.Mkdir(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	return dir, writeTree(dir, new(atomic.Int64), func(t *tree) error { return t.addArchive(data) })
}

func link(name, target string) tar.Header {
	return tar.Header{Name: name, Linkname: target, Typeflag: tar.TypeSymlink}
}

func TestArchives(t *testing.T) {
	for name, test := range map[string]struct {
		headers    []tar.Header
		read, want string // a file, and its text or a part of the error
	}{
		"plain":         {[]tar.Header{{Name: "./a/b"}}, "a/b", "./a/b"},
		"absolute":      {[]tar.Header{{Name: "/a"}}, "a", "/a"},
		"twice":         {[]tar.Header{{Name: "a"}, {Name: "./a"}}, "a", "./a"},
		"hard link":     {[]tar.Header{{Name: "a"}, {Name: "b/c", Linkname: "a", Typeflag: tar.TypeLink}}, "b/c", "a"},
		"going up":      {[]tar.Header{{Name: "../a"}}, "", "would lie outside its folder"},
		"Git's folder":  {[]tar.Header{{Name: ".GIT/config"}, {Name: "a/.git"}}, "a/.git", "absent"},
		"link back in":  {[]tar.Header{{Name: "a"}, link("b", "../download/a")}, "b", "absent"},
		"too large":     {[]tar.Header{{Name: "a", Size: maxBytes + 1}}, "", "past the limit of 1 GiB"},
		"a named pipe":  {[]tar.Header{{Name: "a", Typeflag: tar.TypeFifo}}, "a", "absent"},
		"through links": {[]tar.Header{link("a", ".."), link("a/b", "c")}, "", "a"},
	} {
		t.Run(name, func(t *testing.T) {
			dir, err := unpack(t, tarOf(test.headers...))
			if beside, _ := os.ReadDir(filepath.Dir(dir)); len(beside) != 1 {
				t.Errorf("wrote %v", beside)
			}
			if test.read == "" {
				if err == nil || !strings.Contains(err.Error(), test.want) {
					t.Errorf("got %v", err)
				}
				return
			}
			data, readErr := os.ReadFile(filepath.Join(dir, test.read))
			if errors.Is(readErr, fs.ErrNotExist) {
				data = []byte("absent")
			}
			if err != nil || string(data) != test.want {
				t.Errorf("got %q and %v", data, err)
			}
		})
	}
}

// FuzzLinks holds that nothing in a download leads out of it.
func FuzzLinks(f *testing.F) {
	f.Add("a/b", "..", "c", "a/b/..")
	f.Add("a", "/", "a/b", "a")
	f.Add("a", "b", "b", "../download")
	f.Fuzz(func(t *testing.T, first, firstTarget, second, secondTarget string) {
		dir, err := unpack(t, tarOf(link(first, firstTarget), link(second, secondTarget)))
		if beside, _ := os.ReadDir(filepath.Dir(dir)); len(beside) != 1 {
			t.Fatalf("wrote %v", beside)
		}
		_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
			if err == nil && !fspath.Within(dir, fspath.Real(path)) {
				t.Errorf("%s leads to %s", path, fspath.Real(path))
			}
			return nil
		})
	})
}
