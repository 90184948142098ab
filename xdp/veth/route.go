package veth

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"

	"github.com/vishvananda/netlink"
)

// Route is a result of bpf_fib_lookup.
type Route uint64

// These are those of BPF_FIB_LKUP_RET_* that Routed can arrange.
const (
	RouteFound       Route = 0
	RouteBlackhole   Route = 1
	RouteUnreachable Route = 2
	RouteProhibited  Route = 3
	RouteMissing     Route = 4
	RouteDisabled    Route = 5
	RouteNoNeighbour Route = 7
)

// RouteDevice is the index of the device that a route leads to. It lies beyond those of the devices that a kernel puts
// into every new namespace.
const RouteDevice = 100

// The addresses of that device and of the next hop.
var (
	RouteSource  = net.HardwareAddr{2, 0, 0, 0, 0, 1}
	RouteNextHop = net.HardwareAddr{2, 0, 0, 0, 0, 2}
)

// routeTypes has RTN_UNICAST, RTN_BLACKHOLE, RTN_UNREACHABLE and RTN_PROHIBIT.
var routeTypes = map[Route]int{
	RouteFound: 1, RouteNoNeighbour: 1, RouteBlackhole: 6, RouteUnreachable: 7, RouteProhibited: 8,
}

// gateways has an address for documentation (RFC 5737) and a link-local one, by the name of their family.
var gateways = map[string]net.IP{"ipv4": net.IPv4(192, 0, 2, 1).To4(), "ipv6": net.ParseIP("fe80::1")}

// Routed is Alone, but bpf_fib_lookup has this result for every address that can be routed. The device of a route
// has no carrier, so nothing can be sent.
func Routed(result Route, f func() error) error {
	return Alone(func() error {
		if err := arrangeRoutes(result); err != nil {
			return fmt.Errorf("cannot make bpf_fib_lookup return %d: %w", result, err)
		}
		return f()
	})
}

func arrangeRoutes(result Route) error {
	if routeTypes[result] == 0 && result != RouteMissing && result != RouteDisabled {
		return errors.ErrUnsupported
	}
	attributes := netlink.NewLinkAttrs()
	attributes.Name, attributes.Index, attributes.HardwareAddr = "out", RouteDevice, RouteSource
	device := netlink.NewVeth(attributes)
	device.PeerName = "peer"
	if err := netlink.LinkAdd(device); err != nil {
		return err
	}
	// Linux takes no IPv4 gateway before it has an address of its own.
	own := &netlink.Addr{IPNet: netlink.NewIPNet(net.IPv4(192, 0, 2, 2))}
	if err := errors.Join(silence(device), netlink.AddrAdd(device, own), netlink.LinkSetUp(device)); err != nil {
		return err
	}
	forwards := "1"
	if result == RouteDisabled {
		forwards = "0"
	}
	for family, gateway := range gateways {
		// This is the setting of the calling thread's namespace. A kernel may lack IPv6.
		err := os.WriteFile("/proc/sys/net/"+family+"/conf/all/forwarding", []byte(forwards), 0)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err == nil && routeTypes[result] != 0 {
			err = addDefaultRoute(result, gateway)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func addDefaultRoute(result Route, gateway net.IP) error {
	const onLink = 4 // RTNH_F_ONLINK
	everywhere := &net.IPNet{IP: make(net.IP, len(gateway)), Mask: make(net.IPMask, len(gateway))}
	route := &netlink.Route{Type: routeTypes[result], Dst: everywhere}
	if result == RouteFound || result == RouteNoNeighbour {
		route.LinkIndex, route.Gw, route.Flags = RouteDevice, gateway, onLink
	}
	if err := netlink.RouteAdd(route); err != nil || result != RouteFound {
		return err
	}
	neighbour := &netlink.Neigh{LinkIndex: RouteDevice, IP: gateway, HardwareAddr: RouteNextHop, State: permanent}
	return netlink.NeighAdd(neighbour)
}
