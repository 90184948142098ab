package sim

import (
	"bytes"
	"fmt"
	"math/big"
	"slices"
	"strings"

	"github.com/parsegate/parsegate/hw/rtl"
)

// halfPeriod is in nanoseconds. The figure means nothing: a design has no timing here.
const halfPeriod = 5

// inputs gives the ports that a script drives.
func inputs(p rtl.Ports) []rtl.Port {
	all := append([]rtl.Port{p.Reset, p.Valid, p.Last, p.Keep, p.Data}, p.Inputs...)
	return slices.DeleteFunc(all, func(port rtl.Port) bool { return port.Name == "" })
}

// outputs gives the ports that a Result holds.
func outputs(p rtl.Ports) []rtl.Port {
	all := append([]rtl.Port{p.Result, p.Accepted}, p.Members...)
	return slices.DeleteFunc(all, func(port rtl.Port) bool { return port.Name == "" })
}

// onWire turns a value into the level of a port, and back. nil stays undefined.
func onWire(port rtl.Port, value *big.Int) *big.Int {
	if port.Inverted && value != nil {
		return new(big.Int).Xor(value, big.NewInt(1))
	}
	return value
}

func bit(high bool) *big.Int { return new(big.Int).SetUint64(level(high)) }

// driven gives the level of an input during a clock.
func driven(p rtl.Ports, port rtl.Port, clock Clock, reset bool) *big.Int {
	value := new(big.Int)
	switch port.Name {
	case p.Reset.Name:
		value = bit(reset)
	case p.Valid.Name:
		value = bit(clock.Valid)
	case p.Last.Name:
		value = bit(clock.Last)
	case p.Keep.Name:
		for i, kept := range clock.Keep {
			value.SetBit(value, i, uint(level(kept)))
		}
	case p.Data.Name:
		lanes := slices.Clone(clock.Data)
		slices.Reverse(lanes)
		value.SetBytes(lanes)
	default:
		if port.Tied != nil {
			return port.Tied
		}
		for i := range port.Width {
			value.SetBit(value, i, uint(clock.Others[rtl.LimbName(port.Name, i&^63)]>>(i%64)&1))
		}
	}
	return onWire(port, value)
}

// dump is a value change dump, as in IEEE 1364-2005, clause 18. Signals are numbered as they are declared.
type dump struct {
	bytes.Buffer
	// shown has the latest value of each signal, and next is the one that show speaks of.
	shown []string
	next  int
}

func (d *dump) declare(kind, name string, width int) {
	name = strings.ReplaceAll(name, " ", "_")
	fmt.Fprintf(&d.Buffer, "$var %s %d s%d %s $end\n", kind, width, len(d.shown), name)
	d.shown = append(d.shown, "")
}

func (d *dump) show(value *big.Int) {
	text := "x"
	if value != nil {
		text = value.Text(2)
	}
	if d.shown[d.next] != text {
		fmt.Fprintf(&d.Buffer, "b%s s%d\n", text, d.next)
	}
	d.shown[d.next] = text
	d.next++
}

// Waveform gives a run as a VCD file: the ports, and the registers that the result depends on. The members are
// shown only while there is a result.
func Waveform(design *rtl.Design, circuit *rtl.Circuit, script Script) []byte {
	p, d := design.Ports(), new(dump)
	d.WriteString("$timescale 1ns $end\n$scope module ports $end\n")
	d.declare("wire", rtl.ClockPort, 1)
	for _, port := range slices.Concat(inputs(p), outputs(p)) {
		d.declare("wire", port.Name, port.Width)
	}
	d.WriteString("$upscope $end\n$scope module registers $end\n")
	for _, register := range circuit.Registers {
		d.declare("reg", rtl.NameOf(register.Symbol), register.Symbol.Width)
	}
	d.WriteString("$upscope $end\n$enddefinitions $end\n")
	model := NewModel(circuit)
	model.Start(script.Initial)
	for i, clock := range append([]Clock{Idle(p.Bytes())}, script.Clocks...) {
		isReset := i == 0
		var held []*big.Int
		for _, register := range circuit.Registers {
			value := model.held(register)
			if isReset {
				value = startValue(circuit, register, script.Initial)
			}
			held = append(held, new(big.Int).SetUint64(value))
		}
		var result *Result
		if !isReset {
			result, _ = model.Step(clock)
		}
		// Each clock begins with a rising edge, which takes in the inputs of the one before.
		fmt.Fprintf(&d.Buffer, "#%d\n", 2*i*halfPeriod)
		d.next = 0
		d.show(bit(true))
		for _, port := range inputs(p) {
			d.show(driven(p, port, clock, isReset))
		}
		d.showResult(p, result)
		for _, value := range held {
			d.show(value)
		}
		fmt.Fprintf(&d.Buffer, "#%d\n", (2*i+1)*halfPeriod)
		d.next = 0
		d.show(bit(false))
	}
	return d.Bytes()
}

func (d *dump) showResult(p rtl.Ports, result *Result) {
	if result == nil {
		result = &Result{Valid: bit(false), Members: make([]*big.Int, len(p.Members))}
	}
	values := []*big.Int{result.Valid}
	if p.Accepted.Name != "" {
		values = append(values, result.Accepted)
	}
	values = append(values, result.Members...)
	for i, port := range outputs(p) {
		d.show(onWire(port, values[i]))
	}
}
