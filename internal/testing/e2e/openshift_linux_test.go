//go:build e2e

package e2e

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
)

// arbitraryUID is one from a range that OpenShift gives a project.
const arbitraryUID = 1000650000

// The root holds the binary, the CAs and two mounts. A job with no Git source needs no passwd, home, /tmp or C library.
func TestRunsAsOpenShiftRunsIt(t *testing.T) {
	t.Parallel()
	w := NewWorld(t)
	source, target := w.StartRegistry(Distribution2), w.StartRegistry(Distribution2)
	images, catalog := w.Operator(source), w.publishCatalog(source)

	build := exec.Command("go", "build", "-trimpath", "-o", w.Path("root/usr/bin/pinmirror"), Root+"/cmd/pinmirror")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	_, err := output(build)
	w.Must(err)
	ca, err := os.ReadFile(w.CA.File)
	w.Must(err)
	w.WriteFile("root/etc/ssl/certs/ca-certificates.crt", string(ca))
	w.WriteFile("root/secret/.dockerconfigjson", w.ReadFile("home/.docker/config.json"))
	w.Must(os.Rename(w.Path("operator"), w.Path("root/manifests")))
	w.Must(os.Mkdir(w.Path("root/work"), 0o775))
	w.setModes("root", 0o555)
	t.Cleanup(func() { w.setModes("root", 0o755) })
	w.setModes("root/work", 0o775)

	inPod := func(env []string, args ...string) (string, error) {
		cmd := exec.CommandContext(t.Context(), "/usr/bin/pinmirror", args...)
		cmd.Dir, cmd.Env = "/work", append([]string{"TMPDIR=/work", "REGISTRY_AUTH_FILE=/secret/.dockerconfigjson"}, env...)
		cmd.SysProcAttr = &syscall.SysProcAttr{
			Chroot: w.Path("root"), Cloneflags: syscall.CLONE_NEWUSER,
			UidMappings: []syscall.SysProcIDMap{{ContainerID: arbitraryUID, HostID: os.Getuid(), Size: 1}},
			GidMappings: []syscall.SysProcIDMap{{ContainerID: 0, HostID: os.Getgid(), Size: 1}},
		}
		return output(cmd)
	}
	for _, env := range [][]string{nil, {"HOME=/"}} {
		for _, args := range [][]string{
			{"version"},
			{"list", "/manifests"},
			{"mirror", "/manifests", "--to", target.To},
			{"verify", "pinmirror-out/pinmirror.lock", "--to", target.To, "--deep"},
			{"save", "/manifests", "--to", "images.tar"},
			{"verify", "images.tar"},
			{"load", "images.tar", "--to", target.Host + "/loaded", "--out", "loaded"},
			{"mirror", "--catalog", catalog.String(), "--package", "widget", "--pin", "--to", target.To, "--out", "operators"},
		} {
			_, err := inPod(env, args...)
			w.Must(err)
		}
	}
	for _, image := range images {
		target.Whole(target.Copy(image))
		w.wantText(w.ReadFile("root/work/pinmirror-out/idms.yaml"), image.Repo.String())
	}
	if _, err := inPod(nil, "pin", "/manifests"); err == nil {
		t.Error("the root can be written to")
	} else {
		w.wantText(err.Error(), "permission denied")
	}
}

func (w *World) setModes(dir string, mode fs.FileMode) {
	w.Must(filepath.WalkDir(w.Path(dir), func(path string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		return os.Chmod(path, mode)
	}))
}
