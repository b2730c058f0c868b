package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/pinmirror/pinmirror/internal/outdir"
	"github.com/pinmirror/pinmirror/internal/signing"
	"github.com/pinmirror/pinmirror/internal/workflow"
)

const passwordVariable = "COSIGN_PASSWORD"

// signatureFlags are the flags that check signatures, and make them.
type signatureFlags struct{ policy, key, registriesD string }

// registerForCopy is for a command that writes images. readsSources is false for one that reads only an archive.
func (f *signatureFlags) registerForCopy(cmd *cobra.Command, readsSources bool) {
	flags := cmd.Flags()
	flags.StringVar(&f.policy, "signature-policy", "", "copy no image that fails this containers policy.json `FILE`")
	flags.StringVar(&f.key, "sign-key", "",
		"sign the images that pinmirror builds with the cosign key in `FILE`; "+passwordVariable+" has its password")
	if readsSources {
		flags.StringVar(&f.registriesD, "registries-d", "",
			"a registries.d `DIR` that names the sources' lookaside servers; Red Hat's are built in")
	}
}

func (f *signatureFlags) registerForVerify(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.policy, "signature-policy", "",
		"fail each image that this containers policy.json `FILE` refuses")
}

// read takes a flag that is given with an empty value for a mistake: an unset variable must not turn a check off.
func (f *signatureFlags) read(cmd *cobra.Command) (s workflow.Signatures, err error) {
	for _, name := range []string{"signature-policy", "sign-key", "registries-d"} {
		if flag := cmd.Flags().Lookup(name); flag != nil && flag.Changed && flag.Value.String() == "" {
			return s, usagef("--%s needs a path", name)
		}
	}
	if f.policy != "" {
		if s.Policy, err = signing.ReadPolicy(f.policy); err != nil {
			return s, fmt.Errorf("--signature-policy: %w", err)
		}
	}
	if f.registriesD != "" {
		if s.Servers, err = signing.ReadServers(f.registriesD); err != nil {
			return s, fmt.Errorf("--registries-d: %w", err)
		}
	}
	if f.key != "" {
		s.Key, err = signing.ReadKey(f.key, func() ([]byte, error) { return readPassword(cmd, f.key) })
	}
	if errors.Is(err, signing.ErrPassword) {
		return s, fmt.Errorf("--sign-key: %w: give it in the environment variable %s", err, passwordVariable)
	}
	if err != nil {
		return s, fmt.Errorf("--sign-key: %w", err)
	}
	return s, nil
}

// readPassword asks for it if the variable is not set, and there is a terminal to ask.
func readPassword(cmd *cobra.Command, key string) ([]byte, error) {
	password, isSet := os.LookupEnv(passwordVariable)
	stdin, isFile := cmd.InOrStdin().(*os.File)
	if isSet || !isFile || !term.IsTerminal(int(stdin.Fd())) {
		return []byte(password), nil
	}
	say(cmd, "Type the password of %s:", key)
	return term.ReadPassword(int(stdin.Fd()))
}

// checkLookaside refuses a login in the URL, which would be written to the lock and to the mirror's record.
func checkLookaside(address string) error {
	server, err := signing.ParseServer(address)
	if err != nil {
		return usagef("--lookaside: %w", err)
	}
	if server.User != nil {
		return usagef("--lookaside cannot have a login, since the URL is kept in the lock")
	}
	return nil
}

func (s *steps) addLookaside(options outdir.Options, result *outdir.Result) {
	const sentence = "If nodes check OpenPGP signatures, as RHEL hosts do, "
	tree := shellescape.Quote(filepath.Join(result.Dir, outdir.LookasideDir))
	var commands []string
	if result.Pending.Lookaside {
		file := shellescape.Quote(filepath.Join(result.Dir, outdir.SignaturesFile))
		commands = append(commands, "cp "+file+" /etc/containers/registries.d/")
	}
	folder, isFolder := strings.CutPrefix(options.LookasideURL(), "file://")
	switch {
	case options.NewSignatures && isFolder:
		folder = shellescape.Quote(folder)
		commands = append(commands, fmt.Sprintf("mkdir -p %[2]s && cp -r %[1]s/. %[2]s", tree, folder))
		s.add(sentence+"run this on each. To use a web server for the signatures instead, pass --lookaside URL:",
			commands...)
	case options.NewSignatures && len(commands) == 0:
		s.add(sentence + "publish " + tree + " at " + options.LookasideURL() + " again.")
	case options.NewSignatures:
		s.add(sentence+"publish "+tree+" at "+options.LookasideURL()+", and run this on each:", commands...)
	case len(commands) > 0:
		s.add(sentence+"run this on each:", commands...)
	}
}
