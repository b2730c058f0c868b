package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/pinmirror/pinmirror/internal/archive"
	"github.com/pinmirror/pinmirror/internal/archive/serve"
	"github.com/pinmirror/pinmirror/internal/outdir"
	"github.com/pinmirror/pinmirror/internal/workflow"
	"github.com/pinmirror/pinmirror/mirror"
	"github.com/pinmirror/pinmirror/resolve/ref"
)

type serveCommand struct {
	listen, certFile, keyFile string
	mapping                   mirror.Mapping
	output                    outputFlags
	names                     catalogNames
}

func newServeCommand() *cobra.Command {
	var s serveCommand
	cmd := &cobra.Command{
		Use:   "serve ARCHIVE|FOLDER",
		Short: "Offer an archive as a read-only registry, and the update graph of its releases",
		Long: `Offer an archive as a read-only registry, until interrupted, to bring up a cluster that has no registry yet.
It asks for no login. With --pull-from, it also writes the rules that send a cluster's pulls to it.
It also answers a cluster's requests for updates. Given the output folder of a mirror, it does only that.

` + archiveHelp,
		Example: `  pinmirror serve /mnt/disk/images
  pinmirror serve images.tar --listen :5000 --tls-cert tls.crt --tls-key tls.key --pull-from bastion.internal:5000`,
		Args: takes(1, 1),
		RunE: s.run,
	}
	flags := cmd.Flags()
	flags.StringVar(&s.listen, "listen", "127.0.0.1:5000", "the `ADDRESS` to listen on; :5000 means every interface")
	flags.StringVar(&s.certFile, "tls-cert", "", "serve TLS with the certificate chain in this PEM `FILE`")
	flags.StringVar(&s.keyFile, "tls-key", "", "the PEM `FILE` with the certificate's key")
	cmd.MarkFlagsRequiredTogether("tls-cert", "tls-key")
	flags.TextVar(&s.mapping.Layout, "layout", s.mapping.Layout,
		"`LAYOUT` of quay.io/a/b: host (quay.io/a/b), oc-mirror (a/b) or flat (quay.io-a-b)")
	s.output.register(cmd)
	s.names.register(cmd)
	flags.Lookup("pull-from").Usage = "write rules that send pulls to this `HOST[:PORT][/PREFIX]`, by which nodes know this server"
	return cmd
}

func (s *serveCommand) run(cmd *cobra.Command, args []string) error {
	if _, _, err := net.SplitHostPort(s.listen); err != nil {
		return usagef("--listen needs a colon and a port, as in 127.0.0.1:5000, or :5000 for every interface")
	}
	if _, isOutput := outdir.LockIn(args[0]); isOutput {
		return s.serveGraphs(cmd, args[0])
	}
	s.mapping.To = s.output.options.PullFrom
	writesRules := s.mapping.To != ref.Prefix{}
	if !writesRules {
		if cmd.Flags().Changed("out") || cmd.Flags().Changed("format") {
			return usagef("rules need --pull-from HOST[:PORT], the address by which nodes know this server")
		}
		s.mapping.To.Host = "localhost"
	}
	s.output.options.Mapping = s.mapping
	out, err := s.output.checked(cmd)
	if err = cmp.Or(err, s.names.validate()); err != nil {
		return err
	}
	if !out.Given.Lookaside {
		out.Lookaside = s.scheme() + "://" + s.mapping.To.Host + serve.LookasidePath
		out.Given.Lookaside = true
	}
	saved, err := openArchive(args[0])
	if err != nil {
		return err
	}
	defer saved.Close()
	listener, err := s.open()
	if err != nil {
		return err
	}
	defer listener.Close()
	if writesRules {
		runner := &workflow.Runner{Report: newReporter(cmd).report}
		if s.mapping, err = runner.ArchiveRules(saved, out, s.names.CatalogNames); err != nil {
			return err
		}
	} else {
		saved.Lock.SetTargetPaths(s.mapping.Layout.ReleasePaths(saved.Lock.Releases()))
		s.mapping = s.mapping.WithPaths(saved.Lock.TargetPaths())
	}
	handler, err := serve.New(saved, s.mapping)
	if err != nil {
		return err
	}
	handler.Failed = func(err error) { warn(cmd, "%v", err) }
	graphs, err := serve.GraphsOf(saved.Lock)
	if err != nil {
		return err
	}
	s.announce(cmd, saved, listener.Addr())
	if hasGraph(saved.Lock) {
		s.announceGraphs(cmd, listener.Addr())
	}
	return serveUntilInterrupted(cmd, listener, graphs.Before(handler))
}

// serveGraphs reads the folder for each request, so that a cluster sees what a later run adds.
func (s *serveCommand) serveGraphs(cmd *cobra.Command, dir string) error {
	lock, _, err := outdir.Read(dir)
	if err != nil {
		return err
	}
	if !hasGraph(lock) {
		return fmt.Errorf("%s is an output folder with no release from a channel, so it has no update graph to serve", dir)
	}
	listener, err := s.open()
	if err != nil {
		return err
	}
	defer listener.Close()
	graphs := serve.Graphs(func(name string) ([]byte, error) {
		return os.ReadFile(filepath.Join(dir, outdir.GraphDir, name))
	})
	s.announceGraphs(cmd, listener.Addr())
	return serveUntilInterrupted(cmd, listener, graphs.Before(http.NotFoundHandler()))
}

func (s *serveCommand) announceGraphs(cmd *cobra.Command, listening net.Addr) {
	address := url.URL{Scheme: "https", Host: listening.String(), Path: serve.GraphPath}
	if s.certFile == "" {
		address.Scheme = "http"
	}
	if host, port, _ := net.SplitHostPort(address.Host); net.ParseIP(host).IsUnspecified() {
		name, _ := os.Hostname()
		address.Host = net.JoinHostPort(cmp.Or(name, "HOST"), port)
	}
	address.Host = cmp.Or(s.output.options.PullFrom.Host, address.Host)
	say(cmd, "Serving the update graph. To point a cluster at it:\n  "+
		`oc patch clusterversion/version --type=merge -p '{"spec":{"upstream":"%s"}}'`, &address)
}

func serveUntilInterrupted(cmd *cobra.Command, listener net.Listener, handler http.Handler) error {
	server := &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: 30 * time.Second,
		IdleTimeout:       2 * time.Minute,
		ErrorLog:          log.New(cmd.ErrOrStderr(), "", 0),
	}
	defer context.AfterFunc(cmd.Context(), func() { _ = server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func (s *serveCommand) scheme() string {
	if s.certFile == "" {
		return "http"
	}
	return "https"
}

// open offers no HTTP/2, so that a client's layers come over as many connections.
func (s *serveCommand) open() (net.Listener, error) {
	if s.certFile == "" {
		return net.Listen("tcp", s.listen)
	}
	pair, err := tls.LoadX509KeyPair(s.certFile, s.keyFile)
	if err != nil {
		return nil, fmt.Errorf("--tls-cert and --tls-key: %w", err)
	}
	return tls.Listen("tcp", s.listen, &tls.Config{Certificates: []tls.Certificate{pair}})
}

func (s *serveCommand) announce(cmd *cobra.Command, saved *archive.Archive, address net.Addr) {
	if n := saved.LeftOut(); n > 0 {
		warn(cmd, "this archive was saved with --have and lacks %s, so the images that need those cannot be pulled from it",
			count(n, "blob"))
	}
	if !(ref.Prefix{Host: address.String()}).Loopback() {
		warn(cmd, "whoever can reach %s can pull these images", address)
	} else if !s.mapping.To.Loopback() {
		warn(cmd, "nodes cannot reach %s: give --listen an address that they can", address)
	}
	if s.certFile == "" && s.output.options.PullFrom != (ref.Prefix{}) {
		warn(cmd, "nodes expect TLS: give --tls-cert and --tls-key, or list %s among their insecure registries",
			s.mapping.To.Host)
	}
	say(cmd, "Serving %s at %s://%s, until interrupted.", count(len(saved.Lock.Images), "image"), s.scheme(), address)
	if len(saved.Lock.Images) > 0 {
		first := saved.Lock.Images[0].Ref
		say(cmd, "For example, %s is at %s/%s@%s.", first.Repo, address, s.mapping.Repo(first.Repo).Path, first.Digest)
	}
}
