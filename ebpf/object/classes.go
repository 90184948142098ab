package object

import (
	"maps"

	"github.com/parsegate/parsegate/p4/valueset"
)

// ClassesMap is a per-CPU array of Tally, with a slot for each class of Variant.CountBy.
const ClassesMap = "classes"

// MaxClassBits keeps that array within a megabyte for each CPU.
const MaxClassBits = 16

// Tally counts the accepted packets of one class, and the bytes of their frames.
type Tally struct {
	Packets uint64 `json:"packets"`
	Bytes   uint64 `json:"bytes"`
}

// Classes sorts accepted packets by an output of the spec. The slot of a class is the low Width bits of
// that output.
type Classes struct {
	// Output is the output's path.
	Output string `json:"output"`
	valueset.Field
	// InHeader adds a last slot, for the packets in which the output's header is invalid.
	InHeader bool `json:"in_header,omitempty"`
}

// Clone gives a copy that shares nothing with c, which may be nil.
func (c *Classes) Clone() *Classes {
	if c == nil {
		return nil
	}
	clone := *c
	clone.Names = maps.Clone(c.Names)
	return &clone
}

// InvalidSlot is the slot that InHeader adds.
func (c *Classes) InvalidSlot() int { return 1 << c.Width }

// Slots counts the classes.
func (c *Classes) Slots() int {
	if c.InHeader {
		return c.InvalidSlot() + 1
	}
	return c.InvalidSlot()
}
