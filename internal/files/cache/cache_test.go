package cache

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"testing"
	"time"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func fillOne(dir string) error { return os.WriteFile(filepath.Join(dir, "a"), []byte("one"), 0o600) }

func TestLaterRunFindsContentAndNotes(t *testing.T) {
	first := &Cache{Dir: filepath.Join(t.TempDir(), "new")}
	d := first.Put([]byte("chart"))
	first.Note("name", "old")
	first.Note("name", "new")

	later := &Cache{Dir: first.Dir}
	if data, found := later.Get(d); !found || string(data) != "chart" {
		t.Errorf("content: %q, %v", data, found)
	}
	var note string
	if !later.Recall("name", &note) || note != "new" || later.Recall("other", &note) {
		t.Errorf("note: %q", note)
	}
	if info, _ := os.Stat(first.Dir); runtime.GOOS != "windows" && info.Mode().Perm() != 0o700 {
		t.Errorf("the folder has mode %v", info.Mode())
	}
	must(t, os.WriteFile(later.path("blobs", d), []byte("chard"), 0o600))
	if _, found := later.Get(d); found {
		t.Error("damaged content was returned")
	}
	if _, found := later.Get("sha256:../" + Marker); found {
		t.Error("a malformed digest was looked up")
	}
}

func TestDamagedFolderIsReplaced(t *testing.T) {
	for name, damage := range map[string]func(string) error{
		"removed": os.Remove,
		"changed": func(file string) error { return os.WriteFile(file, []byte("two"), 0o600) },
		"added":   func(file string) error { return os.WriteFile(file+"b", nil, 0o600) },
	} {
		t.Run(name, func(t *testing.T) {
			c := &Cache{Dir: t.TempDir()}
			dir, err := c.PutFolder("x", fillOne)
			must(t, err)
			must(t, damage(filepath.Join(dir, "a")))
			if _, found := c.Folder("x"); found {
				t.Fatal("the damaged folder was returned")
			}
			_, err = c.PutFolder("x", fillOne)
			must(t, err)
			if again, found := c.Folder("x"); !found || again != dir {
				t.Errorf("got %q, %v", again, found)
			}
		})
	}
}

func TestRunsShareOneFolder(t *testing.T) {
	home := t.TempDir()
	dirs := make([]string, 8)
	var runs sync.WaitGroup
	for i := range dirs {
		runs.Go(func() {
			var err error
			if dirs[i], err = (&Cache{Dir: home}).PutFolder("x", fillOne); err != nil {
				t.Error(err)
			}
		})
	}
	runs.Wait()
	stored, found := (&Cache{Dir: home}).Folder("x")
	for _, dir := range dirs {
		if !found || dir != stored {
			t.Errorf("got %q, and the cache has %q", dir, stored)
		}
	}
}

func TestUnfinishedEntriesAreRemoved(t *testing.T) {
	c := &Cache{Dir: t.TempDir()}
	killed := filepath.Join(c.Dir, "work", "killed")
	must(t, os.MkdirAll(killed, 0o700))
	must(t, os.Chtimes(killed, time.Time{}, time.Now().Add(-2*abandonedAfter)))
	failure := errors.New("cut off")
	if _, err := c.PutFolder("x", func(string) error { return failure }); !errors.Is(err, failure) {
		t.Errorf("got %v", err)
	}
	if left, _ := os.ReadDir(filepath.Dir(killed)); len(left) > 0 {
		t.Errorf("left: %v", left)
	}
}

func TestCacheThatCannotBeWritten(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(file, nil, 0o600))
	for _, c := range []*Cache{{}, {Dir: filepath.Join(file, "below")}} {
		if _, found := c.Get(c.Put([]byte("chart"))); found {
			t.Error("content was kept")
		}
		dir, err := c.PutFolder("x", fillOne)
		must(t, err)
		_, err = os.Stat(filepath.Join(dir, "a"))
		must(t, errors.Join(err, c.Close()))
		if _, err := os.Stat(dir); err == nil {
			t.Error("Close left the temporary folder")
		}
	}
}
