package main

import (
	"io"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/parsegate/parsegate/internal/option"
)

// flagOf gives the flag for each option that the libraries speak of.
var flagOf = map[option.Name]string{
	option.IncludeDirs: "-I",
	option.Defines:     "-D",
	option.Parser:      "--parser",
	option.Set:         "--set",
	option.Unspecified: "--unspecified",
	option.Program:     "--program",
	option.Accept:      "--accept",
	option.At:          "--at",
	option.Record:      "--record",

	option.Compare:     "--compare",
	option.Errors:      "--errors",
	option.Assume:      "--assume",
	option.Require:     "--require",
	option.Pair:        "--pair",
	option.Export:      "--export",
	option.MaxFrame:    "--max-frame",
	option.Ignore:      "--ignore",
	option.FirstBuffer: "--first-buffer",
	option.Solver:      "--solver",

	option.Top:        "--top",
	option.Parameters: "--param",
	option.Ports:      "--port",
	option.Ties:       "--tie",
	option.Sources:    "--source",
	option.Width:      "--width",

	option.Timeout: "--timeout",
	option.Memory:  "--memory",

	option.BuildExport:   "--export",
	option.BuildMaxFrame: "--max-frame",
	option.Live:          "--live",
	option.Target:        "--target",
	option.Hook:          "--hook",
	option.Frags:         "--frags",
	option.Function:      "--function",

	option.Reference:      "--reference",
	option.DeployCompare:  "--compare",
	option.DeployErrors:   "--errors",
	option.DeployAssume:   "--assume",
	option.DeployRequire:  "--require",
	option.DeployPair:     "--pair",
	option.DeployIgnore:   "--ignore",
	option.DeployExport:   "--export",
	option.DeployMaxFrame: "--max-frame",
	option.Enforce:        "--enforce",
	option.AllowDrop:      "--allow-drop",
	option.DeployFrags:    "--frags",
	option.Share:          "--share",
	option.Mode:           "--mode",
	option.Next:           "--next",
	option.Metadata:       "--metadata",
	option.SampleEvery:    "--sample",
	option.CountBy:        "--count-by",
	option.DeployLive:     "--live",
	option.SetAllowDrop:   "--allow-drop",
	option.SetClear:       "--clear",
	option.SetAdd:         "--add",
	option.SetRemove:      "--remove",
	option.AllowLoss:      "--allow-loss",
	option.StateDir:       "--state-dir",
	option.Metrics:        "--metrics",

	option.InteropAssume: "--assume",
	option.InteropPair:   "--pair",
	option.ParserOnly:    "--parser-only",
	option.Send:          "--send",
	option.Payloads:      "--payload",
	option.Entry:         "--entry",
	option.Routers:       "--at",
	option.Query:         "--query",
	option.QueryFile:     "--query-file",
	option.StackParser:   "--parser",
	option.Depths:        "--depths",

	option.Phase:       "--phase",
	option.Families:    "--family",
	option.Cases:       "--cases",
	option.States:      "--states",
	option.Shard:       "--shard",
	option.NoKernel:    "--no-kernel",
	option.MessageSize: "--message-size",
	option.Server:      "--server",
	option.Traffic:     "--traffic",
	option.Against:     "--against",
	option.Unproven:    "--unproven",
	option.Receive:     "--rx and --listen",
	option.LineGbps:    "--line",
}

// dottedName matches what may be the name of an option, with the sign that brings its value.
var dottedName = regexp.MustCompile(`\w+(\.\w+)+=?`)

// wording puts the flags of one command in place of the options that a library's text names.
type wording struct {
	// command is nil until the arguments are read.
	command *cobra.Command
}

func (w *wording) reword(text string) string {
	return dottedName.ReplaceAllStringFunc(text, func(found string) string {
		name, hasValue := strings.CutSuffix(found, "=")
		flag := w.flag(option.Name(name))
		switch {
		case flag == "":
			return found
		case hasValue:
			return flag + " "
		}
		return flag
	})
}

func (w *wording) rewordAll(texts []string) []string {
	var reworded []string
	for _, text := range texts {
		reworded = append(reworded, w.reword(text))
	}
	return reworded
}

// writeReworded rewords all that write gives. No flag has a character that JSON or HTML would escape.
func (w *wording) writeReworded(to io.Writer, write func(io.Writer) error) error {
	var text strings.Builder
	if err := write(&text); err != nil {
		return err
	}
	_, err := io.WriteString(to, w.reword(text.String()))
	return err
}

func (w *wording) flag(name option.Name) string {
	// Where --parser names a file, another flag chooses among its parsers.
	if name == option.Parser && w.command != nil && w.command.Flags().Lookup("parser-name") != nil {
		return "--parser-name"
	}
	return flagOf[name]
}
