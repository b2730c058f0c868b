package remote

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/cenkalti/backoff/v5"

	"github.com/pinmirror/pinmirror/internal/redact"
)

const (
	listTime  = 2 * time.Minute
	fetchTime = 10 * time.Minute
	// maxOutputBytes is for a list of references or of files.
	maxOutputBytes  = 64 << 20
	maxMessageBytes = 400
)

func timeLimit(limit time.Duration) error {
	return fmt.Errorf("git is past the limit of %.0f minutes", limit.Minutes())
}

// repository is a temporary bare one. With it, git reads the user's settings, and not those of the working folder.
type repository struct{ dir string }

func newRepository(ctx context.Context, sha256 bool) (repository, error) {
	if ctx.Err() != nil {
		return repository{}, context.Cause(ctx)
	}
	dir, err := os.MkdirTemp("", "pinmirror-")
	if err != nil {
		return repository{}, fmt.Errorf("making a temporary folder (TMPDIR says where): %w", err)
	}
	r := repository{dir}
	args := []string{"init", "--quiet", "--bare", "--template="}
	if sha256 {
		args = append(args, "--object-format=sha256")
	}
	if _, err = r.output(ctx, args...); err != nil {
		r.remove()
	}
	return r, err
}

func (r repository) remove() { _ = os.RemoveAll(r.dir) }

func listRemote(ctx context.Context, address string) ([]byte, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, listTime, timeLimit(listTime))
	defer cancel()
	repo, err := newRepository(ctx, false)
	if err != nil {
		return nil, err
	}
	defer repo.remove()
	return repo.request(ctx, "ls-remote", "--", address)
}

// fetch watches the size of the repository, since git has no limit for what it receives.
func (r repository) fetch(ctx context.Context, args ...string) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		for ; ctx.Err() == nil; time.Sleep(200 * time.Millisecond) {
			if r.size() > maxBytes {
				cancel(errTooLarge)
			}
		}
	}()
	_, err := r.request(ctx, append([]string{"fetch", "--quiet", "--no-tags", "--no-recurse-submodules"}, args...)...)
	return err
}

func (r repository) size() (size int64) {
	_ = filepath.Walk(r.dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil { // git renames files meanwhile
			size += info.Size()
		}
		return nil
	})
	return size
}

// transient matches git's words for a failure that may not happen again.
var transient = regexp.MustCompile(`(error:|HTTP) (429|50[0234])|RPC failed; curl|early EOF|reset by peer`)

var passwordInURL = regexp.MustCompile(`^https?://[^/@:]*:[^/]*@`)

// request is output for a command that uses the network.
func (r repository) request(ctx context.Context, args ...string) ([]byte, error) {
	// git would store a login from the address, or erase the user's own if it is refused.
	if slices.ContainsFunc(args, passwordInURL.MatchString) {
		args = append([]string{"-c", "credential.helper="}, args...)
	}
	return backoff.Retry(ctx, func() ([]byte, error) {
		out, err := r.output(ctx, args...)
		if err != nil && !transient.MatchString(err.Error()) {
			return nil, backoff.Permanent(err)
		}
		return out, err
	}, backoff.WithMaxTries(8))
}

func (r repository) output(ctx context.Context, args ...string) (out []byte, err error) {
	err = r.run(ctx, "", func(stdout io.Reader) (err error) {
		out, err = io.ReadAll(io.LimitReader(stdout, maxOutputBytes+1))
		if len(out) > maxOutputBytes {
			return fmt.Errorf("its list of references or files is past the limit of %d MiB", maxOutputBytes>>20)
		}
		return err
	}, args...)
	return out, err
}

// run runs git, and gives its output to read.
func (r repository) run(ctx context.Context, stdin string, read func(io.Reader) error, args ...string) error {
	settings := []string{
		"--git-dir=" + r.dir, "-c", "core.hooksPath=" + os.DevNull,
		"-c", "gc.auto=0", "-c", "maintenance.auto=false", "-c", "fetch.unpackLimit=1",
	}
	cmd := exec.CommandContext(ctx, "git", append(settings, args...)...)
	var stderr lastBytes
	cmd.Stdin = strings.NewReader(stdin)
	cmd.Stderr = &stderr
	cmd.Env = environment()
	cmd.WaitDelay = time.Second // a shared ssh connection or a credential cache may keep the pipes open
	detach(cmd)
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if errors.Is(err, exec.ErrNotFound) {
		return errors.New("git is not installed, or not in PATH")
	}
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	readErr := read(stdout)
	if readErr != nil {
		_ = cmd.Cancel() // it may have ended
	}
	if err = cmd.Wait(); err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		return cmp.Or(context.Cause(ctx), readErr, error(gitError(cmp.Or(stderr.message(), err.Error()))))
	}
	return readErr
}

// repositoryVariables are set while git runs a hook, such as a check before a commit. They are about that repository.
var repositoryVariables = []string{
	"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES",
	"GIT_COMMON_DIR", "GIT_GRAFT_FILE", "GIT_SHALLOW_FILE", "GIT_NAMESPACE", "GIT_PREFIX", "GIT_QUARANTINE_PATH",
	"GIT_CONFIG",
}

func environment() []string {
	own := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		opensDialog := name == "SSH_ASKPASS" && os.Getenv("SSH_ASKPASS_REQUIRE") != "force"
		return opensDialog || slices.Contains(repositoryVariables, name)
	})
	defaults := []string{"GIT_HTTP_LOW_SPEED_LIMIT=1", "GIT_HTTP_LOW_SPEED_TIME=60", "SSH_ASKPASS_REQUIRE=never"}
	return slices.Concat(defaults, own, []string{"GIT_TERMINAL_PROMPT=0", "GCM_INTERACTIVE=never"})
}

// gitError is what git printed when it failed.
type gitError string

func (e gitError) Error() string {
	text := "git fails: " + string(e)
	if strings.Contains(text, "terminal prompts disabled") {
		return text + "; check the address, and store a login with a Git credential helper"
	}
	return text
}

// lastBytes keeps the end of what a server may send without end.
type lastBytes struct{ data []byte }

func (b *lastBytes) Write(p []byte) (int, error) {
	b.data = append(b.data, p...)
	b.data = bytes.Clone(b.data[max(0, len(b.data)-16<<10):])
	return len(p), nil
}

// message returns the lines up to git's first fatal one, as one line of plain text.
func (b *lastBytes) message() string {
	var lines []string
	for line := range strings.Lines(redact.Text(string(b.data))) {
		line, fatal := strings.CutPrefix(line, "fatal: ")
		if words := strings.FieldsFunc(line, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }); len(words) > 0 {
			lines = append(lines, strings.TrimSuffix(strings.Join(words, " "), "."))
		}
		if fatal {
			break
		}
	}
	text := strings.Join(lines, "; ")
	return strings.ToValidUTF8(text[max(0, len(text)-maxMessageBytes):], "")
}
