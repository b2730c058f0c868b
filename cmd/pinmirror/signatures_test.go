package main

import (
	"crypto/elliptic"
	"os"
	"path/filepath"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/sigstore/sigstore/pkg/cryptoutils"

	"github.com/pinmirror/pinmirror/internal/signing"
	"github.com/pinmirror/pinmirror/internal/testing/signingtest"
	"github.com/pinmirror/pinmirror/resolve/ref"
	"github.com/pinmirror/pinmirror/resolve/registry"
)

func init() {
	scriptCommands["cosignkey"] = writeCosignKey
	scriptCommands["gpgsign"] = signWithGPG
}

// writeCosignKey writes NAME.key and NAME.pub.
func writeCosignKey(ts *testscript.TestScript, _ bool, args []string) {
	needArgs(ts, args, 2, "cosignkey NAME PASSWORD")
	private, public, err := cryptoutils.GeneratePEMEncodedECDSAKeyPair(elliptic.P256(), cryptoutils.StaticPasswordFunc([]byte(args[1])))
	ts.Check(err)
	ts.Check(os.WriteFile(ts.MkAbs(args[0]+".key"), private, 0o600))
	ts.Check(os.WriteFile(ts.MkAbs(args[0]+".pub"), public, 0o600))
}

// signWithGPG writes a new public key to a file, and its signatures of each platform of some images to the folder lookaside.
// The images are tags that the source has.
func signWithGPG(ts *testscript.TestScript, _ bool, args []string) {
	needArgs(ts, args, 2, "gpgsign KEYFILE REF...")
	key := signingtest.NewGPG(scriptFailer{ts})
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), key.PublicKey, 0o600))
	for _, name := range args[1:] {
		image := ref.MustParse(name)
		source := scriptRegistry(ts, image.Repo.Host)
		m, err := registry.ParseManifest(source.Manifest(image.Repo.Path, image.Tag), "", "")
		ts.Check(err)
		if len(m.Children) == 0 {
			m.Children = append(m.Children, m.Descriptor)
		}
		for _, platform := range m.Children {
			dir := ts.MkAbs(filepath.Join("lookaside", signing.LookasidePath(image.WithDigest(platform.Digest))))
			ts.Check(os.MkdirAll(dir, 0o755))
			earlier, err := os.ReadDir(dir)
			ts.Check(err)
			signature := key.Sign(scriptFailer{ts}, name, platform.Digest)
			ts.Check(os.WriteFile(filepath.Join(dir, signing.LookasideFile(len(earlier))), signature, 0o600))
			ts.Setenv("SIGNED", platform.Digest.Encoded())
		}
	}
}

type scriptFailer struct{ ts *testscript.TestScript }

func (f scriptFailer) Fatal(args ...any) { f.ts.Fatalf("%v", args) }
