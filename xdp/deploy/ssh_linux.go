package deploy

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"slices"

	"github.com/prometheus/procfs"
	"github.com/vishvananda/netlink"

	"github.com/parsegate/parsegate/hw"
	"github.com/parsegate/parsegate/internal/diag"
	"github.com/parsegate/parsegate/internal/option"
)

const sshPort = 22

// The states in /proc/net/tcp.
const tcpEstablished, tcpListening = 1, 10

// sshServers are the names of the processes that hold an SSH server's connections.
var sshServers = []string{"sshd", "sshd-session", "sshd-auth", "dropbear"}

// sshConnections lists the established SSH connections of the calling thread's network namespace whose
// frames can pass a device.
func sshConnections(nic *hw.NIC) (connections []connection, err error) {
	ends, err := sshSockets()
	if err == nil && len(ends) > 0 {
		connections, err = passing(nic, ends)
	}
	if err != nil {
		return nil, diag.Machinef("cannot list the host's SSH connections (%s takes the risk): %w",
			option.SetAllowDrop.With(sshKind), err)
	}
	return connections, nil
}

// sshSockets finds those with port 22 at either end, and those that an SSH server accepted on another.
func sshSockets() (found []SSHConnection, err error) {
	thread, err := procfs.NewFS("/proc/thread-self")
	if err != nil {
		return nil, err
	}
	sockets, err := thread.NetTCP() //nolint:staticcheck // Netlink needs CONFIG_INET_DIAG, which is optional.
	if err != nil {
		return nil, err
	}
	overIPv6, err := thread.NetTCP6() //nolint:staticcheck // As for IPv4.
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	sockets = append(sockets, overIPv6...)
	listens := map[uint64]bool{}
	for _, s := range sockets {
		listens[s.LocalPort] = listens[s.LocalPort] || s.St == tcpListening
	}
	ofServer := filesOfSSHServers()
	for _, s := range sockets {
		// A server also makes connections of its own, for the ports that it forwards.
		wasAccepted := listens[s.LocalPort] && ofServer[fmt.Sprintf("socket:[%d]", s.Inode)]
		if s.St == tcpEstablished && (s.LocalPort == sshPort || s.RemPort == sshPort || wasAccepted) {
			found = append(found, SSHConnection{endOf(s.LocalAddr, s.LocalPort), endOf(s.RemAddr, s.RemPort)})
		}
	}
	return found, nil
}

func endOf(ip net.IP, port uint64) netip.AddrPort {
	address, _ := netip.AddrFromSlice(ip)
	return netip.AddrPortFrom(address.Unmap(), uint16(port))
}

// filesOfSSHServers passes over a process that has ended, or that this one may not look into.
func filesOfSSHServers() map[string]bool {
	files := map[string]bool{}
	processes, _ := procfs.AllProcs()
	for _, process := range processes {
		if name, _ := process.Comm(); slices.Contains(sshServers, name) {
			targets, _ := process.FileDescriptorTargets()
			for _, target := range targets {
				files[target] = true
			}
		}
	}
	return files
}

// passing gives each way in which a connection's frames can come through a device. They come in where
// the answers go out, or at the device that has the local address. If that is a loopback or a dummy
// device, as on a host with several uplinks, they may come in anywhere.
func passing(nic *hw.NIC, ends []SSHConnection) (connections []connection, err error) {
	links, err := netlink.LinkList()
	if err != nil {
		return nil, err
	}
	addresses, err := netlink.AddrList(nil, netlink.FAMILY_ALL)
	if err != nil {
		return nil, err
	}
	byIndex := map[int]netlink.Link{}
	for _, link := range links {
		byIndex[link.Attrs().Index] = link
	}
	owners := map[netip.Addr]netlink.Link{}
	for _, address := range addresses {
		owners[endOf(address.IP, 0).Addr()] = byIndex[address.LinkIndex]
	}
	for _, end := range ends {
		remote, owner := end.Remote.Addr(), owners[end.Local.Addr()]
		if remote.IsLoopback() || owners[remote] != nil {
			continue
		}
		out, remoteMAC := nextHop(end)
		entries := []netlink.Link{byIndex[out], owner}
		if owner == nil || owner.Attrs().Flags&net.FlagLoopback != 0 || owner.Type() == "dummy" {
			entries = append(entries, byIndex[nic.Index])
		}
		for _, entry := range slices.Compact(entries) {
			if tags, found := tagsAt(nic.Index, entry, byIndex); found {
				connections = append(connections, connection{end, entry.Attrs().HardwareAddr, remoteMAC, tags})
			}
		}
	}
	return connections, nil
}

// nextHop gives the device that a connection's answers leave by and the neighbour that gets them, as far
// as they are known.
func nextHop(end SSHConnection) (index int, mac net.HardwareAddr) {
	next := net.IP(end.Remote.Addr().AsSlice())
	routes, _ := netlink.RouteGetWithOptions(next, &netlink.RouteGetOptions{SrcAddr: end.Local.Addr().AsSlice()})
	if len(routes) == 0 {
		return 0, nil
	}
	if routes[0].Gw != nil {
		next = routes[0].Gw
	}
	neighbours, _ := netlink.NeighList(routes[0].LinkIndex, netlink.FAMILY_ALL)
	for _, neighbour := range neighbours {
		if neighbour.IP.Equal(next) {
			mac = neighbour.HardwareAddr
		}
	}
	return routes[0].LinkIndex, mac
}

// tagsAt reports whether the frames for a link, which may be nil, can pass the device with an index, and
// gives the VLAN tags that they have there.
func tagsAt(index int, link netlink.Link, links map[int]netlink.Link) (tags []vlanTag, found bool) {
	if link == nil || link.Attrs().Index == index {
		return nil, link != nil
	}
	// The parent of a veth is its peer, and one in another namespace has an index of that namespace.
	hasParent := link.Type() != hw.Veth && link.Attrs().NetNsID < 0 && link.Attrs().ParentIndex != link.Attrs().Index
	for _, lower := range links {
		isParent := hasParent && lower.Attrs().Index == link.Attrs().ParentIndex
		if !isParent && lower.Attrs().MasterIndex != link.Attrs().Index {
			continue
		}
		tags, found = tagsAt(index, lower, links)
		if vlan, isVLAN := link.(*netlink.Vlan); found && isVLAN {
			tags = append(tags, vlanTag{uint16(vlan.VlanProtocol), uint16(vlan.VlanId)})
		}
		if found {
			return tags, true
		}
	}
	return nil, false
}
