package deploy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/hw"
	"github.com/parsegate/parsegate/internal/shell"
)

// This file holds what a proof assumes of a device against the device, and against those beneath it.
// The rules follow net/core/dev.c and the drivers of Linux 6.12.

// The EtherTypes of VLAN tags.
const (
	CustomerTag = 0x8100
	ServiceTag  = 0x88a8
)

// The offloads that take a tag out of a frame, and those that leave it out, by the tag's EtherType.
var (
	strippers = map[uint16]string{CustomerTag: hw.StripVLAN, ServiceTag: hw.StripServiceVLAN}
	inserters = map[uint16]string{CustomerTag: hw.InsertVLAN, ServiceTag: hw.InsertServiceVLAN}
)

// uncovered lists the ways in which the device's frames lie outside the proof, each with its remedy.
func uncovered(nic *hw.NIC, d *Description) []string {
	if !nic.Ethernet {
		return []string{"its frames have no Ethernet header; deploy on the Ethernet device beneath it"}
	}
	if d.Mode.IsTC() {
		return uncoveredAtTC(nic, d)
	}
	return slices.Concat(hiddenTags(nic, d), mergedFrames(nic, d), oversizedFrames(nic, d))
}

// hiddenTags lists what keeps a tag that matters from the parser.
func hiddenTags(nic *hw.NIC, d *Description) (problems []string) {
	if len(d.VLANTags) == 0 {
		return nil
	}
	// The stack untags a frame for the device that received it, before it hands the frame upwards.
	if nic.Stacked && d.Mode == Generic {
		return []string{"the kernel removes the outer VLAN tag before a frame reaches " + nic.Name +
			", and the spec's result depends on that tag; " + deployBeneath(nic)}
	}
	// A bond runs a native program in its members, and its own setting does not reach them.
	for _, receiver := range nic.Receivers() {
		var stripping, withholding []hw.Offload
		for _, tag := range d.VLANTags {
			stripping = append(stripping, receiver.Offload(strippers[tag]))
			if peer := receiver.Peer; peer != nil && peer.SendsTags {
				withholding = append(withholding, peer.Offload(inserters[tag]))
			}
		}
		const effect = " hides tags on which the spec's result depends"
		problems = append(problems, turnOff(receiver.Name, "VLAN stripping"+effect, stripping...)...)
		if len(withholding) > 0 {
			problems = append(problems, turnOff(receiver.Peer.Name, "the peer's VLAN offload"+effect, withholding...)...)
		}
	}
	return problems
}

func deployBeneath(nic *hw.NIC) string {
	var names []string
	for _, receiver := range nic.Receivers() {
		names = append(names, receiver.Name)
	}
	if len(names) == 0 {
		return "deploy on the devices beneath it"
	}
	return "deploy beneath it, on " + strings.Join(names, " and ")
}

// mergedFrames lists what can hand the parser a frame of many segments, unless the proof covers those.
func mergedFrames(nic *hw.NIC, d *Description) (problems []string) {
	if d.Mode != Generic {
		for _, receiver := range nic.Receivers() {
			const why = "large receive offload merges segments into frames of any length"
			problems = append(problems, turnOff(receiver.Name, why, receiver.Offload(hw.LargeReceive))...)
		}
	}
	// The kernel joins such a frame's buffers, unless the program says that it need not.
	needsOneBuffer := d.Fragments && (d.FirstBuffer == nil || *d.FirstBuffer > pageBuffer())
	if d.MaxFrame >= claim.LongestFrame && !needsOneBuffer {
		return problems
	}
	covered := fmt.Sprintf("the parser is proven only for frames of up to %d bytes, but ", d.MaxFrame)
	if needsOneBuffer {
		covered = "the parser is proven only for frames in one buffer, but "
	}
	for _, source := range mergers(nic, d.Mode) {
		problems = append(problems, covered+source)
	}
	return problems
}

// mergers lists the sources of frames that no MTU bounds, for a parser on nic.
func mergers(nic *hw.NIC, mode Mode) (sources []string) {
	if mode.IsTC() {
		return []string{"TC sees packets of many segments"}
	}
	if mode == Generic {
		return mergersBelow(nic, nic)
	}
	// A driver runs the parser before GRO, and a veth makes its peer segment. Only a tap falls back
	// to generic XDP, for whatever does not fit a page.
	for _, receiver := range nic.Receivers() {
		if receiver.Kind == hw.Tap {
			sources = append(sources, receiver.Name+" passes on frames of any length that are written to it")
		}
	}
	return sources
}

// mergersBelow gives the sources at and beneath device, for a parser in generic mode on top.
func mergersBelow(top, device *hw.NIC) (sources []string) {
	var merging []hw.Offload
	// A device with a generic program skips GRO. Those beneath it do not.
	if device != top {
		merging = append(merging, device.Offload(hw.SoftwareGRO))
	}
	// The first attach turns off what it can: LRO all the way down, and hardware GRO on top.
	willAttach := top.Program == nil
	if lro := device.Offload(hw.LargeReceive); lro.Fixed || !willAttach {
		merging = append(merging, lro)
	}
	if gro := device.Offload(hw.HardwareGRO); gro.Fixed || !willAttach || device != top {
		merging = append(merging, gro)
	}

	for i := range device.Beneath {
		sources = append(sources, mergersBelow(top, &device.Beneath[i])...)
	}
	switch {
	case onlyPassesOn(device):
		return sources
	case device.Peer != nil:
		var segmenting []hw.Offload
		for _, name := range []string{hw.SegmentTCP, hw.SegmentTCP6, hw.SegmentUDP, hw.SegmentSCTP} {
			segmenting = append(segmenting, device.Peer.Offload(name))
		}
		sources = turnOff(device.Peer.Name, "segmentation offload on "+device.Peer.Name+" sends longer ones", segmenting...)
	case !isWired(device):
		return []string{"in generic mode " + device.Name + " gets longer ones from local senders; " +
			"use native mode on a device that has it, or bound the spec's loops"}
	}
	return append(sources, turnOff(device.Name, device.Name+" merges segments into longer ones", merging...)...)
}

// onlyPassesOn reports whether all of a device's frames come from devices that can be seen beneath it.
// A macvlan also gets those of its siblings.
func onlyPassesOn(device *hw.NIC) bool {
	return slices.Contains([]string{hw.Bond, hw.Bridge, hw.Team, hw.VLAN}, device.Kind) && !device.Elsewhere
}

// isWired reports whether a device's frames arrive one by one, unless it says that it merges them.
// Loopback has no bus. Xen's vif takes unsegmented frames from its host, and has no switch for that.
func isWired(device *hw.NIC) bool {
	return device.Kind == "" && device.Bus != "" && device.Driver != "vif"
}

// turnOff gives one problem with its remedy, or none if the offloads are all known to be off.
func turnOff(device, why string, offloads ...hw.Offload) []string {
	// ethtool -K takes the kernel's names too, but these are the ones that people know.
	short := strings.NewReplacer(hw.StripVLAN, "rxvlan", hw.InsertVLAN, "txvlan")
	var settings []string
	for _, offload := range offloads {
		switch {
		case offload.On == hw.Unknown:
			return []string{fmt.Sprintf("%s, unless %s is off, and %s does not say", why, offload.Name, device)}
		case offload.On == hw.Yes && offload.Fixed:
			return []string{fmt.Sprintf("%s, and the driver of %s cannot turn that off", why, device)}
		case offload.On == hw.Yes:
			settings = append(settings, short.Replace(offload.Name), "off")
		}
	}
	if len(settings) == 0 {
		return nil
	}
	command := shell.Command(append([]string{"ethtool", "-K", device}, settings...)...)
	return []string{why + "; run: " + inThisNamespace(command)}
}
