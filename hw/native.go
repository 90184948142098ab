package hw

import (
	"slices"

	"github.com/parsegate/parsegate/internal/option"
)

// Native says what a device's driver does with an XDP program in native mode. For a bond it says what
// all of the members do. What could not be told is nil, empty or Unknown.
type Native struct {
	// MaxMTU is the largest MTU for a program that takes frames in one buffer. For a veth it is the peer's.
	MaxMTU *int `json:"max_mtu"`
	// MultiBuffer says that a larger MTU works with a program that is declared as xdp.frags.
	MultiBuffer Answer `json:"multi_buffer"`
	// FirstBuffer is the least of a frame in several buffers that such a program can read directly.
	FirstBuffer *int `json:"first_buffer"`
	// SplitsAbove is set if such a program may be handed split frames at an MTU that one buffer would do for.
	// It is then the largest at which none is, or zero.
	SplitsAbove *int `json:"splits_above,omitempty"`
	// Metadata says that a program can put bytes in front of a frame.
	Metadata Answer `json:"metadata"`
	// Attach is what the first attach and the detach do to the device, and Swap what a replacement does.
	Attach Interruption `json:"attach"`
	Swap   Interruption `json:"swap"`
	// Obstacles would make the driver refuse any program now, whatever the MTU.
	Obstacles []Obstacle `json:"obstacles,omitempty"`
	// Needs is what else the driver demands, which cannot be read.
	Needs string `json:"needs,omitempty"`
}

// Interruption is what a change of program does to traffic. The greater is the worse.
type Interruption int

const (
	Untold   Interruption = iota
	Seamless              // no frame is lost
	Pauses                // frames wait in the device's queues, and are lost if those fill
	Stops                 // the device is stopped and started again
)

var interruptionNames = []string{"unknown", "seamless", "pauses", "stops"}

func (i Interruption) String() string {
	return [...]string{"could not tell", "loses no frame", "pauses the queues", "stops the device"}[i]
}

// MarshalText gives unknown, seamless, pauses or stops.
func (i Interruption) MarshalText() ([]byte, error) { return []byte(interruptionNames[i]), nil }

// UnmarshalText reads what MarshalText gives.
func (i *Interruption) UnmarshalText(text []byte) error {
	return option.Choose(i, interruptionNames, text)
}

// Obstacle is a reason for which a driver refuses a program.
type Obstacle struct {
	Why string `json:"why"`
	// Remedy is the words of a command that removes it, if there is one.
	Remedy []string `json:"remedy,omitempty"`
	// Doubtful says that the driver may take the program all the same.
	Doubtful bool `json:"doubtful,omitempty"`
}

// Channels are the queues of a device as ethtool -l counts them.
type Channels struct {
	Rx          int `json:"rx"`
	Tx          int `json:"tx"`
	Combined    int `json:"combined"`
	MaxRx       int `json:"max_rx"`
	MaxTx       int `json:"max_tx"`
	MaxCombined int `json:"max_combined"`
}

// host is what drivers' rules need to know of the machine.
type host struct{ pageSize, possibleCPUs int }

// consultTable fills in Native, and what the kernel left open of Modes. The devices beneath must be complete.
func (n *NIC) consultTable() {
	d, listed := drivers[n.Driver]
	switch {
	case listed:
		n.applyDriver(d)
	case n.Kind == Bond:
		n.Native = Native{MultiBuffer: Yes, Metadata: Yes, Attach: Seamless, Swap: Seamless}
		if n.bondLacksXDP != "" {
			why := n.Name + " has no native XDP " + n.bondLacksXDP + "; deploy on its members"
			n.Native.Obstacles = []Obstacle{{Why: why}}
		}
	case slices.Contains(withoutNativeXDP, n.Kind):
		n.Modes.Native = No
		return
	case n.reports("basic") == Yes:
		n.Native.MultiBuffer = n.reports("rx-sg")
		// Its buffers may be of any size: those of enetc hold 1,472 bytes.
		n.Native.SplitsAbove = new(0)
	}
	if n.Native.MultiBuffer != Yes {
		n.Native.SplitsAbove = nil
	}
	// A bond hands its program to its members, and a cloud's NIC to the faster function beneath it.
	if n.Kind != Bond && n.Kind != "" {
		return
	}
	for i := range n.Beneath {
		// A bond has no limits of its own to lower.
		n.takeIn(&n.Beneath[i], n.Kind == Bond && i == 0)
	}
}

// reports says whether the kernel lists an XDP feature for the device.
func (n *NIC) reports(feature string) Answer {
	if n.XDPFeatures == nil {
		return Unknown
	}
	return answer(slices.Contains(n.XDPFeatures, feature))
}

func (n *NIC) applyDriver(d driver) {
	n.Native = Native{Metadata: answer(d.metadata), Attach: d.attach, Swap: d.swap, Needs: d.needs}
	n.Native.SplitsAbove = d.splitsAbove
	if d.legacyMTU != 0 && n.privateFlags["legacy-rx"] {
		d.maxMTU, n.Native.Metadata = d.legacyMTU, No
	}
	if d.maxMTU != 0 && n.host.pageSize == tablePage {
		n.Native.MaxMTU, n.Native.FirstBuffer = &d.maxMTU, d.firstBuffer
	}
	for _, name := range d.refusedWith {
		if offload := n.Offload(name); offload.On == Yes {
			obstacle := Obstacle{Why: n.Name + " has no XDP while " + name + " is on"}
			if !offload.Fixed {
				obstacle.Remedy = []string{"ethtool", "-K", n.Name, name, "off"}
			}
			n.Native.Obstacles = append(n.Native.Obstacles, obstacle)
		}
	}
	if d.rule != nil {
		n.Native.Obstacles = append(n.Native.Obstacles, d.rule(n)...)
	}

	switch n.reports("basic") {
	case Yes:
		n.Native.MultiBuffer = n.reports("rx-sg")
	case No:
		// A driver withdraws all of its features for as long as something is in the way.
		n.Native.MultiBuffer = answer(d.multiBuffer != never)
		if len(n.Native.Obstacles) == 0 {
			why := n.Name + " reports no native XDP as it is set up"
			if d.needs != "" {
				why += ": it needs " + d.needs
			}
			n.Native.Obstacles = []Obstacle{{Why: why}}
		}
	case Unknown:
		n.Native.MultiBuffer = answer(d.multiBuffer == beforeReports)
		if n.Modes.Native == Unknown && !d.late {
			n.Modes.Native = answer(!slices.ContainsFunc(n.Native.Obstacles, Obstacle.isSure))
		}
	}
}

func (o Obstacle) isSure() bool { return !o.Doubtful }

// takeIn narrows what a device can do to what one beneath it can.
func (n *NIC) takeIn(lower *NIC, isFirstLimit bool) {
	ours, theirs := &n.Native, lower.Native
	if isFirstLimit {
		ours.MaxMTU, ours.FirstBuffer = theirs.MaxMTU, theirs.FirstBuffer
	}
	ours.MaxMTU, ours.FirstBuffer = least(ours.MaxMTU, theirs.MaxMTU), least(ours.FirstBuffer, theirs.FirstBuffer)
	ours.MultiBuffer, ours.Metadata = both(ours.MultiBuffer, theirs.MultiBuffer), both(ours.Metadata, theirs.Metadata)
	ours.Attach, ours.Swap = worse(ours.Attach, theirs.Attach), worse(ours.Swap, theirs.Swap)
	ours.Obstacles = append(ours.Obstacles, theirs.Obstacles...)
	if n.Kind != Bond {
		return
	}
	if drivers[lower.Driver].unbondable {
		why := "a bond cannot hand a program to " + lower.Described() + "; deploy on the members"
		ours.Obstacles = append(ours.Obstacles, Obstacle{Why: why})
	}
	if lower.Program != nil {
		ours.Obstacles = append(ours.Obstacles, Obstacle{Why: "its member " + lower.Name + " has an XDP program of its own"})
	}
}

func least(x, y *int) *int {
	if x == nil || y == nil {
		return nil
	}
	return new(min(*x, *y))
}

func both(x, y Answer) Answer {
	if x == No || y == No {
		return No
	}
	return min(x, y)
}

func worse(x, y Interruption) Interruption {
	if max(x, y) != Stops && min(x, y) == Untold {
		return Untold
	}
	return max(x, y)
}
