package main

import (
	"bufio"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/parsegate/parsegate/internal/capture"
	"github.com/parsegate/parsegate/internal/terminal"
	"github.com/parsegate/parsegate/p4/interp"
)

func parseCommand(c *console) *cobra.Command {
	var (
		load  loadFlags
		hexes []string
		trace bool
	)
	cmd := &cobra.Command{
		Use:   "parse PARSER [CAPTURE]",
		Short: "Run packets through the reference interpreter",
		Long: `Run packets through the reference interpreter: those of --hex, and then those of CAPTURE,
which is a pcap or pcapng file, or - for standard input. A reject is a result, not an error.
An object needs no privilege: its bytecode is interpreted, for each packet as it is just after loading.`,
		Example: `  parsegate parse flowkey.p4 traffic.pcap
  parsegate parse flowkey.p4 --hex 0000000000000000000000000800 --json`,
		Args: operands(1, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			packets, err := decodePackets(hexes)
			if err != nil {
				return err
			}
			spec, err := load.parser(args[0])
			if err != nil {
				return err
			}
			run, err := packetRunnerFor(spec, trace)
			if err != nil {
				return err
			}
			c.noteZeroInputs(spec)
			if len(args) == 1 && len(packets) == 0 {
				name := strings.TrimSpace("the parser " + spec.Input().ParserName())
				c.notef("%s: %s is valid; give a capture or --hex to run packets through it", args[0], name)
			}
			buffer := bufio.NewWriter(c.out)
			p := packetPrinter{
				console:      &console{in: c.in, out: buffer, log: c.log, json: c.json, verbatim: true},
				run:          run,
				spec:         args[0],
				showProgress: !terminal.Is(c.out),
			}
			err = p.printAll(packets, args[1:])
			c.noteFailure(buffer.Flush())
			return spec.Input().Explain(err)
		},
	}
	cmd.Flags().StringArrayVar(&hexes, "hex", nil,
		"a packet as `HEX` digits; spaces, colons and a leading 0x are ignored")
	cmd.Flags().BoolVar(&trace, "trace", false, "show the states that each packet goes through")
	load.addP4(cmd)
	load.addRun(cmd)
	return cmd
}

func decodePackets(hexes []string) (packets [][]byte, err error) {
	for _, text := range hexes {
		digits := strings.Join(strings.Fields(strings.ReplaceAll(text, ":", " ")), "")
		packet, err := hex.DecodeString(strings.TrimPrefix(strings.ToLower(digits), "0x"))
		if err != nil {
			return nil, fmt.Errorf("--hex %s: %s", text, strings.TrimPrefix(err.Error(), "encoding/hex: "))
		}
		packets = append(packets, packet)
	}
	return packets, nil
}

type packetPrinter struct {
	*console
	run  packetRunner
	spec string
	// showProgress is false if the results themselves scroll by on a terminal.
	showProgress bool
}

func (p *packetPrinter) printAll(packets [][]byte, captures []string) error {
	for i, data := range packets {
		if err := p.print(capture.Packet{Number: i + 1, Data: data}); err != nil {
			return err
		}
	}
	if len(captures) == 0 {
		return nil
	}
	return p.printCapture(captures[0])
}

func (p *packetPrinter) printCapture(path string) error {
	options := capture.Options{Stdin: p.in}
	if p.showProgress {
		options.Progress = p.log
	}
	reader, err := capture.Open(path, options)
	if err != nil {
		return err
	}
	for err == nil && p.outErr == nil {
		var packet capture.Packet
		packet, err = reader.Next()
		if err == nil {
			err = p.print(packet)
		}
	}
	_ = reader.Close()
	stats := reader.Stats()
	if stats.Truncated > 0 {
		p.notef("%s: cut short by the snap length: %d of %d packets", path, stats.Truncated, stats.Packets)
	}
	if stats.Synthetic > 0 {
		p.notef("%s: given a synthetic Ethernet header (%s): %d of %d packets",
			path, capture.SyntheticHeader, stats.Synthetic, stats.Packets)
	}
	for _, line := range capture.SkippedLines(stats.Skipped) {
		p.notef("%s: %s", path, line)
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func (p *packetPrinter) print(packet capture.Packet) error {
	result, err := p.run(packet.Data)
	if err != nil {
		return fmt.Errorf("%w (packet %d)", err, packet.Number)
	}
	if !p.json {
		p.printText(packet, result)
		return nil
	}
	p.printJSON(struct {
		versioned
		Program string `json:"program"`
		Number  int    `json:"number"`
		interp.Report
		Action    string `json:"action,omitempty"`
		Truncated bool   `json:"truncated,omitempty"`
		Synthetic bool   `json:"synthetic_header,omitempty"`
	}{currentVersion, p.spec, packet.Number, result.Report, result.action, packet.Truncated, packet.Synthetic})
	return nil
}

func (p *packetPrinter) printText(packet capture.Packet, result parsedPacket) {
	p.printf("packet %d (%d bytes", packet.Number, len(packet.Data))
	if packet.Truncated {
		p.printf(", cut from %d", packet.WireLength)
	}
	if packet.Synthetic {
		p.printf(", synthetic Ethernet header")
	}
	if result.action != "" {
		p.printf("): %s, %s at %s\n", result.Verdict, result.action, result.end)
	} else if result.Parsed != nil {
		p.printf("): accept, %d bits consumed\n", result.ConsumedBits)
	} else {
		p.printf("): %s at %s\n", result.ending(), result.end)
	}
	if len(result.Path) > 0 {
		states := make([]string, len(result.Path))
		for i, step := range result.Path {
			states[i] = step.State
		}
		p.printf("  %s\n", strings.Join(states, " > "))
	}
	for _, pos := range result.UnspecifiedReads {
		p.printf("  an unspecified value was read, as zero, at %s\n", pos)
	}
	if result.Parsed != nil {
		p.printFields(result.Parsed)
	}
}

// printFields gives each header and each struct a line.
func (p *packetPrinter) printFields(parsed *interp.Parsed) {
	for fields := parsed.Fields; len(fields) > 0; {
		group, _ := splitPath(fields[0].Path)
		p.printf("  %-14s", group)
		for ; len(fields) > 0; fields = fields[1:] {
			parent, name := splitPath(fields[0].Path)
			if parent != group {
				break
			}
			p.printf(" %s=%s", name, fields[0].Value)
			if slices.Contains(parsed.Unset, fields[0].Path) {
				p.printf("(unset)")
			}
		}
		p.printf("\n")
	}
}

func splitPath(path string) (parent, name string) {
	dot := strings.LastIndexByte(path, '.')
	return path[:max(dot, 0)], path[dot+1:]
}
