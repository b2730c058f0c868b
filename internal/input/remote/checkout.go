package remote

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"path"
	"strings"
)

const (
	maxSubmoduleDepth = 4
	maxLinkBytes      = 4096

	linkMode      = "120000"
	submoduleMode = "160000"
)

// checkout writes the files of a commit. It copies git's objects, since git checkout would run filters and hooks.
type checkout struct {
	store      *Store
	tree       *tree
	submodules bool
	// folder and depth are those of a submodule.
	folder string
	depth  int
}

// entry is a line of git ls-tree.
type entry struct {
	mode, object, name string
	size               int64
}

func (c checkout) write(ctx context.Context, address string, wanted target) error {
	ctx, cancel := context.WithTimeoutCause(ctx, fetchTime, timeLimit(fetchTime))
	defer cancel()
	repo, err := newRepository(ctx, len(wanted.Commit) == 64)
	if err != nil {
		return err
	}
	defer repo.remove()
	if err := c.fetch(ctx, repo, address, wanted); err != nil {
		return err
	}
	files, submodules, err := c.list(ctx, repo, wanted.Commit)
	if err != nil {
		return err
	}
	if err := c.copyFiles(ctx, repo, files); err != nil || !c.submodules {
		return err
	}
	for _, e := range submodules {
		if err := c.writeSubmodule(ctx, address, repo.submoduleURL(ctx, wanted.Commit, e.name), e); err != nil {
			return fmt.Errorf("fetching its submodule %s: %w", e.name, err)
		}
	}
	return nil
}

// fetch takes the whole history only if it must: for an abbreviated commit, or from a server that refuses less.
func (c checkout) fetch(ctx context.Context, repo repository, address string, wanted target) error {
	if fullCommit.MatchString(wanted.Commit) {
		err := repo.fetch(ctx, "--depth=1", "--", address, cmp.Or(wanted.Tag, wanted.Commit))
		if !errors.As(err, new(gitError)) {
			return err
		}
	}
	if _, err := c.store.listRefs(ctx, address); err != nil {
		return err
	}
	if err := repo.fetch(ctx, "--", address, branches+"*:"+branches+"*", tags+"*:"+tags+"*"); err != nil {
		return err
	}
	if _, err := repo.output(ctx, "cat-file", "-e", wanted.Commit+"^{commit}"); err != nil {
		return fmt.Errorf("the repository has no revision %q", wanted.Commit)
	}
	return nil
}

func (c checkout) list(ctx context.Context, repo repository, commit string) (files, submodules []entry, err error) {
	out, err := repo.output(ctx, "ls-tree", "-r", "-z", "-l", commit)
	if err != nil {
		return nil, nil, err
	}
	for line := range strings.FieldsFuncSeq(string(out), func(r rune) bool { return r == 0 }) {
		var e entry
		var kind string
		fields, name, _ := strings.Cut(line, "\t")
		_, _ = fmt.Sscan(fields, &e.mode, &kind, &e.object, &e.size) // a submodule has no size
		e.name = name
		if err := c.tree.reserve(e.size); err != nil {
			return nil, nil, err
		}
		if e.mode == submoduleMode {
			submodules = append(submodules, e)
		} else {
			files = append(files, e)
		}
	}
	return files, submodules, nil
}

func (c checkout) copyFiles(ctx context.Context, repo repository, files []entry) error {
	var objects strings.Builder
	for _, e := range files {
		objects.WriteString(e.object + "\n")
	}
	return repo.run(ctx, objects.String(), func(out io.Reader) error {
		batch := bufio.NewReader(out)
		for _, e := range files {
			if err := c.copyFile(batch, e); err != nil {
				return err
			}
		}
		return nil
	}, "cat-file", "--batch")
}

// copyFile reads one answer of git cat-file: a line that describes the object, its content, and a line break.
func (c checkout) copyFile(batch *bufio.Reader, e entry) error {
	header, err := batch.ReadString('\n')
	if err != nil || header != fmt.Sprintf("%s blob %d\n", e.object, e.size) {
		return fmt.Errorf("git cannot read the file %s", e.name)
	}
	name := path.Join(c.folder, e.name)
	content := io.LimitReader(batch, e.size)
	if e.mode == linkMode {
		target, _ := io.ReadAll(io.LimitReader(content, maxLinkBytes)) // an error shows below
		c.tree.links[name] = string(target)
	} else if err := c.tree.addFile(name, content); err != nil {
		return err
	}
	_, _ = io.Copy(io.Discard, content) // what was left out
	_, err = batch.Discard(1)
	return err
}

func (c checkout) writeSubmodule(ctx context.Context, parent, address string, e entry) error {
	if address == "" {
		return nil // git leaves its folder empty too
	}
	if strings.HasPrefix(address, "./") || strings.HasPrefix(address, "../") {
		address = joinURL(parent, address)
	}
	if c.depth == maxSubmoduleDepth {
		return fmt.Errorf("submodules are nested past the limit of %d", maxSubmoduleDepth)
	}
	if err := cmp.Or(c.store.checkURL(address), c.store.countDownload()); err != nil {
		return err
	}
	c.folder = path.Join(c.folder, e.name)
	c.depth++
	return c.write(ctx, address, target{Commit: e.object})
}

// joinURL follows a relative path from a repository. It cannot lead to another host, which would get the login.
func joinURL(address, relative string) string {
	if parsed, err := url.Parse(address); err == nil && parsed.Host != "" {
		return parsed.JoinPath(relative).String()
	}
	host, below, _ := strings.Cut(address, ":")
	return host + ":" + path.Join(below, relative)
}

// submoduleURL returns what .gitmodules gives for a folder. It is empty for one that git would not update.
func (r repository) submoduleURL(ctx context.Context, commit, folder string) string {
	out, _ := r.output(ctx, "config", "--no-includes", "--blob", commit+":.gitmodules", "-z", "--list") // it may be absent
	settings := map[string]string{}
	var section string
	for setting := range strings.SplitSeq(string(out), "\x00") {
		key, value, _ := strings.Cut(setting, "\n")
		settings[key] = value
		if name, isPath := strings.CutSuffix(key, ".path"); isPath && value == folder {
			section = name
		}
	}
	if settings[section+".update"] == "none" {
		return ""
	}
	return settings[section+".url"]
}
