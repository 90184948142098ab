package sim

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"iter"
	"math/big"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/parsegate/parsegate/hw/rtl"
)

// place is a register's name that is also a path to it in Verilog, such as lane[2].parser.state.
var place = regexp.MustCompile(`^[A-Za-z_]\w*(\[\d+\])?(\.[A-Za-z_]\w*(\[\d+\])?)*$`)

// Bench is a design that Icarus Verilog has compiled, in a test bench that plays clocks from a file.
type Bench struct {
	ports    rtl.Ports
	workshop *rtl.Workshop
}

// Preset is what a register holds before the reset.
type Preset struct {
	Name  string
	Value *big.Int
}

// Presets gives a script's initial values, for those registers that Verilog can name.
func Presets(c *rtl.Circuit, initial map[string]uint64) (presets []Preset) {
	values := map[string]*big.Int{}
	for _, register := range c.Registers {
		if !place.MatchString(register.Whole) {
			continue
		}
		if values[register.Whole] == nil {
			values[register.Whole] = new(big.Int)
			presets = append(presets, Preset{register.Whole, values[register.Whole]})
		}
		limb := new(big.Int).SetUint64(startValue(c, register, initial))
		values[register.Whole].Or(values[register.Whole], limb.Lsh(limb, uint(register.Low)))
	}
	return presets
}

// NewBench compiles a design in Verilog. Registers without a preset start as the design says, or undefined.
// Without Icarus the error is a *diag.MachineError. The caller must Close the bench.
func NewBench(ctx context.Context, design *rtl.Design, presets []Preset) (*Bench, error) {
	text := design.Text()
	workshop, err := rtl.NewWorkshop(text)
	if err != nil {
		return nil, err
	}
	b := &Bench{design.Ports(), workshop}
	dialect := "-g2005"
	if slices.ContainsFunc(workshop.Sources, func(name string) bool { return strings.HasSuffix(name, ".sv") }) {
		dialect = "-g2012"
	}
	// Yosys defines SYNTHESIS too, and looks for an include beside the file that names it, so both read the same lines.
	args := []string{dialect, "-DSYNTHESIS", "-grelative-include", "-s", "parsegate_bench", "-o", "bench.vvp"}
	args = slices.Concat(args, workshop.Includes, workshop.Sources, []string{"parsegate-bench.v"})
	err = workshop.Write("parsegate-bench.v", []byte(b.source(text, presets)))
	if err == nil {
		err = workshop.Run(ctx, "iverilog", "iverilog", args...)
	}
	if err != nil {
		b.Close()
		return nil, err
	}
	return b, nil
}

// Close removes the bench's files.
func (b *Bench) Close() { b.workshop.Close() }

// escaped writes any name as an identifier. Those from BTOR2 have no white space, which would end it.
func escaped(name string) string { return `\` + name + " " }

func (b *Bench) source(text rtl.Text, presets []Preset) string {
	var s strings.Builder
	line := func(format string, args ...any) { fmt.Fprintf(&s, format+"\n", args...) }
	line("`timescale 1ns / 1ps\nmodule parsegate_bench;\nreg clock = 0;\ninteger number = -1, script, results;")
	connections := []string{fmt.Sprintf(".%s(clock)", escaped(b.ports.Clock.Name))}
	var ins, outs, parameters []string
	for i, port := range inputs(b.ports) {
		ins = append(ins, fmt.Sprint("in", i))
		line("reg [%d:0] in%d;", port.Width-1, i)
		connections = append(connections, fmt.Sprintf(".%s(in%d)", escaped(port.Name), i))
	}
	for i, port := range outputs(b.ports) {
		outs = append(outs, fmt.Sprint("out", i))
		line("wire [%d:0] out%d;", port.Width-1, i)
		connections = append(connections, fmt.Sprintf(".%s(out%d)", escaped(port.Name), i))
	}
	for _, parameter := range text.Parameters {
		name, value, _ := strings.Cut(parameter, "=")
		parameters = append(parameters, fmt.Sprintf(".%s(%s)", name, value))
	}
	instance := escaped(text.Top)
	if len(parameters) > 0 {
		instance += "#(" + strings.Join(parameters, ", ") + ")"
	}
	line("%s dut (%s);", instance, strings.Join(connections, ", "))
	line(`initial begin
script = $fopen("script.txt", "r");
results = $fopen("results.txt", "w");
#1;`)
	for _, preset := range presets {
		// A name may be that of a wire which the register drives, and a word of a memory cannot be forced.
		if strings.HasSuffix(preset.Name, "]") {
			line("dut.%s = %d'h%x;", preset.Name, preset.Value.BitLen()+1, preset.Value)
		} else {
			line("force dut.%[1]s = %d'h%x; release dut.%[1]s;", preset.Name, preset.Value.BitLen()+1, preset.Value)
		}
	}
	if b.ports.Reset.Name == "" {
		line("number = 0;")
	}
	format := strings.Repeat(" %h", len(ins))
	line(`while ($fscanf(script, "%s", %s) == %d) begin`, format, strings.Join(ins, ", "), len(ins))
	line(`#%d if (number >= 0 && out0 !== 1'b%d) $fdisplay(results, "%%0d%s", number, %s);`,
		halfPeriod, onWire(b.ports.Result, bit(false)), strings.Repeat(" %h", len(outs)), strings.Join(outs, ", "))
	line("clock = 1;\n#%d clock = 0;\nnumber = number + 1;\nend", halfPeriod)
	line("$fdisplay(results, \"%s\");\n$fclose(results);\n$finish;\nend\nendmodule", endMark)
	return s.String()
}

// endMark tells a whole run from one that the design ended.
const endMark = "end"

// Run resets the design and plays the clocks. It then hands each result to take.
func (b *Bench) Run(ctx context.Context, clocks iter.Seq[Clock], take func(Result)) error {
	if err := b.writeScript(clocks); err != nil {
		return err
	}
	if err := b.workshop.Run(ctx, "iverilog", "vvp", "-n", "bench.vvp"); err != nil {
		return err
	}
	file, err := os.Open(filepath.Join(b.workshop.Dir, "results.txt"))
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	for lines := bufio.NewReader(file); ; {
		line, err := lines.ReadString('\n')
		words := strings.Fields(line)
		if err == nil && slices.Equal(words, []string{endMark}) {
			return nil
		}
		if err != nil || len(words) != 1+len(outputs(b.ports)) {
			return errors.New("the simulation stopped before the end of the stream")
		}
		take(b.result(words))
	}
}

func (b *Bench) writeScript(clocks iter.Seq[Clock]) error {
	file, err := os.Create(filepath.Join(b.workshop.Dir, "script.txt"))
	if err != nil {
		return err
	}
	// The writer keeps its first error for Flush.
	w, ports := bufio.NewWriter(file), inputs(b.ports)
	write := func(clock Clock, reset bool) {
		for _, port := range ports {
			_, _ = fmt.Fprintf(w, "%x ", driven(b.ports, port, clock, reset))
		}
		_ = w.WriteByte('\n')
	}
	if b.ports.Reset.Name != "" {
		write(Idle(b.ports.Bytes()), true)
	}
	for clock := range clocks {
		write(clock, false)
	}
	return errors.Join(w.Flush(), file.Close())
}

func (b *Bench) result(words []string) Result {
	var values []*big.Int
	for i, port := range outputs(b.ports) {
		// A digit x or z makes the value nil.
		value, _ := new(big.Int).SetString(words[1+i], 16)
		values = append(values, onWire(port, value))
	}
	if b.ports.Accepted.Name == "" {
		values = slices.Insert(values, 1, bit(true))
	}
	clock, _ := strconv.Atoi(words[0]) // the bench wrote it
	return Result{Clock: clock, Valid: values[0], Accepted: values[1], Members: values[2:]}
}
