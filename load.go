package parsegate

import (
	"context"

	"github.com/parsegate/parsegate/equiv/check"
	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/hw/rtl"
	"github.com/parsegate/parsegate/internal/diag"
)

type (
	// Parser is a P4 spec or an object, with the options that it was loaded with. It never changes,
	// and is safe for concurrent use.
	Parser = check.Parser
	// LoadOptions say how to read a parser. The zero value works.
	LoadOptions = claim.LoadOptions
	// SpecOptions apply to a P4 spec.
	SpecOptions = claim.SpecOptions
	// ObjectOptions apply to an object.
	ObjectOptions = claim.ObjectOptions
	// DesignOptions apply to Verilog and BTOR2.
	DesignOptions = rtl.Options
	// Unspecified says what reading an invalid header or an unset value gives.
	Unspecified = claim.Unspecified
	// MachineError says that this machine lacks a privilege, a kernel feature or a device.
	MachineError = diag.MachineError
)

const (
	Any   = claim.Any   // a new arbitrary value at each read, as the P4 standard has it
	Stale = claim.Stale // what was last written, and before that an arbitrary value
	Zero  = claim.Zero  // what was last written, and before that zero
)

// Load reads a P4 spec or an object. It tells which by the contents.
func Load(path string, options LoadOptions) (*Parser, error) { return check.Load(path, options) }

// LoadBytes is Load for a file that is already in memory. Positions and includes go by name.
func LoadBytes(name string, data []byte, options LoadOptions) (*Parser, error) {
	return check.LoadBytes(name, data, options)
}

// LoadPair reads the two sides of a check. Unlike with Load, a name in Set need be known to only
// one of them.
func LoadPair(paths [2]string, options [2]LoadOptions) (left, right *Parser, err error) {
	sides, err := check.LoadAll(paths[:], options[:])
	if err != nil {
		return nil, nil, err
	}
	return sides[0], sides[1], nil
}

// LoadPath reads the stages of a packet's path. A name in Set need be known to only one of them.
func LoadPath(paths []string, options []LoadOptions) ([]*Parser, error) {
	return check.LoadAll(paths, options)
}

// LoadContext is LoadPath for files that may be Verilog, which Yosys can take long to read. The end of ctx
// stops it.
func LoadContext(ctx context.Context, paths []string, options []LoadOptions) ([]*Parser, error) {
	return check.LoadContext(ctx, paths, options)
}
