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
	if err := o.checkTC(parser); err != nil {
		return err
	}
	adjustsComparison := o.Compare != claim.CompareFields || o.Errors || len(o.Pair) > 0
	needsCompiler := o.handsOn() || o.SampleEvery != 0
	switch {
	case o.Reference == nil && parser.IsObject():
		return fmt.Errorf("%s: an object is deployed only with a proof; name its spec or its last version with %s",
			parser.Name(), option.Reference)
	case o.Reference == nil && adjustsComparison:
		return fmt.Errorf("%s, %s and %s adjust the comparison with %s, and there is none",
			option.DeployCompare, option.DeployErrors, option.DeployPair, option.Reference)
	case o.Reference == nil && len(o.Assume)+len(o.Require) > 0:
		return fmt.Errorf("%s and %s adjust the comparison with %s, and there is none",
			option.DeployAssume, option.DeployRequire, option.Reference)
	case len(o.Ignore) > 0 && !parser.IsObject() && !cmp.Or(o.Reference, parser).IsObject():
		return fmt.Errorf("%s applies to objects; a spec has no effects", option.DeployIgnore)
	case o.Next != nil && !o.Next.IsObject():
		return fmt.Errorf("%s: this is not an object", option.Next.With(o.Next.Name()))
	case o.Frags && (parser.IsObject() || o.Mode != Native && o.Mode != Generic):
		return fmt.Errorf("%s says how to compile a spec for XDP in native or generic mode", option.DeployFrags)
	case o.Share && o.Mode == Offload:
		return fmt.Errorf("%s cannot go with %s: a NIC runs one program", option.Share, option.Mode.With("offload"))
	case len(o.AllowDrop) > 0 && !o.Enforce:
		return fmt.Errorf("%s goes with %s; without it nothing is dropped", option.AllowDrop, option.Enforce)
	case parser.IsObject() && needsCompiler:
		return fmt.Errorf("%s: an object is attached as it is; %s, %s and %s need a spec",
			parser.Name(), option.Next, option.Metadata, option.SampleEvery)
	case parser.IsObject() && (o.CountBy != "" || len(o.Live) > 0):
		return fmt.Errorf("%s: an object is attached as it is; %s and %s need a spec",
			parser.Name(), option.CountBy, option.DeployLive)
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

// variantOf gives what an object was compiled to do, if the proof against the reference covers that.
func (o *PrepareOptions) variantOf(code *check.Parser) *object.Variant {
	if o.Reference.IsObject() {
		return nil
	}
	return code.Input().Variant()
}

// checkObject refuses an object that cannot be attached as the options say.
func (o *PrepareOptions) checkObject(code *check.Parser) error {
	variant, reading := o.variantOf(code), code.Options()
	drops := variant == nil || variant.Enforce
	switch {
	case drops && !o.Enforce && o.Reference.IsObject():
		return fmt.Errorf("%s acts on packets by itself, so it cannot only observe; add %s", code.Name(), option.Enforce)
	case drops && !o.Enforce:
		return fmt.Errorf("%s drops the packets that it rejects, so it cannot only observe; "+
			"add %s, or deploy %s first to see what would be dropped", code.Name(), option.Enforce, o.Reference.Name())
	case !drops && o.Enforce:
		return fmt.Errorf("%s was compiled to observe, so it cannot enforce", code.Name())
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
	for _, assignment := range reading.Set {
		name, _, _ := strings.Cut(assignment, "=")
		global := file.Global(name)
		if global == nil || !object.IsReadOnly(global.Section) {
			return fmt.Errorf("%s: it can change while the object is attached, so only a constant can be fixed",
				option.Set.With(assignment))
		}
	}
	return checkProgram(file, reading.Program, o.Mode)
}
