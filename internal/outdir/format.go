package outdir

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/pinmirror/pinmirror/icsp"
)

// Format is a form in which mirror rules are written.
type Format string

// The formats.
const (
	IDMS           Format = "idms"
	ICSP           Format = "icsp"
	RegistriesConf Format = "registries.conf"
	Containerd     Format = "containerd"
	K3s            Format = "k3s"
	InstallConfig  Format = "install-config"
	HyperShift     Format = "hypershift"
)

// Formats lists every format.
var Formats = []Format{IDMS, ICSP, RegistriesConf, Containerd, K3s, InstallConfig, HyperShift}

// Files that do not depend on the format.
const (
	LockFile    = "pinmirror.lock"
	MappingFile = "mapping.txt"
	prunedFile  = "pruned.txt"
	mutexFile   = ".mutex"
)

// SignaturesFile tells a node where the mirror's signatures are. It goes with [RegistriesConf] and [LookasideDir].
const SignaturesFile = "registries.d/pinmirror.yaml"

// objectFiles names the file for each kind of object.
var objectFiles = map[icsp.Kind]string{icsp.IDMS: "idms.yaml", icsp.ITMS: "itms.yaml", icsp.ICSP: "icsp.yaml"}

// Path returns where f is written. What is no Kubernetes object goes in
// a subfolder, where oc apply -f on the folder does not look.
func (f Format) Path() string {
	return map[Format]string{
		IDMS:           objectFiles[icsp.IDMS],
		ICSP:           objectFiles[icsp.ICSP],
		RegistriesConf: "registries.conf.d/pinmirror.conf",
		Containerd:     "certs.d",
		K3s:            "k3s/registries.yaml",
		InstallConfig:  "install-config/image-digest-sources.yaml",
		HyperShift:     "hypershift/image-content-sources.yaml",
	}[f]
}

// owns reports whether a file of the folder belongs to f.
func (f Format) owns(file string) bool {
	if file == SignaturesFile {
		return f == RegistriesConf
	}
	return file == f.Path() || strings.HasPrefix(file, f.Path()+"/")
}

// HasObjects reports whether f is a list of Kubernetes objects.
func (f Format) HasObjects() bool { return f == IDMS || f == ICSP }

// ForOpenShift reports whether any of formats is one that only OpenShift reads.
func ForOpenShift(formats []Format) bool {
	return slices.ContainsFunc(formats, func(f Format) bool { return f.HasObjects() || f == InstallConfig || f == HyperShift })
}

// ServesTags reports whether f can redirect a pull by tag.
func (f Format) ServesTags() bool {
	return !slices.Contains([]Format{ICSP, InstallConfig, HyperShift}, f)
}

// ParseFormats reads the names of formats, and returns them in the order of [Formats], each once.
func ParseFormats(names []string) ([]Format, error) {
	for _, name := range names {
		if !slices.Contains(Formats, Format(name)) {
			return nil, fmt.Errorf("%q is not a format: choose from %s", name, JoinFormats(Formats, ", "))
		}
	}
	return formatsWhere(func(f Format) bool { return slices.Contains(names, string(f)) }), nil
}

// JoinFormats returns the names of formats with a separator between them.
func JoinFormats(formats []Format, separator string) string {
	names := make([]string, len(formats))
	for i, format := range formats {
		names[i] = string(format)
	}
	return strings.Join(names, separator)
}

func formatsWhere(holds func(Format) bool) []Format {
	return slices.DeleteFunc(slices.Clone(Formats), func(f Format) bool { return !holds(f) })
}

// render adds the files of a format that is made from a table and not from objects.
func (f Format) render(table *icsp.Table, files map[string][]byte) (err error) {
	switch f {
	case IDMS, ICSP:
	case RegistriesConf:
		if files[f.Path()], err = table.RegistriesConf(); err != nil {
			return err
		}
		files[SignaturesFile], err = table.RegistriesD()
	case K3s:
		files[f.Path()], err = table.K3sRegistries()
	case InstallConfig:
		files[f.Path()], err = table.InstallConfig()
	case HyperShift:
		files[f.Path()], err = table.HyperShift()
	case Containerd:
		var hosts map[string][]byte
		hosts, err = table.ContainerdHosts()
		for host, data := range hosts {
			files[path.Join(f.Path(), hostFolder(host), hostsFile)] = data
		}
	}
	return err
}

const hostsFile = "hosts.toml"

// hostFolder spells host:port as host_port_, which containerd also reads and which every file system can hold.
func hostFolder(host string) string {
	if name, port, hasPort := strings.Cut(host, ":"); hasPort {
		return name + "_" + port + "_"
	}
	return host
}
