package deploy

import (
	"errors"
	"fmt"
	"slices"

	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/equiv/check"
	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/hw"
	"github.com/parsegate/parsegate/internal/option"
)

// This file has what sets a deployment at TC apart. tcx.go and clsact_linux.go attach it.

// hook gives the kernel's hook for a mode.
func (m Mode) hook() object.Hook {
	switch m {
	case TCIngress:
		return object.HookTCIngress
	case TCEgress:
		return object.HookTCEgress
	default:
		return object.HookXDP
	}
}

// IsTC reports whether a parser in this mode is a TC program.
func (m Mode) IsTC() bool { return m.hook().Kind() == object.TC }

// tcHookOf gives the best way that this kernel has to attach in a mode.
func tcHookOf(mode Mode) hook {
	if hasTCX() {
		return tcxHook{mode}
	}
	return clsactHook{mode}
}

// checkTC refuses options that a deployment at TC cannot meet.
func (o *PrepareOptions) checkTC(parser *check.Parser) error {
	if !o.Mode.IsTC() {
		return nil
	}
	hook := option.Hook.With(o.Mode.String())
	switch {
	case o.Share:
		return fmt.Errorf("%s is for XDP: with %s, other programs can always run after the parser", option.Share, hook)
	case o.Metadata:
		return fmt.Errorf("%s is for XDP: with %s, %s hands the record to a TC program", option.Metadata, hook, option.Next)
	case parser.IsObject() && o.Reference != nil && !o.Reference.IsObject() && !parser.Input().Shape().Scattered():
		return errors.New(parser.Name() + ": against a spec, a TC program that parsegate did not compile is proven " +
			"only for linear packets with their tags in place, which no device promises; deploy the spec, " +
			"or name the program's last version with " + string(option.Reference))
	}
	return nil
}

// uncoveredAtTC is uncovered for an Ethernet device. The proof covers any split, and a tag that is held apart.
func uncoveredAtTC(nic *hw.NIC, d *Description) (problems []string) {
	if len(d.VLANTags) > 0 && dropsTags(nic) {
		problems = append(problems, "on "+nic.Name+" a frame lacks the tag of its VLAN, "+
			"and the spec's result depends on that tag; "+deployBeneath(nic))
	}
	if d.MaxFrame < claim.LongestFrame {
		problems = append(problems, fmt.Sprintf("the parser is proven only for frames of up to %d bytes, "+
			"but TC sees packets of many segments, whatever the MTU; deploy without %s", d.MaxFrame, option.DeployMaxFrame))
	}
	return problems
}

// dropsTags reports whether frames pass a VLAN device between the wire and nic. Other stacked devices
// leave a tag with the packet.
func dropsTags(nic *hw.NIC) bool {
	return nic.Kind == hw.VLAN || slices.ContainsFunc(nic.Beneath, func(lower hw.NIC) bool { return dropsTags(&lower) })
}

// withTCAdvice ends the problems of a parser at XDP with the way round them all, if there is one.
func withTCAdvice(problems []string, nic *hw.NIC, d *Description) []string {
	atTC := Description{MaxFrame: claim.LongestFrame, VLANTags: d.VLANTags}
	if len(problems) == 0 || d.Mode.IsTC() || !nic.Ethernet || len(uncoveredAtTC(nic, &atTC)) > 0 {
		return problems
	}
	advice := "or leave the device as it is, and deploy a spec with %s, which sees each frame as it is on the wire"
	return append(problems, fmt.Sprintf(advice, option.Hook.With(TCIngress.String())))
}

// filterNote is the anchor of a clsact filter.
type filterNote struct {
	Index int `json:"index"`
	// MadeQdisc says that the device had no clsact qdisc before.
	MadeQdisc bool `json:"made_qdisc"`
}

// findStrayFilter takes up a clsact filter whose pins are gone. Unlike a link, it goes on running.
func (s *session) findStrayFilter(index int) (err error) {
	if s.link != nil || s.Current == nil || !s.Current.Mode.IsTC() || hasTCX() {
		return nil
	}
	stray, held, err := clsactHook{s.Current.Mode}.find(s.Pins, filterNote{Index: index})
	if stray != nil {
		s.link, s.held = stray, held
	}
	return err
}

// overtaken lists it as a problem if another program now runs before the parser, and so could pass it by.
func (s *session) overtaken() []string {
	ids := s.tcxPrograms()
	isFirst := len(ids) == 0 || ids[0] == s.held
	if filter, isFilter := s.link.(interface{ runsFirst() bool }); isFilter {
		isFirst = len(ids) == 0 && filter.runsFirst()
	}
	if isFirst || !s.Current.Enforces() {
		return nil
	}
	return []string{"another program now runs before the parser at " + s.Current.Mode.String() +
		", and a packet that it passes with TC_ACT_OK is not parsed"}
}
