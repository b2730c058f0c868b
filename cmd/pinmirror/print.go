package main

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/pinmirror/pinmirror/internal/redact"
)

// say writes a line for the user to stderr.
func say(cmd *cobra.Command, format string, args ...any) {
	cmd.PrintErrln(printable(fmt.Sprintf(format, args...)))
}

// warn writes a warning to stderr.
func warn(cmd *cobra.Command, format string, args ...any) {
	cmd.PrintErrln(colored(cmd, "warning:", yellow), printable(fmt.Sprintf(format, args...)))
}

// A color is an ANSI escape sequence.
type color string

const (
	red    color = "\x1b[1;31m"
	yellow color = "\x1b[1;33m"
	plain  color = "\x1b[0m"
)

// colored prepares a word for stderr. An old Windows console, which would show the codes, sets no TERM.
func colored(cmd *cobra.Command, word string, c color) string {
	stderr, isFile := cmd.ErrOrStderr().(*os.File)
	_, hasStatus := cmd.ErrOrStderr().(*statusLine)
	onTerminal := hasStatus || isFile && isTerminal(stderr)
	if os.Getenv("NO_COLOR") != "" || os.Getenv("TERM") == "" || !onTerminal {
		return word
	}
	return string(c) + word + string(plain)
}

func isTerminal(file *os.File) bool {
	return term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}

// printJSON writes a result to stdout.
func printJSON(cmd *cobra.Command, result any) error { return encodeJSON(cmd.OutOrStdout(), result) }

func encodeJSON(out io.Writer, result any) error {
	text, err := formatJSON(result, "  ")
	if err != nil {
		return err
	}
	_, err = io.WriteString(out, text+"\n")
	return err
}

// formatJSON encodes a result, with its secrets hidden.
func formatJSON(result any, indent string) (string, error) {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetIndent("", indent)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(result)
	return redact.Text(strings.TrimSuffix(text.String(), "\n")), err
}

// printable hides secrets, and keeps text from files and registries from steering a terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if r == '\n' || r == '\t' || unicode.IsGraphic(r) {
			return r
		}
		return unicode.ReplacementChar
	}, redact.Text(text))
}

// count returns a number with its noun: "1 image", "2 images".
func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

func formatBytes(n int64) string { return humanize.Bytes(uint64(max(0, n))) }
