package main

import (
	"cmp"
	"os"
	"strings"
	"testing"

	"github.com/opencontainers/go-digest"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/pinmirror/pinmirror/internal/concurrent/memo"
	"github.com/pinmirror/pinmirror/internal/testing/registrytest"
	"github.com/pinmirror/pinmirror/internal/testing/releasetest"
	"github.com/pinmirror/pinmirror/resolve"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

func init() {
	scriptCommands["release"] = putRelease
	scriptCommands["channel"] = putChannel
	scriptCommands["graphdata"] = func(ts *testscript.TestScript, _ bool, args []string) {
		updateService(ts).SetGraphData(args...)
	}
	scriptCommands["resign"] = resignRelease
}

// scriptTB lets a helper that wants a test end a script.
type scriptTB struct {
	testing.TB
	ts *testscript.TestScript
}

func (scriptTB) Helper()             {}
func (t scriptTB) Fatal(args ...any) { t.ts.Fatalf("%v", args) }

var updateServices memo.Table[*testscript.TestScript, *releasetest.Service]

// updateService starts that of a script on first use, and sets oc-mirror's variables to it.
func updateService(ts *testscript.TestScript) *releasetest.Service {
	return updateServices.Ensure(ts, func() *releasetest.Service {
		service := releasetest.StartService(scriptTB{ts: ts})
		ts.Defer(service.Close)
		ts.Check(os.WriteFile(ts.MkAbs("release-key.asc"), service.Key.PublicKey, 0o600))
		ofGuides := ts.Value(environmentKey{}).(*[]string)
		for name, value := range map[string]string{
			updateURLVariable:    service.UpdateURL(),
			signatureURLVariable: service.SignatureURL(),
			releaseKeyVariable:   ts.MkAbs("release-key.asc"),
		} {
			ts.Setenv(name, value)
			*ofGuides = append(*ofGuides, name+"="+value)
		}
		return service
	})
}

// putRelease pushes a release to registry.example.com, under the name of $RELEASE_HOST, and sets $VAR to its digest.
// Each seed gives a component.
// A seed that ends in + has cosign's signatures, and so has the release if its version does.
// The seed "disk" gives the image for KubeVirt.
func putRelease(ts *testscript.TestScript, unsigned bool, args []string) {
	needArgs(ts, args, 4, "[!] release VERSION[+] ARCHITECTURE VAR SEED[+]...")
	registry := scriptRegistry(ts, "registry.example.com")
	put := func(path, tag string, image *registrytest.Image, cosigned bool) ref.Ref {
		registry.Put(path, tag, image)
		for _, each := range append([]*registrytest.Image{image}, image.Children...) {
			if cosigned {
				signature := registrytest.NewArtifact("application/example", nil, each.Digest.String())
				registry.Put(path, registrytest.CosignTag(each.Digest, ".sig"), signature)
			}
		}
		return ref.Repo{Host: cmp.Or(ts.Getenv("RELEASE_HOST"), "registry.example.com"), Path: path}.At(image.Digest)
	}
	components := map[string]ref.Ref{}
	for _, word := range args[3:] {
		seed, cosigned := strings.CutSuffix(word, "+")
		components[seed] = put(releasetest.ComponentPath, seed, scriptImage(seed), cosigned)
	}
	disk := components["disk"]
	delete(components, "disk")
	version, cosigned := strings.CutSuffix(args[0], "+")
	release := resolve.Release{Version: version, Architecture: args[1]}
	payload := releasetest.Payload(version, args[1], components, disk)
	image := put(releasetest.ReleasePath, release.Name(), payload, cosigned)
	ts.Setenv(args[2], image.Digest.String())
	if service := updateService(ts); !unsigned {
		service.Add(version, args[1], image)
	}
}

func putChannel(ts *testscript.TestScript, _ bool, args []string) {
	needArgs(ts, args, 3, "channel NAME ARCHITECTURE FROM>TO[?RISK]...")
	updateService(ts).SetChannel(args[0], args[1], args[2:]...)
}

// resignRelease gives one release the signature of another.
func resignRelease(ts *testscript.TestScript, _ bool, args []string) {
	needArgs(ts, args, 2, "resign DIGEST OTHER")
	service := updateService(ts)
	service.SetSignature(digest.Digest(args[0]), 1, service.Key.Sign(scriptTB{ts: ts}, "release", digest.Digest(args[1])))
}
