//go:build e2e

package e2e

import (
	"crypto/rand"
	"os"
	"path/filepath"

	"github.com/pinmirror/pinmirror/icsp"
	"github.com/pinmirror/pinmirror/internal/outdir"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

// Node pulls as a cluster's node does: through a registries.conf, with containers/image.
type Node struct {
	w    *World
	conf string
}

// Node returns a node of a cluster that has the objects in the given files and folders of the world.
func (w *World) Node(objects ...string) *Node {
	w.T.Helper()
	paths := make([]string, len(objects))
	for i, name := range objects {
		paths[i] = w.Path(name)
	}
	read, err := outdir.ReadPolicy(paths, nil)
	w.Must(err)
	table := icsp.Merge(read...)
	w.Must(table.Validate())
	conf, err := table.RegistriesConf()
	w.Must(err)
	return &Node{w: w, conf: w.WriteFile("node-"+rand.Text()+".conf", string(conf))}
}

// NodeWithConf returns a node that has a registries.conf of the world.
func (w *World) NodeWithConf(name string) *Node { return &Node{w: w, conf: w.Path(name)} }

// asPulled drops the tag of name:tag@digest, as CRI-O does.
func asPulled(image ref.Ref) string {
	if image.Pinned() {
		image = image.ByDigest()
	}
	return image.String()
}

// Skopeo pulls every platform of an image.
func (n *Node) Skopeo(image ref.Ref) error {
	_, err := n.w.Try("skopeo", "--insecure-policy", "--registries-conf", n.conf, "copy", "--quiet", "--all", "--preserve-digests",
		"docker://"+asPulled(image), "dir:"+n.w.T.TempDir())
	return err
}

// Enforce pulls every platform of an image as a node with a policy.json and a registries.d does.
func (n *Node) Enforce(policy, registriesD string, image ref.Ref) error {
	_, err := n.w.Try("skopeo-sigstore", "--policy", policy, "--registries.d", registriesD, "--registries-conf", n.conf,
		"copy", "--quiet", "--all", "docker://"+asPulled(image), "dir:"+n.w.T.TempDir())
	return err
}

// Podman pulls an image into an empty store.
func (n *Node) Podman(image ref.Ref) error {
	store := n.w.shortTempDir()
	cmd := n.w.Command("podman", "--root", filepath.Join(store, "root"), "--runroot", filepath.Join(store, "run"),
		"--tmpdir", filepath.Join(store, "tmp"), "--storage-driver", "vfs", "--events-backend", "none", "--cgroup-manager", "cgroupfs",
		"pull", "--quiet", asPulled(image))
	cmd.Env = append(cmd.Env, "CONTAINERS_REGISTRIES_CONF="+n.conf)
	_, err := output(cmd)
	return err
}

// shortTempDir is for programs that put sockets in a folder, and so limit the length of its path.
func (w *World) shortTempDir() string {
	dir, err := os.MkdirTemp("", "e2e")
	w.Must(err)
	w.T.Cleanup(func() { w.Must(os.RemoveAll(dir)) })
	return dir
}

// Containerd is a containerd of the test's own.
type Containerd struct {
	w      *World
	socket string
}

// StartContainerd starts a containerd that stores images and runs nothing.
func (w *World) StartContainerd() *Containerd {
	w.T.Helper()
	dir := w.shortTempDir()
	c := &Containerd{w: w, socket: filepath.Join(dir, "sock")}
	config := w.WriteFile("containerd.toml", `version = 2
disabled_plugins = ["io.containerd.grpc.v1.cri", "io.containerd.internal.v1.opt"]
`)
	w.Start(func() error {
		_, err := w.Try("ctr", "--address", c.socket, "version")
		return err
	}, "containerd", "--config", config, "--address", c.socket, "--root", filepath.Join(dir, "root"), "--state", filepath.Join(dir, "state"))
	return c
}

// Fetch pulls every platform of an image through a tree of hosts.toml files in the world.
func (c *Containerd) Fetch(hostsDir string, image ref.Ref) error {
	_, err := c.w.Try("ctr", "--address", c.socket, "content", "fetch", "--all-platforms",
		"--hosts-dir", c.w.Path(hostsDir), "--user", User+":"+Password, image.String())
	return err
}
