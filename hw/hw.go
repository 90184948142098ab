// Package hw reads facts about the network devices of the calling thread's namespace. It changes
// nothing and needs no privilege.
package hw

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/parsegate/parsegate/internal/diag"
	"github.com/parsegate/parsegate/internal/option"
)

// Answer is the result of a probe.
type Answer int

const (
	Unknown Answer = iota // the kernel or the driver does not say
	No
	Yes
)

var answerNames = []string{"unknown", "no", "yes"}

func (a Answer) String() string { return [...]string{"could not tell", "no", "yes"}[a] }

// MarshalText gives unknown, no or yes.
func (a Answer) MarshalText() ([]byte, error) { return []byte(answerNames[a]), nil }

// UnmarshalText reads what MarshalText gives.
func (a *Answer) UnmarshalText(text []byte) error {
	return option.Choose(a, answerNames, text)
}

func answer(yes bool) Answer {
	if yes {
		return Yes
	}
	return No
}

// NIC describes a network device. What could not be told is nil, empty or Unknown.
type NIC struct {
	Name  string `json:"name"`
	Index int    `json:"index"`
	Up    bool   `json:"up"`
	MTU   int    `json:"mtu"`
	// Ethernet says that frames begin with an Ethernet header.
	Ethernet bool   `json:"ethernet"`
	Driver   string `json:"driver"`
	Firmware string `json:"firmware"`
	Bus      string `json:"bus"`
	// SpeedMbps is the link's speed as the driver reports it. A virtual device makes one up.
	SpeedMbps *int `json:"speed_mbps"`
	// LineRatePPS is the most frames of the shortest size that a link of this speed carries in a second.
	LineRatePPS *int      `json:"line_rate_pps"`
	RxQueues    *int      `json:"rx_queues"`
	TxQueues    *int      `json:"tx_queues"`
	Channels    *Channels `json:"channels,omitempty"`
	// XDPFeatures has the kernel's names, such as basic and rx-sg. Linux reports them from 6.3 on.
	XDPFeatures []string `json:"xdp_features"`
	Modes       Modes    `json:"xdp_modes"`
	Native      Native   `json:"native_xdp"`
	// Program is nil if no XDP program is attached.
	Program *Program `json:"xdp_program"`
	// ProgramAbove names a device right on top of this one that has one. The kernel then allows none here.
	ProgramAbove string    `json:"xdp_program_above,omitempty"`
	Offloads     []Offload `json:"offloads"`
	// HasVLANs says that a VLAN device in this namespace gets its frames through this one.
	HasVLANs bool `json:"has_vlans"`
	// HasStackedVLANs says that one of those has an 802.1ad tag, or lies on another VLAN device.
	HasStackedVLANs bool `json:"has_stacked_vlans"`

	// Kind is the type that a software device was made with, such as bond or veth. A NIC has none.
	Kind string `json:"kind"`
	// Stacked says that the kernel hands it frames that other devices have received. Beneath are
	// those devices, as far as they are in this namespace.
	Stacked bool  `json:"stacked"`
	Beneath []NIC `json:"beneath,omitempty"`
	// Peer is the other end of a veth, if that is in this namespace.
	Peer *Peer `json:"peer,omitempty"`
	// Elsewhere says that the device beneath it, or its peer, is in another namespace.
	Elsewhere bool `json:"elsewhere,omitempty"`

	// The rest is read for the table of drivers.
	host             host
	privateFlags     map[string]bool
	virtualFunctions int
	// bondLacksXDP names the setting with which a bond has no native XDP, as in "in mode broadcast".
	bondLacksXDP string
}

// Some values of NIC.Kind.
const (
	Bond   = "bond"
	Bridge = "bridge"
	Tap    = "tun"
	Team   = "team"
	VLAN   = "vlan"
	Veth   = "veth"
)

// Peer is the other end of a veth. No wire lies between the two, so whatever it leaves to an
// offload is never done, and the frame arrives as the sender's stack made it.
type Peer struct {
	Name     string `json:"name"`
	MTU      int    `json:"mtu"`
	TxQueues int    `json:"tx_queues"`
	// SendsTags says that it has VLAN devices on top, or is the port of a bridge or a bond. Those
	// keep a tag beside the frame until the last device inserts it.
	SendsTags bool      `json:"sends_tags"`
	Offloads  []Offload `json:"offloads"`
}

// Receivers gives the devices of the stack at which frames come in. That is n itself, unless it is
// stacked. A cloud's NIC can be both: it has a faster function beneath it, and a path of its own.
func (n *NIC) Receivers() (receivers []*NIC) {
	if !n.Stacked || n.Kind == "" {
		receivers = append(receivers, n)
	}
	for i := range n.Beneath {
		receivers = append(receivers, n.Beneath[i].Receivers()...)
	}
	return receivers
}

// Modes says where the device can run an XDP program.
type Modes struct {
	Native  Answer `json:"native"`
	Generic Answer `json:"generic"`
	Offload Answer `json:"offload"`
}

// Program is what is attached to a device's XDP hook.
type Program struct {
	// ID is zero if there are several.
	ID uint32 `json:"id"`
	// Mode is native, generic, offload or several.
	Mode string `json:"mode"`
}

// Offload is a feature of the device that changes the frames a parser sees.
type Offload struct {
	// Name is the kernel's, which ethtool -K takes.
	Name string `json:"name"`
	On   Answer `json:"on"`
	// Fixed says that it cannot be switched.
	Fixed  bool   `json:"fixed"`
	Effect string `json:"effect"`
}

// The names of the offloads.
const (
	StripVLAN        = "rx-vlan-hw-parse"
	StripServiceVLAN = "rx-vlan-stag-hw-parse"
	FilterVLAN       = "rx-vlan-filter"
	LargeReceive     = "rx-lro"
	HardwareGRO      = "rx-gro-hw"
	KeepFCS          = "rx-fcs"
	KeepBadFrames    = "rx-all"
	SoftwareGRO      = "rx-gro"

	InsertVLAN        = "tx-vlan-hw-insert"
	InsertServiceVLAN = "tx-vlan-stag-hw-insert"
	SegmentTCP        = "tx-tcp-segmentation"
	SegmentTCP6       = "tx-tcp6-segmentation"
	SegmentUDP        = "tx-udp-segmentation"
	SegmentSCTP       = "tx-sctp-segmentation"
)

var offloads = []Offload{
	{Name: StripVLAN, Effect: "removes the outer 802.1Q tag"},
	{Name: StripServiceVLAN, Effect: "removes the outer 802.1ad tag"},
	{Name: FilterVLAN, Effect: "drops frames of VLANs that are not configured"},
	{Name: LargeReceive, Effect: "merges TCP segments into frames beyond the MTU"},
	{Name: HardwareGRO, Effect: "merges TCP segments into frames beyond the MTU"},
	{Name: KeepFCS, Effect: "leaves the 4-byte frame check sequence on"},
	{Name: KeepBadFrames, Effect: "delivers damaged frames"},
	{Name: SoftwareGRO, Effect: "merges segments for the devices on top of this one"},
}

// peerOffloads are those of a sender. The other segmentation offloads, for tunnels and lists, apply
// only together with one of these.
var peerOffloads = []Offload{
	{Name: InsertVLAN, Effect: "keeps an 802.1Q tag out of the frame"},
	{Name: InsertServiceVLAN, Effect: "keeps an 802.1ad tag out of the frame"},
	{Name: SegmentTCP, Effect: "sends TCP over IPv4 in frames beyond the MTU"},
	{Name: SegmentTCP6, Effect: "sends TCP over IPv6 in frames beyond the MTU"},
	{Name: SegmentUDP, Effect: "sends UDP in frames beyond the MTU"},
	{Name: SegmentSCTP, Effect: "sends SCTP in frames beyond the MTU"},
}

// Offload gives the offload of this name.
func (n *NIC) Offload(name string) Offload { return offloadCalled(n.Offloads, name) }

// Offload gives the offload of this name.
func (p *Peer) Offload(name string) Offload { return offloadCalled(p.Offloads, name) }

func offloadCalled(offloads []Offload, name string) Offload {
	index := slices.IndexFunc(offloads, func(o Offload) bool { return o.Name == name })
	if index < 0 {
		return Offload{Name: name}
	}
	return offloads[index]
}

// Described gives the device's name with its driver's, for messages.
func (n *NIC) Described() string {
	return fmt.Sprintf("%s (driver %s)", n.Name, cmp.Or(n.Driver, "unknown"))
}

// LineRate gives the frames of 64 bytes that a link carries in a second. Each also takes 8 bytes of
// preamble and a gap of 12.
func LineRate(speedMbps int) int { return speedMbps * 1_000_000 / ((64 + 8 + 12) * 8) }

// ErrNoDevice is wrapped by the error for a name that no device has.
var ErrNoDevice = errors.New("no such device")

// Find describes the device that has this name, or this alternative name.
func Find(name string) (*NIC, error) {
	nics, err := describe(name)
	if err != nil {
		return nil, err
	}
	if len(nics) == 0 {
		message := "no network device is called " + name + "; 'parsegate nics' lists them"
		return nil, &diag.MachineError{Message: message, Err: ErrNoDevice}
	}
	return &nics[0], nil
}

// List describes every device, in order of index.
func List() ([]NIC, error) { return describe("") }
