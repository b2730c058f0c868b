package gitops

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestKinship(t *testing.T) {
	const site = "https://git.example.com/team/site.git"
	for _, test := range []struct {
		url, remote string
		want        kinship
	}{
		{site, "https://user:secret@Git.example.com/Team/site/", cloned},
		{site, "git@git.example.com:team/site.git", cloned},
		{site, "ssh://git@ssh.git.example.com:443/team/site", cloned},
		{site, "git-work:team/site.git", cloned},
		{site, "git@git.example.com-work:team/site.git", cloned},
		{"https://dev.azure.com/org/team/_git/site", "git@ssh.dev.azure.com:v3/org/team/site", cloned},
		{"https://git.example.com/scm/team/site.git", "ssh://git@git.example.com:7999/team/site.git", cloned},
		{site, "https://git.internal/team/site.git", possible},
		{site, "git@git.internal:mirrors/site.git", possible},
		{site, "https://git.example.com.example.org/team/site.git", possible},
		{site, "/srv/git/site.git", possible},
		{site, "git@git.example.com:other/site.git", namesake},
		{site, "https://git.example.com/group/team/site.git", namesake},
		{site, "https://git.example.com/team/web.git", unrelated},
	} {
		if got := kinshipOf(test.url, []string{test.remote}); got != test.want {
			t.Errorf("%s with the remote %s: got %d, want %d", test.url, test.remote, got, test.want)
		}
	}
}

func TestSubmoduleIsNoRemote(t *testing.T) {
	root := t.TempDir()
	config := "[remote \"origin\"]\n\turl=https://example.com/a\n[submodule \"b\"]\n\turl = https://example.com/b\n"
	if err := os.Mkdir(filepath.Join(root, ".git"), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(root, ".git", "config"), []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	if got := remotesOf(root); !slices.Equal(got, []string{"https://example.com/a"}) {
		t.Errorf("got %q", got)
	}
}
