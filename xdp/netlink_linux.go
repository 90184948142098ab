package xdp

import (
	"encoding/binary"
	"errors"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/link"
	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"
)

// Replace puts a program on a device through netlink, if the device has the expected one in that mode.
// Nil is no program. A refusal is a *DriverError.
func Replace(index int, mode link.XDPAttachFlags, expected, program *ebpf.Program) error {
	descriptor := func(p *ebpf.Program) int32 {
		if p == nil {
			return -1
		}
		return int32(p.FD())
	}
	encoder := netlink.NewAttributeEncoder()
	encoder.Nested(unix.IFLA_XDP, func(nested *netlink.AttributeEncoder) error {
		nested.Int32(unix.IFLA_XDP_FD, descriptor(program))
		nested.Int32(unix.IFLA_XDP_EXPECTED_FD, descriptor(expected))
		nested.Uint32(unix.IFLA_XDP_FLAGS, uint32(mode)|unix.XDP_FLAGS_REPLACE)
		return nil
	})
	attributes, err := encoder.Encode()
	if err != nil {
		return err
	}
	device, err := binary.Append(nil, binary.NativeEndian, unix.IfInfomsg{Index: int32(index)})
	if err != nil {
		return err
	}
	// Strict asks for the extended acknowledgement, which has the driver's words.
	connection, err := netlink.Dial(unix.NETLINK_ROUTE, &netlink.Config{Strict: true})
	if err != nil {
		return err
	}
	defer func() { _ = connection.Close() }()
	header := netlink.Header{Type: unix.RTM_SETLINK, Flags: netlink.Request | netlink.Acknowledge}
	_, err = connection.Execute(netlink.Message{Header: header, Data: append(device, attributes...)})
	if refusal, ok := errors.AsType[*netlink.OpError](err); ok {
		return &DriverError{Err: refusal.Err, Reason: refusal.Message}
	}
	return err
}
