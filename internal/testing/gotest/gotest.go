// Package gotest compiles the small programs that tests read as operators.
package gotest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// Build returns the program in a folder, compiled for Linux. env holds settings such as GOARCH=arm64.
func Build(dir string, env []string, flags ...string) ([]byte, error) {
	out, err := os.MkdirTemp("", "gotest-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(out)
	program := filepath.Join(out, "program")
	build := exec.Command("go", append([]string{"build", "-buildvcs=false", "-o", program}, flags...)...)
	build.Dir = dir
	build.Env = append(append(os.Environ(), "GOOS=linux", "GOARCH=amd64", "CGO_ENABLED=0", "GOWORK=off"), env...)
	if output, err := build.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("%w: %s", err, output)
	}
	return os.ReadFile(program)
}
