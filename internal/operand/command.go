package operand

import (
	"cmp"
	"crypto/sha256"
	"debug/elf"
	"fmt"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	v1 "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/pinmirror/pinmirror/internal/catalog/layers"
	"github.com/pinmirror/pinmirror/internal/operand/gobinary"
	"github.com/pinmirror/pinmirror/internal/scan"
)

const (
	// minProgramSize is below that of any Go program, and above that of most tools in a base image.
	minProgramSize = 512 << 10
	maxScriptSize  = 64 << 10
	// maxPrograms and maxScripts bound what one container is taken to start.
	maxPrograms = 8
	maxScripts  = 16
	maxWords    = 2000
	maxPath     = 4096

	defaultPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
)

// tools are Go programs that a script may call. The images that they name are not the operator's.
var tools = strings.Fields("kubectl oc helm kustomize yq crane skopeo podman docker")

// mayBeStarted reports whether a file may be a Go program, or a script that starts one.
func mayBeStarted(name string, size int64, magic string) bool {
	if magic == elf.ELFMAG {
		return size >= minProgramSize && !strings.Contains(path.Base(name)+".", ".so.")
	}
	return size <= maxScriptSize && !strings.Contains(name, "/python") && !strings.Contains(name, "/perl") &&
		(strings.HasPrefix(magic, "#!") || path.Ext(name) == ".sh")
}

// commandWords returns the words of a command line that may name a program.
func commandWords(line ...string) []string {
	isSeparator := func(r rune) bool { return strings.ContainsRune(" \t\r\n;&|()`", r) }
	words := strings.FieldsFunc(strings.Join(line, " "), isSeparator)
	for i, word := range words {
		words[i] = strings.NewReplacer(`"`, "", `'`, "").Replace(word)
	}
	return slices.DeleteFunc(words, func(word string) bool {
		return word == "" || word[0] == '-' || word[0] != '$' && strings.ContainsAny(word, "=:@")
	})
}

// commandHash tells apart the containers that start one image in different ways. A command may hold a secret.
func commandHash(launch *scan.Launch) string {
	command, args := commandWords(launch.Command...), commandWords(launch.Args...)
	if len(command)+len(args)+len(launch.Versions) == 0 {
		return ""
	}
	return fmt.Sprintf("%.6x", sha256.Sum256(fmt.Append(nil, command, args, launch.Versions)))
}

// startedPrograms returns the paths of the executables that a container starts, through any shell scripts.
func startedPrograms(files *layers.FileSystem, config v1.ImageConfig, launch *scan.Launch) []string {
	line := slices.Concat(launch.Command, launch.Args)
	switch {
	case len(launch.Command) > 0:
	case len(launch.Args) > 0:
		line = slices.Concat(config.Entrypoint, launch.Args)
	default:
		line = slices.Concat(config.Entrypoint, config.Cmd)
	}
	s := &shell{
		files: files, dir: config.WorkingDir, env: environment(config, launch),
		byBase: map[string]string{}, seen: map[string]bool{},
	}
	for _, name := range slices.Sorted(maps.Keys(files.Files)) {
		s.byBase[path.Base(name)] = name
	}
	s.run(strings.Join(line, " "))
	return s.programs
}

// environment returns the image's variables, and those of the container that give a version.
func environment(config v1.ImageConfig, launch *scan.Launch) map[string]string {
	env := map[string]string{"PATH": defaultPath}
	for _, variable := range config.Env {
		name, value, _ := strings.Cut(variable, "=")
		env[name] = value
	}
	for _, variable := range launch.Versions {
		env[variable.Name] = variable.Value
	}
	return env
}

// shell follows a command line far enough to see which programs it names.
type shell struct {
	files  *layers.FileSystem
	dir    string
	env    map[string]string
	byBase map[string]string

	seen           map[string]bool
	programs       []string
	scripts, words int
}

// run takes any word as a program, since wrappers such as tini, env and sh -c have it among their arguments.
// After the first program only paths count, so that a subcommand is not taken for another one.
func (s *shell) run(line string) {
	before := len(s.programs)
	for _, word := range commandWords(line) {
		s.words++
		if s.words > maxWords {
			return
		}
		word = s.expand(word)
		if len(s.programs) == before || strings.Contains(word, "/") {
			s.start(s.lookUp(word))
		}
	}
}

func (s *shell) expand(word string) string {
	if strings.Count(word, "$") > maxScripts || len(word) > maxPath {
		return ""
	}
	expanded := os.Expand(word, func(expression string) string {
		name, fallback, _ := strings.Cut(expression, ":")
		value := cmp.Or(s.env[name], strings.TrimLeft(fallback, "-="))
		return value[:min(len(value), maxPath)]
	})
	return expanded[:min(len(expanded), maxPath)]
}

// lookUp falls back on the file's name alone, since a script or a pod may change the folder or the PATH.
func (s *shell) lookUp(word string) string {
	dirs := []string{s.dir}
	if path.IsAbs(word) {
		dirs = []string{"/"}
	} else if !strings.Contains(word, "/") {
		dirs = append(strings.SplitN(s.expand("$PATH"), ":", maxScripts), s.dir)
	}
	for _, dir := range dirs {
		if name := s.files.Resolve(path.Join(dir, word)); name != "" {
			return name
		}
	}
	return s.byBase[path.Base(word)]
}

func (s *shell) start(name string) {
	if name == "" || s.seen[name] || slices.Contains(tools, path.Base(name)) {
		return
	}
	s.seen[name] = true
	file := s.files.Files[name]
	info, err := os.Stat(file)
	switch {
	case err != nil || mayBeManifest(name, info.Size()):
	case info.Size() <= maxScriptSize && s.scripts < maxScripts:
		s.scripts++
		script, _ := os.ReadFile(file) // it was just written
		s.runScript(string(script))
	case info.Size() >= minProgramSize && len(s.programs) < maxPrograms && isGo(file):
		s.programs = append(s.programs, name)
	}
}

func isGo(name string) bool {
	file, err := os.Open(name)
	if err != nil {
		return false
	}
	defer file.Close()
	return gobinary.IsSupported(file)
}

var assignment = regexp.MustCompile(`^(?:export +|readonly +|local +)?(\w+)=["']?([^"'\s]*)["']?$`)

func (s *shell) runScript(script string) {
	for line := range strings.Lines(script) {
		line = strings.TrimSpace(line)
		if match := assignment.FindStringSubmatch(line); match != nil {
			s.env[match[1]] = s.expand(match[2])
		} else if !strings.HasPrefix(line, "#") {
			s.run(line)
		}
	}
}
