package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"sigs.k8s.io/yaml"

	"github.com/pinmirror/pinmirror/internal/testing/doctest"
)

// repository is the top of the repository, as seen from the test's working folder.
const repository = "../.."

func init() {
	scriptCommands["guide"], scriptCommands["sample"], scriptCommands["documented"] = followGuide, copySample, fieldsAreDocumented
}

// followGuide runs a page, or one section of it, in the script's folder. Each OLD in it is read as NEW.
func followGuide(ts *testscript.TestScript, _ bool, args []string) {
	needArgs(ts, args, 1, "guide PAGE[#HEADING] [OLD NEW]...")
	name, heading, _ := strings.Cut(args[0], "#")
	page, err := doctest.Read(filepath.Join(repository, name), args[1:]...)
	ts.Check(err)
	if heading != "" {
		page = page.Section(heading)
	}
	ctx, cancel := context.WithCancel(context.Background())
	ts.Defer(cancel)
	ts.Check(page.Run(ctx, ts.MkAbs("."), *ts.Value(environmentKey{}).(*[]string)))
}

// copySample copies a folder of the repository into the script's folder.
func copySample(ts *testscript.TestScript, _ bool, args []string) {
	needArgs(ts, args, 2, "sample FOLDER TO")
	ts.Check(os.CopyFS(ts.MkAbs(args[1]), os.DirFS(filepath.Join(repository, args[0]))))
}

// fieldsAreDocumented asserts that some pages name each field of the JSON that the last command printed.
func fieldsAreDocumented(ts *testscript.TestScript, _ bool, args []string) {
	needArgs(ts, args, 1, "documented PAGE...")
	var code []string
	for _, name := range args {
		page, err := doctest.Read(filepath.Join(repository, name))
		ts.Check(err)
		for _, span := range page.Spans {
			code = append(code, regexp.MustCompile(`\w+`).FindAllString(span.Text, -1)...)
		}
	}
	fields := regexp.MustCompile(`"(\w+)":`).FindAllStringSubmatch(ts.ReadFile("stdout"), -1)
	if len(fields) == 0 {
		ts.Fatalf("no field was printed")
	}
	for _, field := range fields {
		if !slices.Contains(code, field[1]) {
			ts.Fatalf("the field %s is not in %s", field[1], strings.Join(args, " or "))
		}
	}
}

// parseLine does with a command line all that pinmirror does before it runs the command.
func parseLine(args []string) error {
	cmd, rest, err := findCommand(args)
	if err != nil {
		return err
	}
	flags := cmd.Flags()
	err = flags.ParseAll(rest, func(flag *pflag.Flag, value string) error {
		if strings.Contains(value, doctest.Unknown) {
			flag.Changed = true
			return nil
		}
		if choices := choicesOf(flag); flag.Name == "format" { // the command checks these when it runs
			for format := range strings.SplitSeq(value, ",") {
				if !slices.Contains(choices, format) {
					return fmt.Errorf("%q is not a format", format)
				}
			}
		}
		return flags.Set(flag.Name, value)
	})
	if err != nil || flags.Changed("help") {
		return err
	}
	return errors.Join(cmd.ValidateArgs(flags.Args()), checkFlags(cmd))
}

func findCommand(args []string) (*cobra.Command, []string, error) {
	root := newRootCommand()
	root.InitDefaultHelpCmd()
	root.InitDefaultVersionFlag()
	cmd, rest, err := root.Find(args)
	cmd.InitDefaultHelpFlag()
	return cmd, rest, err
}

var flagName = regexp.MustCompile(`[ \[]--([a-z-]+)`)

// parseMention checks a command within a sentence, which may leave out arguments: the command and its flags must exist.
func parseMention(text string) error {
	cmd, _, err := findCommand(strings.Fields(text)[1:])
	for _, name := range flagName.FindAllStringSubmatch(text, -1) {
		if cmd.Flag(name[1]) == nil {
			err = errors.Join(err, fmt.Errorf("unknown flag --%s", name[1]))
		}
	}
	return err
}

// checkPage returns how many command lines a page has.
func checkPage(t *testing.T, page doctest.Page) int {
	t.Helper()
	lines, err := page.Commands("pinmirror")
	if err != nil {
		t.Error(err)
	}
	for _, line := range lines {
		if err := parseLine(line.Args); err != nil {
			t.Errorf("%s: pinmirror %s: %v", line.Place, strings.Join(line.Args, " "), err)
		}
	}
	mention := regexp.MustCompile(`^pinmirror [a-z-]`)
	for _, span := range page.Spans {
		if !mention.MatchString(span.Text) {
			continue
		}
		if err := parseMention(span.Text); err != nil {
			t.Errorf("%s: %s: %v", span.Place, span.Text, err)
		}
	}
	return len(lines)
}

func manual(t *testing.T) (pages []doctest.Page) {
	t.Helper()
	top, _ := filepath.Glob(repository + "/*.md")
	docs, _ := filepath.Glob(repository + "/docs/*.md")
	for _, name := range append(top, docs...) {
		page, err := doctest.Read(name)
		if err != nil {
			t.Fatal(err)
		}
		pages = append(pages, page)
	}
	return pages
}

func TestLinksInTheManualLeadSomewhere(t *testing.T) {
	for _, page := range manual(t) {
		if err := page.CheckLinks(); err != nil {
			t.Error(err)
		}
	}
}

func TestCommandsInTheManualParse(t *testing.T) {
	lines := 0
	for _, page := range manual(t) {
		lines += checkPage(t, page)
	}
	if lines == 0 {
		t.Error("no command line was found")
	}
	t.Log(lines, "command lines")
}

func TestWrongCommandLinesDoNotParse(t *testing.T) {
	for _, line := range []string{
		"mirorr .", "pin . --dryrun", "list . -o yaml", "mirror .", "pinning extract", "pinning extrakt x",
		"mirror . --to https://r.example.com", "policy . --to r.example.com --format idms,isms", "policy . --to r.example.com --scope all",
	} {
		if parseLine(strings.Fields(line)) == nil {
			t.Errorf("pinmirror %s passes", line)
		}
	}
	for _, text := range []string{"pinmirror mirorr", "pinmirror pin INPUT... [--dryrun]"} {
		if parseMention(text) == nil {
			t.Errorf("%s passes", text)
		}
	}
}

func TestEachCommandHasAnExample(t *testing.T) {
	for cmd := range allCommands(newRootCommand()) {
		example := doctest.Block{Place: "the help of " + cmd.CommandPath(), Language: "sh", Text: cmd.Example}
		if checkPage(t, doctest.Page{Blocks: []doctest.Block{example}}) == 0 || !strings.Contains(cmd.Example, cmd.CommandPath()) {
			t.Errorf("%s has no example of its own", cmd.CommandPath())
		}
	}
}

func TestEachReportingCommandHasJSON(t *testing.T) {
	// These print JSON anyway, or a form that another program fixes, or no result.
	exempt := []string{"completion", "inventory", "krm", "pinning", "post-render", "serve"}
	for _, cmd := range newRootCommand().Commands() {
		if output := cmd.Flags().ShorthandLookup("o"); !slices.Contains(exempt, cmd.Name()) && (output == nil || output.Value.Set("json") != nil) {
			t.Errorf("%s has no -o json", cmd.CommandPath())
		}
	}
}

func TestPreCommitHooksParse(t *testing.T) {
	var hooks []struct {
		ID, Entry string
		Args      []string
	}
	data, err := os.ReadFile(repository + "/.pre-commit-hooks.yaml")
	if err := errors.Join(err, yaml.Unmarshal(data, &hooks)); err != nil || len(hooks) == 0 {
		t.Fatalf("%d hooks: %v", len(hooks), err)
	}
	for _, hook := range hooks {
		if err := parseLine(append(strings.Fields(hook.Entry)[1:], hook.Args...)); err != nil {
			t.Errorf("%s: %v", hook.ID, err)
		}
	}
}
