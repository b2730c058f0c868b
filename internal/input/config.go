package input

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"sigs.k8s.io/yaml"

	"github.com/pinmirror/pinmirror/internal/catalog"
	"github.com/pinmirror/pinmirror/internal/document"
	"github.com/pinmirror/pinmirror/internal/files/fspath"
	"github.com/pinmirror/pinmirror/internal/scan"
	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// ConfigName is the file in which a repository keeps its [Config].
const ConfigName = "pinmirror.yaml"

// configVersion is the newest version of that file that this release reads.
const configVersion = 1

// Config is what flags and a repository can both say about inputs.
type Config struct {
	// Images are needed though no file names them.
	Images []string `json:"images,omitempty"`
	scan.Exceptions
	// KeepTag writes pins as name:tag@digest.
	KeepTag bool `json:"keepTag,omitempty"`
	// Exclude holds globs for paths to leave out.
	Exclude []string    `json:"exclude,omitempty"`
	Rules   []scan.Rule `json:"rules,omitempty"`
	Charts  []Chart     `json:"charts,omitempty"`
	// Catalogs holds the images of operator catalogs, by the names that Subscriptions use. It can name no path.
	Catalogs map[string]ref.Ref `json:"catalogs,omitempty"`
	// DefaultTag is that of OpenShift's default catalogs. A file gives it as the version of OpenShift.
	DefaultTag string `json:"-"`
	// DefaultRegistry is where short names are looked up, so only a flag may set it.
	DefaultRegistry string `json:"-"`
}

// Chart says how one chart is rendered. [Config.ReadFor] resolves its paths.
type Chart struct {
	Path        string   `json:"path"`
	Values      []string `json:"values,omitempty"`
	Set         []string `json:"set,omitempty"`
	Namespace   string   `json:"namespace,omitempty"`
	KubeVersion string   `json:"kubeVersion,omitempty"`
}

// ReadFor adds what the nearest pinmirror.yaml of each input says.
// It looks beside the input and then upwards, as far as the root of the repository.
func (c *Config) ReadFor(paths []string) error {
	if len(paths) == 0 {
		paths = []string{"."}
	}
	read := map[string]bool{}
	for _, input := range paths {
		for _, dir := range foldersAbove(input) {
			name := filepath.Join(dir, ConfigName)
			data, err := document.ReadFile(name)
			if errors.Is(err, fs.ErrNotExist) {
				continue
			}
			if err == nil && !read[name] {
				read[name] = true
				err = c.add(dir, data)
			}
			if err != nil {
				return scan.ProblemOf(fspath.Display(name), err, "")
			}
			break
		}
	}
	return nil
}

// parseConfig reads and checks the content of a pinmirror.yaml.
func parseConfig(name string, data []byte) (*Config, error) {
	_, roots, err := document.Parse(name, data) // unlike the decoder below, this names the line of a fault
	if err != nil || len(roots) == 0 {
		return &Config{}, err
	}
	if version, _ := strconv.Atoi(roots[0].Get("version").Text()); version > configVersion {
		return nil, fmt.Errorf("version %d is newer than this release reads (%d): upgrade pinmirror", version, configVersion)
	}
	var file struct {
		Version int `json:"version"`
		// OpenShiftVersion may look like a number.
		OpenShiftVersion any `json:"openshiftVersion"`
		Config
	}
	if err := yaml.UnmarshalStrict(data, &file); err != nil {
		for errors.Unwrap(err) != nil { // the outer errors mention JSON, which the user did not write
			err = errors.Unwrap(err)
		}
		const fields = "version, images, skip, allowTags, keepTag, exclude, rules, charts, catalogs and openshiftVersion"
		return nil, fmt.Errorf("%s; it may hold %s", strings.TrimPrefix(err.Error(), "json: "), fields)
	}
	if file.OpenShiftVersion != nil {
		// The decoder would take 4.20 for the number 4.2.
		if file.DefaultTag, err = catalog.DefaultTag(roots[0].GetFold("openshiftVersion").Text()); err != nil {
			return nil, err
		}
	}
	return &file.Config, errors.Join(file.Validate(), new(scan.Scanner).AddRules(file.Rules))
}

// add takes in the pinmirror.yaml of a folder. Its paths are relative to that folder.
func (c *Config) add(dir string, data []byte) error {
	file, err := parseConfig(fspath.Display(filepath.Join(dir, ConfigName)), data)
	if err != nil {
		return err
	}
	for _, pattern := range file.Exclude {
		pattern = strings.TrimSuffix(pattern, "/")
		if !strings.Contains(pattern, "/") {
			pattern = "**/" + pattern
		}
		c.Exclude = append(c.Exclude, filepath.Join(escapeGlob(dir), pattern))
	}
	for _, chart := range file.Charts {
		for i, name := range chart.Values {
			path := filepath.Join(dir, name)
			if !fspath.Within(dir, fspath.Real(path)) || fspath.Confine(dir, path) != nil {
				return fmt.Errorf("the values file %s is outside this folder", name)
			}
			chart.Values[i] = fspath.Display(path)
		}
		chart.Path = filepath.Join(dir, chart.Path)
		c.Charts = append(c.Charts, chart)
	}
	c.Images = append(c.Images, file.Images...)
	c.Skip = append(c.Skip, file.Skip...)
	c.AllowTags = append(c.AllowTags, file.AllowTags...)
	c.Rules = append(c.Rules, file.Rules...)
	c.KeepTag = c.KeepTag || file.KeepTag
	return c.addCatalogs(file)
}

// addCatalogs refuses to let the files of several inputs disagree, since one run writes one catalog of each name.
func (c *Config) addCatalogs(file *Config) error {
	if c.DefaultTag != "" && file.DefaultTag != "" && c.DefaultTag != file.DefaultTag {
		return fmt.Errorf("its openshiftVersion is %s, and that of another input is %s", file.DefaultTag, c.DefaultTag)
	}
	c.DefaultTag = cmp.Or(c.DefaultTag, file.DefaultTag)
	for name, image := range file.Catalogs {
		if err := resolve.ValidateCatalogName(name); err != nil {
			return err
		}
		if image == (ref.Ref{}) {
			return fmt.Errorf("its catalog %s has no image", name)
		}
		if other, known := c.Catalogs[name]; known && other != image {
			return fmt.Errorf("its catalog %s is %s, and that of another input is %s", name, image, other)
		}
		if c.Catalogs == nil {
			c.Catalogs = map[string]ref.Ref{}
		}
		c.Catalogs[name] = image
	}
	return nil
}

// Validate checks the globs.
func (c *Config) Validate() error {
	for _, pattern := range c.Exclude {
		if !doublestar.ValidatePattern(filepath.ToSlash(pattern)) {
			return fmt.Errorf("%q is not a valid glob for paths to exclude", pattern)
		}
	}
	return nil
}

func escapeGlob(dir string) string {
	return strings.NewReplacer("[", "[[]", "{", "[{]", "}", "[}]", "*", "[*]", "?", "[?]").Replace(dir)
}

// excludes reports whether a glob matches a path, or a folder above it. root is where the walk started, or "".
func (c *Config) excludes(name, root string) bool {
	return slices.ContainsFunc(c.Exclude, func(pattern string) bool {
		pattern = filepath.ToSlash(filepath.Clean(pattern))
		relative, err := filepath.Rel(root, name)
		if root == "" || err != nil {
			relative = fspath.Display(name)
		}
		if !strings.Contains(pattern, "/") { // a name at any depth, but not that of a folder above the walk
			return matchGlob("**/"+pattern, relative)
		}
		return matchGlob(pattern, name) || matchGlob(pattern, relative) || matchGlob(pattern, fspath.Real(name))
	})
}

func matchGlob(pattern, path string) bool {
	path = filepath.ToSlash(path)
	return doublestar.MatchUnvalidated(pattern, path) || doublestar.MatchUnvalidated(pattern+"/**", path)
}

// foldersAbove returns the folder of an input and those above it, up to the root of its repository.
// Outside a repository it stops at the working folder, or at once if the input is not below that.
func foldersAbove(input string) []string {
	dir := fspath.Real(input)
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		dir = filepath.Dir(dir)
	}
	top := cmp.Or(fspath.Repository(dir), fspath.Real("."))
	dirs := []string{dir}
	for dir != top && fspath.Within(top, dir) {
		dir = filepath.Dir(dir)
		dirs = append(dirs, dir)
	}
	return dirs
}
