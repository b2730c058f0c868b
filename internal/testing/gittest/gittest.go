// Package gittest makes Git repositories with the real git, and serves them and plain files over HTTP.
package gittest

import (
	"fmt"
	"io"
	"net/http"
	"net/http/cgi"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Git runs git in a folder, with none of the user's settings, and returns what it prints.
func Git(dir string, args ...string) (string, error) {
	cmd := exec.Command("git", args...)
	cmd.Dir = dir
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=" + os.DevNull,
		"GIT_AUTHOR_NAME=test", "GIT_AUTHOR_EMAIL=test@example.com",
		"GIT_COMMITTER_NAME=test", "GIT_COMMITTER_EMAIL=test@example.com",
	}
	out, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("git %s: %w: %s", strings.Join(args, " "), err, out)
	}
	return strings.TrimSpace(string(out)), nil
}

// Commit makes a folder a repository if it is none, commits all its files to main, and returns the commit.
func Commit(dir string, tags ...string) (string, error) {
	commands := [][]string{
		{"init", "--quiet", "--initial-branch=main"}, {"add", "."}, {"commit", "--quiet", "--allow-empty", "-m", "test"},
	}
	for _, tag := range tags {
		commands = append(commands, []string{"tag", "--force", "-m", tag, tag})
	}
	for _, args := range commands {
		if _, err := Git(dir, args...); err != nil {
			return "", err
		}
	}
	return Git(dir, "rev-parse", "HEAD")
}

// Handler serves the repositories below a folder, with or without .git after their names, and its other files.
func Handler(root string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if !strings.HasSuffix(req.URL.Path, "/info/refs") && !strings.HasSuffix(req.URL.Path, "/git-upload-pack") {
			http.ServeFile(w, req, filepath.Join(root, filepath.FromSlash(req.URL.Path)))
			return
		}
		git, _ := exec.LookPath("git") // the handler reports that it is absent
		req.URL.Path = strings.Replace(req.URL.Path, ".git/", "/", 1)
		backend := cgi.Handler{
			Path: git, Args: []string{"http-backend"}, Stderr: io.Discard,
			Env: []string{"GIT_PROJECT_ROOT=" + root, "GIT_HTTP_EXPORT_ALL=1", "GIT_CONFIG_NOSYSTEM=1"},
		}
		backend.ServeHTTP(w, req)
	})
}
