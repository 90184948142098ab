package deploy

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/equiv/check"
	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/internal/option"
)

// handsOn reports whether something after the parser is to read its record.
func (o *PrepareOptions) handsOn() bool { return o.Next != nil || o.NextSlot || o.Metadata }

// validate refuses options that would be ignored, or that contradict each other.
func (o *PrepareOptions) validate(parser *check.Parser) error {
	for _, given := range []*check.Parser{parser, cmp.Or(o.Reference, parser)} {
		if err := given.Input().NeedSpecOrObject(); err != nil {
			return err
		}
	}
	adjustsComparison := o.Compare != claim.CompareFields || o.Errors || len(o.Pair) > 0
	needsCompiler := o.handsOn() || o.SampleEvery != 0
	switch {
	case o.Reference != nil && o.Reference.IsObject():
		return fmt.Errorf("%s: this is an object; a reference is a P4 spec", option.Reference.With(o.Reference.Name()))
	case o.Reference == nil && parser.IsObject():
		return fmt.Errorf("%s: an object is deployed only with a proof; name its spec with %s",
			parser.Name(), option.Reference)
	case o.Reference == nil && adjustsComparison:
		return fmt.Errorf("%s, %s and %s adjust the comparison with %s, and there is none",
			option.DeployCompare, option.DeployErrors, option.DeployPair, option.Reference)
	case len(o.Ignore) > 0 && !parser.IsObject():
		return fmt.Errorf("%s applies to objects; a spec has no effects", option.DeployIgnore)
	case o.Next != nil && !o.Next.IsObject():
		return fmt.Errorf("%s: this is not an XDP object", option.Next.With(o.Next.Name()))
	case len(o.AllowDrop) > 0 && !o.Enforce:
		return fmt.Errorf("%s goes with %s; without it nothing is dropped", option.AllowDrop, option.Enforce)
	case parser.IsObject() && needsCompiler:
		return fmt.Errorf("%s: an object is attached as it is; %s, %s and %s need a spec",
			parser.Name(), option.Next, option.Metadata, option.SampleEvery)
	case parser.IsObject() && o.CountBy != "":
		return fmt.Errorf("%s: an object is attached as it is; %s needs a spec", parser.Name(), option.CountBy)
	case parser.IsObject():
		if err := o.checkObject(parser); err != nil {
			return err
		}
	case o.Mode == Offload && (needsCompiler || claim.ExportsAny(o.Export)):
		return errors.New("an offloaded parser has no record, samples, metadata or next program: " +
			"the kernel offloads only plain array and hash maps")
	}
	return checkKinds(o.AllowDrop)
}

// checkObject refuses whatever would make the proof about something other than what then runs.
func (o *PrepareOptions) checkObject(code *check.Parser) error {
	variant, reading := code.Input().Variant(), code.Options()
	drops := variant == nil || variant.Enforce
	switch {
	case drops && !o.Enforce:
		return fmt.Errorf("%s drops the packets that it rejects, so it cannot only observe; "+
			"add %s, or deploy %s first to see what would be dropped", code.Name(), option.Enforce, o.Reference.Name())
	case !drops && o.Enforce:
		return fmt.Errorf("%s was compiled to observe, so it cannot enforce", code.Name())
	case reading.At != "" || reading.EmptyMaps:
		return fmt.Errorf("%s and %s leave part of what the object does unproven, so they cannot go with deploy",
			option.At, option.EmptyMaps)
	}
	for _, action := range reading.Accept {
		name := strings.TrimPrefix(strings.ToLower(action), "xdp_")
		if !slices.Contains([]string{"pass", "tx", "redirect"}, name) {
			return fmt.Errorf("%s: a deployed object accepts with pass, tx or redirect", option.Accept.With(action))
		}
	}
	file, err := object.Read(code.Name(), code.Object())
	if err != nil {
		return err
	}
	if err := checkProgram(file, reading.Program); err != nil {
		return err
	}
	for _, assignment := range reading.Set {
		name, value, _ := strings.Cut(assignment, "=")
		global := file.Global(name)
		if global == nil || value != "default" || !object.IsReadOnly(global.Section) {
			return fmt.Errorf("%s: the object is attached as it is, so only a constant can be fixed, "+
				"and only as %s=default", option.Set.With(assignment), name)
		}
	}
	return nil
}
