package deploy

import (
	"cmp"
	"slices"

	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/equiv/check"
	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/hw"
	"github.com/parsegate/parsegate/xdp"
)

// This file is the part of Prepare that provides for frames in several buffers. buffers.go holds its
// results against a device.

// suitBuffers notes how a device splits frames, if it does.
func (o *PrepareOptions) suitBuffers(nic *hw.NIC) {
	needsFrags := o.Mode == Native && needsSeveralBuffers(nic)
	o.NeedsFrags = o.NeedsFrags || needsFrags
	var first int
	switch {
	case needsFrags, o.Mode == Native && slices.ContainsFunc(nic.Receivers(), splitsEarly):
		// Of a driver that does not say, nothing may be assumed.
		first = *cmp.Or(nic.Native.FirstBuffer, new(0))
	case o.Mode == Generic && (len(mergers(nic, Generic)) > 0 || needsSeveralBuffers(nic)):
		first = pageBuffer()
	default:
		return
	}
	o.FirstBuffer = new(min(first, *cmp.Or(o.FirstBuffer, &first)))
}

// compilesFrags reports whether a spec becomes an xdp.frags program. In generic mode it need not, for
// the kernel joins the buffers for any other.
func (o *PrepareOptions) compilesFrags() bool {
	return o.Frags || o.Mode == Native && o.NeedsFrags
}

// assumedFirstBuffer is what the claim about an object and its reference may take from the devices. It is
// nil unless that object is a hand-written xdp.frags program, and the reference a spec.
func (o *PrepareOptions) assumedFirstBuffer(code *check.Parser) *int {
	if o.Reference.IsObject() || code.Input().Shape().Frags || !takesFragments(code.Input()) {
		return nil
	}
	return o.FirstBuffer
}

func takesFragments(in *claim.Input) bool {
	file, err := object.Read(in.Name(), in.Object())
	if err != nil {
		return false
	}
	program, err := file.Program(in.Options().Program)
	return err == nil && program.Fragments
}

// provenFirstBuffer gives Description.FirstBuffer for a claim that holds.
func provenFirstBuffer(proven *claim.Statement, terms claim.Terms) *int {
	reference, code := proven.Input(claim.Left), proven.Input(claim.Right)
	switch {
	case terms.FirstBuffer != nil:
		return terms.FirstBuffer
	case reference.IsObject() && takesFragments(reference) && takesFragments(code):
		// The claim about two objects takes an Ethernet header to lie in the first buffer.
		return new(xdp.MinFrame)
	case !reference.IsObject() && code.Shape().Frags:
		return new(0)
	}
	return nil
}

// splittingDevices each change the options as a driver does at an MTU that one buffer cannot hold.
func splittingDevices(parser *check.Parser, options PrepareOptions) (devices []func(*PrepareOptions)) {
	var firstBuffers []int
	options.FirstBuffer = new(0)
	switch {
	case options.Mode == Native && !parser.IsObject() && !options.Frags:
		firstBuffers = []int{0} // a compiled parser is the same for all
	case !parser.IsObject() || options.assumedFirstBuffer(parser) == nil:
	case options.Mode == Native:
		firstBuffers = hw.FirstBuffers()
	case options.Mode == Generic:
		firstBuffers = []int{pageBuffer()}
	}
	for _, first := range firstBuffers {
		devices = append(devices, func(o *PrepareOptions) { o.NeedsFrags, o.FirstBuffer = true, &first })
	}
	return devices
}
