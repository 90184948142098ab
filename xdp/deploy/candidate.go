package deploy

import (
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/cilium/ebpf"

	"github.com/parsegate/parsegate/ebpf/lift"
	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/internal/option"
)

// check refuses a candidate that no device could take.
func (c *Candidate) check() error {
	if c.Proof == nil || c.Proof.Object() == nil {
		return errors.New("only a proof about an object can be attached")
	}
	parser, err := object.Read(c.Source, c.Proof.Object())
	if err != nil {
		return err
	}
	if err := checkProgram(parser, c.Proof.Statement().Input(claim.Right).Options().Program, c.Mode); err != nil {
		return err
	}
	if c.Next == nil {
		return nil
	}
	if parser.Maps[object.NextMap] == nil {
		return fmt.Errorf("%s has no slot for a next program", c.Source)
	}
	next, err := object.Read(c.NextSource, c.Next)
	if err != nil {
		return err
	}
	if err := checkProgram(next, "", c.Mode); err != nil {
		return err
	}
	program, err := lift.ChooseProgram(next, "", c.Mode.IsTC())
	if err != nil {
		return err
	}
	if c.Fragments && !program.Fragments {
		return fmt.Errorf("%s: the parser takes frames of several buffers, so the next program must be in "+
			"section xdp.frags too", c.NextSource)
	}
	if next.Maps[object.RecordMap] == nil {
		return nil
	}
	return sameRecord(parser, next)
}

// checkProgram makes sure that the name picks one program of the kind that a mode runs. A proof can also be
// about another kind, about a function, or about all of an object's programs.
func checkProgram(file *object.Object, name string, mode Mode) error {
	if file.Build != nil && file.Build.Function || slices.Contains(file.Functions(), name) {
		return fmt.Errorf("%s: a function cannot be attached, only a program that calls it", file.Name)
	}
	if !mode.IsTC() {
		_, err := file.Program(name)
		return err
	}
	program, err := file.PacketProgram(name)
	if err == nil && program.Type != ebpf.SchedCLS {
		return fmt.Errorf("%s: %s is not a TC classifier, so it cannot run at %v", file.Name, program.Name, mode)
	}
	return err
}

// sameRecord keeps the next program from reading the record through an outdated struct.
func sameRecord(parser, next *object.Object) error {
	written, err := parser.Record("")
	if err != nil {
		return err
	}
	read, err := next.Record("")
	if err != nil {
		return err
	}
	mismatch := func(format string, args ...any) error {
		return fmt.Errorf("%s: its record is not the one that %s fills: %s; "+
			"compile it against the C header of a build with the same %s",
			next.Name, parser.Name, fmt.Sprintf(format, args...), option.DeployExport)
	}
	spec := next.Maps[object.RecordMap]
	if read == nil || written == nil || spec.Type != ebpf.PerCPUArray || spec.MaxEntries != 1 {
		return mismatch("it must be a per-CPU array of one slot")
	}
	if read.Size != written.Size {
		return mismatch("it has %d bytes, not %d", read.Size, written.Size)
	}
	for _, member := range read.Members {
		same := func(m object.Member) bool {
			// A member whose name C reserves has an underscore added in the header.
			return plainPath(m.Path) == plainPath(member.Path) && m.Offset == member.Offset && m.Width == member.Width
		}
		if !slices.ContainsFunc(written.Members, same) {
			return mismatch("there is no %s of %d bits at byte %d", member.Path, member.Width, member.Offset)
		}
	}
	return nil
}

var trailingUnderscores = regexp.MustCompile(`_+\b`)

func plainPath(path string) string { return trailingUnderscores.ReplaceAllString(path, "") }
