package main

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spf13/cobra"

	"github.com/pinmirror/pinmirror/internal/workflow"
)

func TestALongStepShowsInALog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		var received atomic.Int64
		cmd := new(cobra.Command)
		cmd.SetErr(&log)
		received.Add(7) // by an earlier step
		stop := showStep(cmd, workflow.ReadCatalogsStep, &received)
		received.Add(2_000_000)
		time.Sleep(logInterval * 3 / 2)
		stop()
		if want := "Reading catalogs, bundles and releases: 10s, 2.0 MB received\n"; log.String() != want {
			t.Errorf("got %q, want %q", &log, want)
		}
	})
}

func TestAMessageTakesThePlaceOfTheStatus(t *testing.T) {
	var terminal strings.Builder
	line := &statusLine{terminal: &terminal}
	line.show("1s")
	fmt.Fprintln(line, "a")
	fmt.Fprintln(line, "b")
	line.show("2s")
	line.show("")
	if want := "1s\r\x1b[Ka\nb\n2s\r\x1b[K"; terminal.String() != want {
		t.Errorf("got %q, want %q", &terminal, want)
	}
}
