package rtl

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/parsegate/parsegate/internal/diag"
	"github.com/parsegate/parsegate/internal/option"
)

var (
	identifier = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_$]*$`)
	// literal is a number of Verilog, such as 8 or 16'h8100.
	literal = regexp.MustCompile(`^([0-9]+|[0-9]*'[bodhBODH][0-9a-fA-F_]+)$`)
)

// IsIdentifier reports whether Verilog takes a name without an escape.
func IsIdentifier(name string) bool { return identifier.MatchString(name) }

// Workshop is a directory in which a tool reads a design. All in it has names of our own, so no name of a
// user's file goes into a script or a command.
type Workshop struct {
	Dir string
	// root holds Dir, some levels down.
	root string
	// Sources are the files to read, in order: the macros, and then the user's. Includes are the flags that find what
	// they include: one for the directory of each of the user's, and then the rest.
	Sources, Includes []string
	// names has pairs of our name and the user's.
	names []string
}

const (
	includePrefix = "parsegate-include"
	// nesting puts empty directories above a workshop. The tools look for an include in their working directory
	// first, so "../common.vh" would else be whatever has that name among the system's temporary files.
	nesting = "_/_/_/_/_/_/_/_"
)

// NewWorkshop lays out a design's text. The caller must Close it.
func NewWorkshop(text Text) (*Workshop, error) {
	if err := text.check(); err != nil {
		return nil, err
	}
	root, err := os.MkdirTemp("", "parsegate-rtl-")
	if err != nil {
		return nil, err
	}
	w := &Workshop{Dir: filepath.Join(root, nesting), root: root}
	if err := w.fill(text); err != nil {
		w.Close()
		return nil, err
	}
	return w, nil
}

// check admits only words that mean nothing to a script.
func (t Text) check() error {
	if t.Top != "" && !IsIdentifier(t.Top) {
		return fmt.Errorf("%s: want the name of a module", option.Top.With(t.Top))
	}
	for _, parameter := range t.Parameters {
		name, value, _ := strings.Cut(parameter, "=")
		if !IsIdentifier(name) || !literal.MatchString(value) {
			return fmt.Errorf("%s: want NAME=NUMBER, such as BYTES=8 or TYPE=16'h8100", option.Parameters.With(parameter))
		}
	}
	for _, define := range t.Defines {
		name, value, _ := strings.Cut(define, "=")
		if !IsIdentifier(name) || strings.ContainsAny(value, "\r\n") || strings.HasSuffix(value, `\`) {
			return fmt.Errorf("%s: want NAME or NAME=VALUE, on one line", option.Defines.With(define))
		}
	}
	return nil
}

func (w *Workshop) fill(text Text) error {
	if err := os.MkdirAll(w.Dir, 0o700); err != nil {
		return err
	}
	var defines strings.Builder
	for _, define := range text.Defines {
		name, value, hasValue := strings.Cut(define, "=")
		if !hasValue {
			value = "1"
		}
		fmt.Fprintf(&defines, "`define %s %s\n", name, value)
	}
	w.Sources = []string{"parsegate-defines.v"}
	errs := []error{w.Write(w.Sources[0], []byte(defines.String()))}
	var dirs []string
	for i, file := range text.Files {
		name := fmt.Sprintf("parsegate-source%d.v", i)
		if filepath.Ext(file.Name) == ".sv" {
			name = fmt.Sprintf("parsegate-source%d.sv", i)
		}
		data, err := plainText(file)
		errs = append(errs, err, w.Write(name, data))
		w.Sources, w.names = append(w.Sources, name), append(w.names, name, file.Name)
		dirs = append(dirs, filepath.Dir(file.Name))
	}
	for i, dir := range append(dirs, text.IncludeDirs...) {
		name := fmt.Sprint(includePrefix, i)
		target, err := filepath.Abs(dir)
		errs = append(errs, err, os.Symlink(target, filepath.Join(w.Dir, name)))
		w.Includes, w.names = append(w.Includes, "-I"+name), append(w.names, name+"/", dir+"/")
	}
	return errors.Join(errs...)
}

// Close removes the directory.
func (w *Workshop) Close() { _ = os.RemoveAll(w.root) }

// Write adds a file.
func (w *Workshop) Write(name string, data []byte) error {
	return os.WriteFile(filepath.Join(w.Dir, name), data, 0o600)
}

// Read gives a file that a tool wrote.
func (w *Workshop) Read(name string) (string, error) {
	data, err := os.ReadFile(filepath.Join(w.Dir, name))
	return string(data), err
}

// Reword puts the user's names of files in place of ours.
func (w *Workshop) Reword(text string) string { return strings.NewReplacer(w.names...).Replace(text) }

// Run runs a tool of a Debian package. If that is missing, the error is a *diag.MachineError. If it fails, the
// error has its first complaint. The end of ctx kills it, and gives a *diag.LimitError.
func (w *Workshop) Run(ctx context.Context, debian, tool string, args ...string) error {
	command := exec.CommandContext(ctx, tool, args...)
	command.Dir = w.Dir
	// A tool that is killed leaves its own scratch files behind.
	command.Env = append(command.Environ(), "TMPDIR="+w.root)
	said, err := runTool(command)
	switch {
	case err == nil:
		return nil
	case errors.Is(err, exec.ErrNotFound):
		return diag.Machinef("Verilog needs %s, which is not installed: sudo apt-get install %s", tool, debian)
	case ctx.Err() != nil:
		return diag.Limitf(diag.Pos{}, "%v", context.Cause(ctx))
	}
	for line := range strings.Lines(string(said)) {
		if strings.Contains(strings.ToLower(line), "error") {
			return fmt.Errorf("%s: %s", tool, w.Reword(strings.TrimSpace(line)))
		}
	}
	return fmt.Errorf("%s: %w", tool, err)
}
