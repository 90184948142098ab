package link

import (
	"errors"

	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"

	"github.com/parsegate/parsegate/internal/diag"
)

// carrierChanges reads IFLA_CARRIER_CHANGES, which the netlink package leaves out.
func (p Port) carrierChanges() (changes uint32, err error) {
	err = p.do(func() error {
		request := nl.NewNetlinkRequest(unix.RTM_GETLINK, unix.NLM_F_ACK)
		request.AddData(nl.NewIfInfomsg(unix.AF_UNSPEC))
		request.AddData(nl.NewRtAttr(unix.IFLA_ALT_IFNAME, nl.ZeroTerminated(p.Device)))
		replies, err := request.Execute(unix.NETLINK_ROUTE, unix.RTM_NEWLINK)
		if err != nil {
			return err
		}
		if len(replies) != 1 {
			return errors.New("the kernel does not describe it")
		}
		attributes, err := nl.ParseRouteAttr(replies[0][unix.SizeofIfInfomsg:])
		for _, attribute := range attributes {
			if attribute.Attr.Type == unix.IFLA_CARRIER_CHANGES {
				changes = nl.NativeEndian().Uint32(attribute.Value)
			}
		}
		return err
	})
	if err != nil {
		return 0, diag.Machinef("cannot read %s: %v", p.Device, err)
	}
	return changes, nil
}
