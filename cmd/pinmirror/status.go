package main

import (
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"github.com/pinmirror/pinmirror/internal/workflow"
)

var stepNames = map[workflow.Step]string{
	workflow.ReadInputsStep:    "Reading the inputs",
	workflow.ReadOperatorsStep: "Reading the operators",
	workflow.LookUpStep:        "Looking up tags, and proving the edits",
	workflow.ReadCatalogsStep:  "Reading catalogs, bundles and releases",
	workflow.BuildStep:         "Building the catalogs",
}

// showStep shows that a long step is going on, until stop is called: in one line on a terminal, and now and then in a log.
func showStep(cmd *cobra.Command, step workflow.Step, received *atomic.Int64) (stop func()) {
	started, before := time.Now(), received.Load()
	describe := func() string {
		text := fmt.Sprintf("%s: %s", stepNames[step], time.Since(started).Round(time.Second))
		if bytes := received.Load() - before; bytes > 0 {
			text += ", " + formatBytes(bytes) + " received"
		}
		return text
	}
	terminal, isFile := cmd.ErrOrStderr().(*os.File)
	if !isFile || !isTerminal(terminal) {
		return every(logInterval, func() { say(cmd, "%s", describe()) })
	}
	line := &statusLine{terminal: terminal}
	cmd.SetErr(line)
	stopUpdates := every(time.Second, func() { line.show(describe()) })
	return func() {
		stopUpdates()
		line.show("")
		cmd.SetErr(terminal)
	}
}

// statusLine is a terminal whose last line is replaced by whatever is written next.
type statusLine struct {
	mu       sync.Mutex
	terminal io.Writer
	shown    bool
}

func (l *statusLine) show(text string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.clear()
	_, _ = io.WriteString(l.terminal, text) // it is only a sign of life
	l.shown = text != ""
}

func (l *statusLine) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.clear()
	return l.terminal.Write(p)
}

func (l *statusLine) clear() {
	if l.shown {
		_, _ = io.WriteString(l.terminal, "\r\x1b[K")
		l.shown = false
	}
}
