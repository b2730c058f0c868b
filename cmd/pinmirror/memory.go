package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync/atomic"
)

// Where the garbage collector starts to work harder, unless what is live needs more.
// The program's own code takes some 50 MiB beside these.
const (
	softLimit        = 176 << 20
	parsingSoftLimit = 400 << 20
)

// parsers counts the steps that are under way with [collectLess].
var parsers atomic.Int32

func userTunesCollector() bool { return os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" }

// limitMemory sets the limit anew after each collection. Under a fixed one, a larger input would do little but collect.
func limitMemory() {
	if userTunesCollector() {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}}
	metrics.Read(live)
	limit := int64(softLimit)
	if parsers.Load() > 0 {
		limit = parsingSoftLimit
	}
	needed := int64(live[0].Value.Uint64()*3/2 + live[1].Value.Uint64())
	debug.SetMemoryLimit(max(limit, needed))
	runtime.AddCleanup(new(*byte), func(struct{}) { limitMemory() }, struct{}{})
}

// collectLess tunes the garbage collector for parsing, which makes much garbage and keeps little:
// it runs seldom while the heap is small, and often once a large catalog fills it.
func collectLess() (restore func()) {
	if userTunesCollector() {
		return func() {}
	}
	parsers.Add(1)
	percent := debug.SetGCPercent(400)
	return func() {
		debug.SetGCPercent(percent)
		parsers.Add(-1)
	}
}
