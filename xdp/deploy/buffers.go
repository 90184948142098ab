package deploy

import (
	"fmt"
	"os"
	"slices"
	"strconv"

	"github.com/parsegate/parsegate/hw"
	"github.com/parsegate/parsegate/internal/option"
	"github.com/parsegate/parsegate/internal/shell"
)

// This file holds the lengths that a proof covers against the MTUs of a device and of those beneath it.
// Nothing holds a frame that is on its way up to the MTU of a higher device.

const (
	// frameOverhead is what a frame may have beyond the MTU: an Ethernet header and two VLAN tags.
	frameOverhead = 14 + 2*4
	checkSequence = 4
	// bufferOverhead is what a page loses to XDP_PACKET_HEADROOM and to struct skb_shared_info.
	bufferOverhead = 256 + 320
)

// pageBuffer is the most of a frame that one page holds.
func pageBuffer() int { return os.Getpagesize() - bufferOverhead }

func overheadOf(receiver *hw.NIC) int {
	if receiver.Offload(hw.KeepFCS).On == hw.Yes {
		return frameOverhead + checkSequence
	}
	return frameOverhead
}

// oneBufferMTU is the largest MTU at which a receiver takes a program for one buffer, and shows it whole frames.
func oneBufferMTU(receiver *hw.NIC, mode Mode) int {
	// A veth lets through more than its own limit allows for, and then splits the frame for any program.
	if most := receiver.Native.MaxMTU; most != nil && mode == Native && receiver.Kind != hw.Veth {
		return *most
	}
	return pageBuffer() - overheadOf(receiver)
}

// peerIsTooLong reports whether a veth refuses a program for one buffer because of its peer's MTU.
func peerIsTooLong(receiver *hw.NIC) bool {
	return receiver.Peer != nil && receiver.Native.MaxMTU != nil && receiver.Peer.MTU > *receiver.Native.MaxMTU
}

// needsSeveralBuffers reports whether only a program for several buffers can run natively on a device.
func needsSeveralBuffers(nic *hw.NIC) bool {
	return slices.ContainsFunc(nic.Receivers(), func(receiver *hw.NIC) bool {
		return receiver.MTU > oneBufferMTU(receiver, Native) || peerIsTooLong(receiver)
	})
}

// splitsEarly reports whether a receiver may split frames for a native program that takes several buffers,
// even if its MTU does not call for one.
func splitsEarly(receiver *hw.NIC) bool {
	return receiver.Native.SplitsAbove != nil && receiver.MTU > *receiver.Native.SplitsAbove
}

// splitFrames lists the devices whose MTU is more than one buffer holds, unless the parser can take that.
func splitFrames(nic *hw.NIC, d *Description) (problems []string) {
	// In generic mode the kernel joins a frame's buffers, unless the program says that it need not.
	// A NIC's own limit is on how far a program reads, and its driver tests that.
	if d.Mode.IsTC() || d.Mode == Offload || d.Mode == Generic && !d.Fragments {
		return nil
	}
	for _, receiver := range nic.Receivers() {
		most := oneBufferMTU(receiver, d.Mode)
		why := whyNotSplit(receiver, d)
		if d.Mode == Native && d.Fragments && splitsEarly(receiver) {
			most = min(most, *receiver.Native.SplitsAbove)
		}
		switch {
		case receiver.MTU <= most || why == "":
		case most == 0:
			problems = append(problems, "at any MTU a frame can be split over several buffers, and "+why)
		default:
			lower := setMTU(mtuOwner(nic, receiver), min(most, d.MaxFrame-overheadOf(receiver)))
			problems = append(problems, fmt.Sprintf("at MTU %d a frame can be split over several buffers, and %s; run: %s",
				receiver.MTU, why, lower))
		}
		if d.Mode == Native && !d.Fragments && peerIsTooLong(receiver) {
			problems = append(problems, fmt.Sprintf("at its peer's MTU of %d, %s takes no program for one buffer; run: %s",
				receiver.Peer.MTU, receiver.Name, setMTU(receiver.Peer.Name, most)))
		}
	}
	return slices.Compact(problems)
}

// whyNotSplit is empty if the proof covers the frames that a receiver splits.
func whyNotSplit(receiver *hw.NIC, d *Description) string {
	first := receiver.Native.FirstBuffer
	if d.Mode == Generic {
		first = new(pageBuffer()) // skb_pp_cow_data
	}
	switch {
	case d.Mode == Native && receiver.Native.MultiBuffer == hw.No:
		return "the driver takes no program for those"
	case !d.Fragments:
		return "the parser is not an xdp.frags program"
	case d.FirstBuffer == nil:
		return "the parser is proven only for frames in one buffer"
	case *d.FirstBuffer == 0:
		return ""
	case first == nil:
		return fmt.Sprintf("the parser needs %d bytes in the first, which the driver is not known to give", *d.FirstBuffer)
	case *first < *d.FirstBuffer:
		return fmt.Sprintf("the parser needs %d bytes in the first, where the driver may put %d", *d.FirstBuffer, *first)
	}
	return ""
}

// oversizedFrames lists the devices whose MTU lets through more than the proof covers.
func oversizedFrames(nic *hw.NIC, d *Description) (problems []string) {
	// Their remedies take the proof's length into account.
	if split := splitFrames(nic, d); len(split) > 0 {
		return split
	}
	for _, receiver := range nic.Receivers() {
		overhead := overheadOf(receiver)
		if longest := receiver.MTU + overhead; longest > d.MaxFrame {
			problems = append(problems, fmt.Sprintf(
				"at MTU %d a frame can have %d bytes, and %d are proven; deploy with %s, or run: %s",
				receiver.MTU, longest, d.MaxFrame, option.DeployMaxFrame.With(strconv.Itoa(longest)),
				setMTU(mtuOwner(nic, receiver), d.MaxFrame-overhead)))
		}
	}
	return slices.Compact(problems)
}

func setMTU(device string, mtu int) string {
	return inThisNamespace(shell.Command("ip", "link", "set", "dev", device, "mtu", strconv.Itoa(mtu)))
}

// mtuOwner names the device on which a receiver's MTU is set. A bond sets that of all its members.
func mtuOwner(nic, receiver *hw.NIC) string {
	if nic.Kind == hw.Bond && nic.MTU == receiver.MTU {
		return nic.Name
	}
	return receiver.Name
}
