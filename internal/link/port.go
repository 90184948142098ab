// Package link measures a parser through network devices. Senders put a cycle of frames on one
// port. On another, here or on a second machine, the proven parser counts its verdicts.
//
// Frames are always addressed to the receiving port, whatever they were made from.
package link

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/vishvananda/netlink"

	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/equiv/cert"
	"github.com/parsegate/parsegate/hw"
	"github.com/parsegate/parsegate/internal/diag"
	"github.com/parsegate/parsegate/internal/traffic"
	"github.com/parsegate/parsegate/xdp"
)

// carrierPatience covers the reset and autonegotiation that attaching a program causes on many NICs.
const carrierPatience = 15 * time.Second

// Port is a network device.
type Port struct {
	Device string
	// Enter calls a function in the device's network namespace. Nil means that of the process.
	Enter func(func() error) error
}

func (p Port) do(f func() error) error {
	if p.Enter == nil {
		return f()
	}
	return p.Enter(f)
}

// Station describes a port.
type Station struct {
	Device string `json:"device"`
	Driver string `json:"driver"`
	MAC    string `json:"mac"`
	// IPv4 is empty if the device has no such address.
	IPv4 string `json:"ipv4,omitempty"`
	MTU  int    `json:"mtu"`
	// SpeedMbps is zero if it is unknown, or made up as a veth's is.
	SpeedMbps int `json:"speed_mbps,omitempty"`
	RxQueues  int `json:"rx_queues"`
	TxQueues  int `json:"tx_queues"`
	// AltersTags says that the device strips VLAN tags or filters by them.
	AltersTags bool `json:"alters_tags,omitempty"`

	index      int
	hasProgram bool
	// trailer is how many bytes the port leaves after a frame's own.
	trailer int
}

func (s *Station) isVeth() bool { return s.Driver == "veth" }

func (p Port) describe() (s Station, err error) {
	err = p.do(func() error {
		nic, err := hw.Find(p.Device)
		if err != nil {
			return err
		}
		device, err := net.InterfaceByIndex(nic.Index)
		switch {
		case err != nil:
			return diag.Machinef("cannot read %s: %v", p.Device, err)
		case !nic.Ethernet || len(device.HardwareAddr) != 6 || device.Flags&net.FlagLoopback != 0:
			return diag.Machinef("%s is not an Ethernet port", p.Device)
		case !nic.Up:
			return diag.Machinef("%s is down; run: ip link set %[1]s up", p.Device)
		}
		s = Station{
			Device:     nic.Name,
			Driver:     nic.Driver,
			MAC:        device.HardwareAddr.String(),
			MTU:        nic.MTU,
			RxQueues:   atLeastOne(nic.RxQueues),
			TxQueues:   atLeastOne(nic.TxQueues),
			index:      nic.Index,
			hasProgram: nic.Program != nil,
		}
		if nic.Offload(hw.KeepFCS).On == hw.Yes {
			s.trailer = traffic.Checksum
		}
		if !s.isVeth() {
			s.AltersTags = altersTags(nic)
			if nic.SpeedMbps != nil {
				s.SpeedMbps = *nic.SpeedMbps
			}
		}
		addresses, err := device.Addrs()
		for _, address := range addresses {
			if network, ok := address.(*net.IPNet); ok && network.IP.To4() != nil && s.IPv4 == "" {
				s.IPv4 = network.IP.String()
			}
		}
		return err
	})
	return s, err
}

// altersTags takes in 802.1ad tags, which a device strips under a feature of their own.
func altersTags(nic *hw.NIC) bool {
	return slices.ContainsFunc([]string{hw.StripVLAN, hw.StripServiceVLAN, hw.FilterVLAN},
		func(name string) bool { return nic.Offload(name).On == hw.Yes })
}

func atLeastOne(count *int) int {
	if count == nil {
		return 1
	}
	return max(*count, 1)
}

func (p Port) attributes() (attributes *netlink.LinkAttrs, err error) {
	err = p.do(func() error {
		device, err := netlink.LinkByName(p.Device)
		if err != nil {
			return diag.Machinef("cannot read %s: %v", p.Device, err)
		}
		attributes = device.Attrs()
		return nil
	})
	return attributes, err
}

// statistics are a driver's counts of the frames that it lost coming in, lost going out, and sent.
type statistics struct{ lostIn, lostOut, sent uint64 }

func (p Port) statistics() (statistics, error) {
	attributes, err := p.attributes()
	if err != nil || attributes.Statistics == nil {
		return statistics{}, err
	}
	s := attributes.Statistics
	// Drivers differ in which counter they charge a lost frame to.
	notReceived := s.RxDropped + s.RxMissedErrors + s.RxFifoErrors + s.RxErrors
	notSent := s.TxDropped + s.TxErrors
	return statistics{notReceived, notSent, s.TxPackets}, nil
}

func (p Port) awaitCarrier() error {
	// IFF_LOWER_UP is the carrier itself. IFF_RUNNING follows it up to a second later.
	const lowerUp = 1 << 16
	for start := time.Now(); time.Since(start) < carrierPatience; time.Sleep(20 * time.Millisecond) {
		attributes, err := p.attributes()
		if err != nil || attributes.Flags&net.FlagRunning != 0 && attributes.RawFlags&lowerUp != 0 {
			return err
		}
	}
	return diag.Machinef("%s has no carrier; check the cable, and that the other end is up", p.Device)
}

// Parser is a proven parser that counts its verdicts, drops nothing and has a slot for a next
// program. parsegate.Prepare makes one, given NextSlot.
type Parser struct {
	proof   *cert.Proof
	reasons []string
	// digest tells whether two machines mean the same code.
	digest string
}

// NewParser checks that a proof is about such a parser.
func NewParser(proof *cert.Proof) (*Parser, error) {
	if proof == nil || proof.Object() == nil {
		return nil, errors.New("only a proof about an object can go on a link")
	}
	file, err := object.Read("the proven object", proof.Object())
	if err != nil {
		return nil, err
	}
	if b := file.Build; b == nil || b.Variant == nil || b.Variant.Enforce || !b.Variant.Next {
		return nil, errors.New("a parser on a link must observe, and have a slot for a next program")
	}
	program, err := file.Program("")
	if err != nil {
		return nil, err
	}
	reasons := file.Build.Variant.Reasons
	code := fmt.Append(nil, reasons)
	for _, ins := range program.Instructions {
		code = fmt.Appendln(code, uint16(ins.OpCode), ins.Dst, ins.Src, ins.Offset, ins.Constant)
	}
	return &Parser{proof: proof, reasons: reasons, digest: fmt.Sprintf("%x", sha256.Sum256(code))}, nil
}

func (p *Parser) attach(port Port) (attached *xdp.Attachment, err error) {
	err = port.do(func() (err error) {
		attached, err = xdp.Attach(p.proof, port.Device)
		return err
	})
	return attached, err
}
