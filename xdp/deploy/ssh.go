package deploy

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/google/gopacket/layers"

	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/internal/frame"
	"github.com/parsegate/parsegate/internal/option"
	"github.com/parsegate/parsegate/xdp/deploy/internal/list"
)

// The lock-out guard is asked with the live sets empty, since some content drops almost any packet. What a
// list adds is judged here, on the connections that the host has now.

const sshKind = "ssh"

func allowsDroppingSSH(kinds []string) bool {
	return slices.Contains(kinds, sshKind) || slices.Contains(kinds, allKinds)
}

// SSHError refuses a list that would drop SSH connections which the host has now.
type SSHError struct {
	Device      string
	Connections []SSHConnection
}

// SSHConnection is the two ends of a TCP connection.
type SSHConnection struct{ Local, Remote netip.AddrPort }

func (e *SSHError) Error() string {
	var text strings.Builder
	fmt.Fprintf(&text, "refused: with this list, the parser on %s would drop current SSH connections\n", e.Device)
	for _, c := range e.Connections {
		fmt.Fprintf(&text, "  from %s to %s\n", c.Remote, c.Local)
	}
	fmt.Fprintf(&text, "nothing was changed; if that is meant, add: %s", option.SetAllowDrop.With(sshKind))
	return text.String()
}

// connection is an SSH connection as its frames pass one device.
type connection struct {
	SSHConnection
	// localMAC and remoteMAC are nil if they are not known.
	localMAC, remoteMAC net.HardwareAddr
	// tags are the outermost first.
	tags []vlanTag
}

// reversed gives the connection as its other end has it, so that segments gives those that this host sends.
func (c connection) reversed() connection {
	return connection{SSHConnection{c.Remote, c.Local}, c.remoteMAC, c.localMAC, c.tags}
}

type vlanTag struct{ etherType, id uint16 }

// segments gives frames like those that the connection brings: a bare acknowledgement, and a keystroke
// with time stamps.
func (c connection) segments() (frames [][]byte) {
	const keystrokeSize, timestampsSize = 36, 8
	timestamps := []layers.TCPOption{
		{OptionType: layers.TCPOptionKindNop},
		{OptionType: layers.TCPOptionKindNop},
		{OptionType: layers.TCPOptionKindTimestamps, OptionData: make([]byte, timestampsSize)},
	}
	for _, tcp := range []*layers.TCP{{}, {PSH: true, Options: timestamps}} {
		tcp.SrcPort, tcp.DstPort = layers.TCPPort(c.Remote.Port()), layers.TCPPort(c.Local.Port())
		tcp.ACK, tcp.Seq, tcp.Ack, tcp.Window = true, 1, 1, 1<<9
		stack := append(c.headers(), tcp)
		if tcp.PSH {
			stack = append(stack, make(frame.Payload, keystrokeSize))
		}
		segment := frame.Must(stack...)
		// The builder takes every tag for 802.1Q.
		for i, tag := range c.tags {
			binary.BigEndian.PutUint16(segment[frame.EthernetSize-2+i*frame.TagSize:], tag.etherType)
		}
		frames = append(frames, segment)
	}
	return frames
}

func (c connection) headers() []frame.Layer {
	orLocallyAdministered := func(mac net.HardwareAddr) net.HardwareAddr {
		if len(mac) != 6 {
			return net.HardwareAddr{2, 0, 0, 0, 0, 1}
		}
		return mac
	}
	ethernet := &layers.Ethernet{SrcMAC: orLocallyAdministered(c.remoteMAC), DstMAC: orLocallyAdministered(c.localMAC)}
	stack := []frame.Layer{ethernet}
	for _, tag := range c.tags {
		stack = append(stack, &layers.Dot1Q{VLANIdentifier: tag.id})
	}
	const hops = 64
	from, to := c.Remote.Addr().AsSlice(), c.Local.Addr().AsSlice()
	if c.Local.Addr().Is4() {
		return append(stack, &layers.IPv4{Version: 4, TTL: hops, Flags: layers.IPv4DontFragment, SrcIP: from, DstIP: to})
	}
	return append(stack, &layers.IPv6{Version: 6, HopLimit: hops, SrcIP: from, DstIP: to})
}

// guardSSH refuses a plan under which a segment of a current connection is dropped that is not now. It
// takes the plan's lists that are not yet stored.
func (p *plan) guardSSH(unstored map[string]*list.List) error {
	next := p.next.Current
	hasEntries := func(set object.LiveSet) bool { return p.next.listOf(set).Entries > 0 }
	if !next.Enforces() || unstored == nil && !slices.ContainsFunc(next.Sets, hasEntries) {
		return nil
	}
	connections, err := sshConnections(p.nic)
	if err != nil || len(connections) == 0 {
		return err
	}
	after := &judge{session: p.session, setting: &p.next, contents: p.contents, lists: unstored}
	before := &judge{session: p.session, setting: &p.setting}
	dropsNow := func(segment []byte) bool { return p.attached() && p.Current != nil && before.drops(segment) }
	refusal := &SSHError{Device: p.Device}
	for _, c := range connections {
		segments := c.segments()
		if next.Mode == TCEgress {
			segments = c.reversed().segments()
		}
		isLost := slices.ContainsFunc(segments, func(segment []byte) bool {
			return after.drops(segment) && !dropsNow(segment)
		})
		if isLost && !slices.Contains(refusal.Connections, c.SSHConnection) {
			refusal.Connections = append(refusal.Connections, c.SSHConnection)
		}
	}
	// If it is not known what is dropped now, it is taken to be nothing.
	if after.err != nil {
		return fmt.Errorf("cannot tell whether the list drops SSH connections (%s takes the risk): %w",
			option.SetAllowDrop.With(sshKind), after.err)
	}
	if refusal.Connections != nil {
		return refusal
	}
	return nil
}

// judge runs the spec that a setting's parser was proven against, with the setting's lists. It reads
// each when it is first needed.
type judge struct {
	session *session
	setting *setting
	// contents are the parser's files, if they are at hand, and lists likewise go by the names of the sets.
	contents files
	lists    map[string]*list.List
	runner   *ir.Runner
	// err is the first failure. From then on no frame counts as dropped.
	err error
}

func (j *judge) drops(segment []byte) bool {
	if j.runner == nil && j.err == nil {
		j.err = j.readSpec()
	}
	if j.err != nil || !j.setting.Current.Enforces() {
		return false
	}
	run, err := j.runner.Run(ir.World{Packet: segment, Unknown: j.isListed})
	j.err = cmp.Or(j.err, err)
	return j.err == nil && run.Exit.Verdict != ir.Accept
}

func (j *judge) readSpec() (err error) {
	if j.contents.object == nil {
		j.contents, err = j.session.store.get(j.setting.Current)
	}
	if err != nil {
		return err
	}
	statement, _, err := readEvidence(j.contents.object, j.contents.evidence)
	if err != nil {
		return err
	}
	spec, err := statement.Input(claim.Left).Automaton()
	if err != nil {
		return err
	}
	j.runner = ir.NewRunner(spec)
	return nil
}

// isListed gives the predicates of the live sets, and zero for any other unknown.
func (j *judge) isListed(symbol string, limbs []uint64) uint64 {
	for _, set := range j.setting.Current.Sets {
		if set.Symbol() == symbol && j.listOf(set).Contains(set.Member(limbs)) {
			return 1
		}
	}
	return 0
}

func (j *judge) listOf(set object.LiveSet) *list.List {
	if j.lists == nil {
		j.lists = map[string]*list.List{}
	}
	if j.lists[set.Name] == nil {
		text, err := j.session.textOf(j.setting.listOf(set))
		j.err = cmp.Or(j.err, err)
		j.lists[set.Name], _ = list.Load(set.Set, text) // what does not fit is not in the map either
	}
	return j.lists[set.Name]
}
