package main

import (
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/time/rate"

	"github.com/pinmirror/pinmirror/internal/workflow"
	"github.com/pinmirror/pinmirror/resolve/ref"
	"github.com/pinmirror/pinmirror/resolve/registry"
)

// networkFlags are the flags of every command that talks to a registry.
type networkFlags struct {
	options        registry.Options
	registriesConf string
	bandwidth      byteSize
}

func (f *networkFlags) register(cmd *cobra.Command) {
	flags, o := cmd.Flags(), &f.options
	notices := &rate.Sometimes{Interval: 20 * time.Second}
	o.Waiting = func(cause error) { notices.Do(func() { say(cmd, "Still trying: %v", cause) }) }
	flags.StringVar(&o.AuthFile, "authfile", "", "take logins from this `FILE` alone, such as a pull secret "+
		"(default: REGISTRY_AUTH_FILE, else podman's and Docker's files)")
	flags.StringVar(&o.CertDir, "cert-dir", "", "a certs.d `DIR` with a folder of CAs and client certificates for each host")
	flags.StringSliceVar(&o.PlainHTTP, "plain-http", nil, "talk to this `HOST[:PORT]` without TLS")
	flags.StringSliceVar(&o.SkipVerify, "skip-tls-verify", nil, "do not check the certificate of this `HOST[:PORT]`")
	flags.StringVar(&f.registriesConf, "registries-conf", "", "read sources through the mirrors in this registries.conf `FILE`")
	flags.IntVar(&o.MaxConnections, "max-connections", 0, "open at most `N` connections to one host (at least 2)")
	flags.Var(&f.bandwidth, "max-bandwidth", "transfer at most `SIZE` a second, such as 20MB")
	flags.DurationVar(&o.Patience, "retry-for", registry.DefaultPatience, "give up on a host after this long without progress")
}

// registerForMirror is register for a command that reads no source.
func (f *networkFlags) registerForMirror(cmd *cobra.Command) {
	f.register(cmd)
	cobra.CheckErr(cmd.Flags().MarkHidden("registries-conf"))
}

// runner returns one that uses these flags, and tells a reporter of its steps.
func (f *networkFlags) runner(r *reporter) (*workflow.Runner, error) {
	options, err := f.checked()
	if err != nil {
		return nil, err
	}
	if f.registriesConf != "" {
		if options.Routes, err = registry.LoadRoutes(f.registriesConf); err != nil {
			return nil, fmt.Errorf("--registries-conf: %w", err)
		}
	}
	options.Received = &r.received
	return &workflow.Runner{Network: options, Cache: userCache, Report: r.report}, nil
}

func (f *networkFlags) checked() (registry.Options, error) {
	o := f.options
	o.BytesPerSecond = int64(f.bandwidth)
	for flag, hosts := range map[string][]string{"--plain-http": o.PlainHTTP, "--skip-tls-verify": o.SkipVerify} {
		for _, host := range hosts {
			if err := checkHost(flag, host); err != nil {
				return o, err
			}
		}
	}
	if _, err := os.Stat(o.CertDir); o.CertDir != "" && err != nil {
		return o, fmt.Errorf("--cert-dir: %w", err)
	}
	if o.MaxConnections < 0 || o.MaxConnections == 1 {
		return o, usagef("--max-connections must be at least 2: one for blobs, and one for all else")
	}
	if o.Patience < time.Second {
		return o, usagef("--retry-for must be at least 1s")
	}
	return o, nil
}

func checkHost(flag, host string) error {
	prefix, err := ref.ParsePrefix(host)
	switch {
	case err != nil && strings.ContainsAny(host, "/@"):
		return usagef("%s: %w", flag, err)
	case strings.HasPrefix(host, "."):
		return usagef("%s has no host: write %[1]s HOST[:PORT]", flag)
	case prefix.Path != "":
		return usagef("%s takes only a host: write %s", flag, prefix.Host)
	}
	return nil
}
