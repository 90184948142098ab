package link

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"runtime"
	"strings"
	"time"

	"github.com/parsegate/parsegate/internal/diag"
	"github.com/parsegate/parsegate/internal/traffic"
	"github.com/parsegate/parsegate/p4/interp"
	"github.com/parsegate/parsegate/xdp/veth"
)

// Medium says what a figure was measured on.
type Medium string

const (
	Veth Medium = "veth"
	NIC  Medium = "NIC"
)

// maxOwnQueues keeps a run on a private pair from taking over a large machine.
const maxOwnQueues = 4

// Options say how to send. The zero value takes the fastest method that works.
type Options struct {
	Method Method
	// Queues is the number of senders. The default is one for each queue, as far as there are CPUs.
	Queues int
}

// Setup describes a link.
type Setup struct {
	Medium   Medium  `json:"medium"`
	Sender   Station `json:"sender"`
	Receiver Station `json:"receiver"`
	// Private says that the link is a veth pair made for the purpose, and Remote that the receiver
	// is another process's.
	Private bool   `json:"private"`
	Remote  bool   `json:"remote"`
	Method  Method `json:"method"`
	Queues  int    `json:"queues"`
	// PassedOver says why each faster method is not used.
	PassedOver []string `json:"passed_over,omitempty"`
	// SpeedMbps is that of the slower port, or zero if either is unknown.
	SpeedMbps int `json:"speed_mbps,omitempty"`
}

// Link is a port that sends to a receiver.
type Link struct {
	Setup
	port     Port
	receiver Receiver
	parser   *Parser
	route    traffic.Route
	// countsSink is set once the receiving driver is seen to count the sink's drops as its own.
	countsSink bool
	// carrierChanges is the sending port's count when the link was last known to be steady.
	carrierChanges uint32
	// cleanups are called last to first.
	cleanups []func() error
}

// Private makes a veth pair in namespaces of its own, with the parser on one end.
func Private(ctx context.Context, parser *Parser, options Options) (*Link, error) {
	if options.Queues > runtime.NumCPU() {
		return nil, diag.Machinef("%d senders need as many CPUs, and there are %d", options.Queues, runtime.NumCPU())
	}
	pair, err := veth.NewWithQueues(cmp.Or(options.Queues, min(runtime.NumCPU(), maxOwnQueues)))
	if err != nil {
		return nil, err
	}
	from := Port{pair.Sender.Device, pair.Sender.Do}
	to := Port{pair.Receiver.Device, pair.Receiver.Do}
	l, err := Between(ctx, parser, from, to, options)
	if err != nil {
		return nil, errors.Join(err, pair.Close())
	}
	l.Private, l.cleanups = true, append([]func() error{pair.Close}, l.cleanups...)
	return l, nil
}

// Between joins two ports of this machine, and puts the parser on the second.
func Between(ctx context.Context, parser *Parser, from, to Port, options Options) (*Link, error) {
	// Attaching may reset a port, so the other is looked at first.
	if _, err := from.describe(); err != nil {
		return nil, err
	}
	counter, err := Attach(parser, to)
	if err != nil {
		return nil, err
	}
	l, err := Open(ctx, parser, from, counter, options)
	if err != nil {
		return nil, errors.Join(err, counter.Close())
	}
	l.cleanups = append([]func() error{counter.Close}, l.cleanups...)
	return l, nil
}

// Open joins a port to a receiver that runs the same parser. It sends a few frames, to find the
// fastest method whose frames arrive.
func Open(ctx context.Context, parser *Parser, port Port, receiver Receiver, options Options) (*Link, error) {
	greeting := receiver.greeting()
	if greeting.Parser != parser.digest {
		return nil, errors.New("the receiver runs another parser; " +
			"give both ends the same spec, flags and release of parsegate")
	}
	l := &Link{Setup: Setup{Medium: NIC, Receiver: greeting.Station}, port: port, receiver: receiver, parser: parser}
	_, l.Remote = receiver.(*Remote)
	_, err := port.describe()
	if err == nil {
		err = port.awaitCarrier()
	}
	if err == nil {
		// Only now is the speed known.
		l.Sender, err = port.describe()
	}
	if err == nil {
		err = l.plan(options)
	}
	if err == nil {
		err = l.chooseMethod(ctx, options.Method)
	}
	if err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

func (l *Link) plan(options Options) (err error) {
	cpus := runtime.NumCPU()
	if l.Sender.isVeth() || l.Receiver.isVeth() {
		l.Medium = Veth
	}
	if options.Queues > min(l.Sender.TxQueues, cpus) {
		return diag.Machinef("%d senders need as many queues and CPUs; %s has %d, and there are %d CPUs",
			options.Queues, l.Sender.Device, l.Sender.TxQueues, cpus)
	}
	// A veth receives on the CPU that sends. A second port needs CPUs of its own.
	if l.Medium == NIC && !l.Remote {
		cpus = max(cpus/2, 1)
	}
	l.Queues = cmp.Or(options.Queues, min(l.Sender.TxQueues, cpus))
	l.SpeedMbps = min(l.Sender.SpeedMbps, l.Receiver.SpeedMbps)

	from, err := l.Sender.hardwareAddress()
	if err != nil {
		return err
	}
	to, err := l.Receiver.hardwareAddress()
	if err != nil {
		return err
	}
	l.route = traffic.Route{
		From:   traffic.Host{MAC: from, IPv4: l.Sender.ipv4Or(traffic.BenchmarkSender)},
		To:     traffic.Host{MAC: to, IPv4: l.Receiver.ipv4Or(traffic.BenchmarkReceiver)},
		MTU:    min(l.Sender.MTU, l.Receiver.MTU),
		Marked: true,
	}
	l.carrierChanges, err = l.port.carrierChanges()
	return err
}

func (s *Station) hardwareAddress() ([6]byte, error) {
	mac, err := net.ParseMAC(s.MAC)
	if err != nil || len(mac) != 6 || mac[0]&1 != 0 {
		return [6]byte{}, diag.Machinef("the address %q of %s is not that of one Ethernet port", s.MAC, s.Device)
	}
	return [6]byte(mac), nil
}

func (s *Station) ipv4Or(otherwise [4]byte) [4]byte {
	if address, err := netip.ParseAddr(s.IPv4); err == nil && address.Is4() {
		return address.As4()
	}
	return otherwise
}

// errSilent is a method that reports no error, and yet delivers nothing.
var errSilent = errors.New("no frame arrived")

func (l *Link) chooseMethod(ctx context.Context, only Method) error {
	methods := Methods()
	if only != "" {
		methods = []Method{only}
	}
	frames, _, err := l.route.Address(traffic.Generate(), traffic.AsTheyAre)
	if err != nil {
		return err
	}
	for _, l.Method = range methods {
		err := l.probe(ctx, frames)
		if err != nil && l.Method != Sendmmsg && l.wakeXDPQueues(err) {
			err = l.probe(ctx, frames)
		}
		if err == nil || ctx.Err() != nil {
			return err
		}
		l.PassedOver = append(l.PassedOver, fmt.Sprintf("%s: %v", l.Method, err))
	}
	causes := strings.Join(l.PassedOver, "\n  ")
	return diag.Machinef("cannot send from %s to %s:\n  %s", l.Sender.Device, l.Receiver.Device, causes)
}

func (l *Link) probe(ctx context.Context, frames traffic.Frames) error {
	s, err := openSenders(l.Method, l.port, l.Sender, l.Queues, frames)
	if err != nil {
		return err
	}
	defer s.close()
	// A busy machine may keep the senders from running at all in so short a time.
	for duration := 50 * time.Millisecond; ; duration *= 2 {
		trial, _, err := l.steadyExchange(ctx, s, uint64(1000*l.Queues), duration)
		switch {
		case err != nil:
			return err
		case trial.Lost.Total() > trial.Received && trial.Received > 0:
			return fmt.Errorf("only %d of %d slow frames arrived", trial.Received, trial.Sent)
		case trial.Received > 0:
			return nil
		case trial.Sent > 0 || duration > time.Second:
			return errSilent
		}
	}
}

// wakeXDPQueues puts the parser, which drops nothing, on the sending port too, and reports whether
// that is worth another try. Many drivers have queues for XDP only while a program is attached.
func (l *Link) wakeXDPQueues(cause error) bool {
	if l.Medium == Veth || l.Sender.hasProgram || !errors.Is(cause, errSilent) && !errors.Is(cause, errNeedsProgram) {
		return false
	}
	attached, err := l.parser.attach(l.port)
	l.Sender.hasProgram = true
	if err != nil {
		return false
	}
	l.cleanups = append(l.cleanups, attached.Close)
	return l.port.awaitCarrier() == nil
}

// Close detaches what the link attached, and removes a private pair.
func (l *Link) Close() (err error) {
	for i := len(l.cleanups) - 1; i >= 0; i-- {
		err = errors.Join(err, l.cleanups[i]())
	}
	l.cleanups = nil
	return err
}

// Load is traffic that is ready to be sent on a link.
type Load struct {
	// MeanSize is the mean length of its frames on the wire.
	MeanSize float64
	// LeftOut counts the source frames that do not fit the size or the MTU.
	LeftOut int
	// Accepted is the share of its frames that the spec accepts.
	Accepted float64
	// TagsAtRisk says that some frames have a VLAN tag, which the receiving port may strip or filter by.
	TagsAtRisk bool

	link    *Link
	senders *senders
	// verdicts are the interpreter's, for each frame of the cycle.
	verdicts []string
}

// Load addresses copies of the source frames to the receiver, and has the interpreter judge them.
// A link takes one load at a time.
func (l *Link) Load(source traffic.Frames, size traffic.Size, reference *interp.Interpreter) (*Load, error) {
	frames, leftOut, err := l.route.Address(source, size)
	if err != nil {
		return nil, err
	}
	load := &Load{MeanSize: frames.MeanSize(), LeftOut: leftOut, link: l}
	accepted := 0
	for _, frame := range frames {
		parsed, err := reference.Run(frame)
		if err != nil {
			return nil, err
		}
		verdict := cmp.Or(parsed.Error, Reject)
		if parsed.Accepted {
			verdict, accepted = Accept, accepted+1
		}
		load.verdicts = append(load.verdicts, verdict)
		load.TagsAtRisk = load.TagsAtRisk || l.Receiver.AltersTags && traffic.IsTagged(frame)
	}
	load.Accepted = float64(accepted) / float64(len(frames))
	load.senders, err = openSenders(l.Method, l.port, l.Sender, l.Queues, frames)
	if err != nil {
		return nil, diag.Machinef("cannot send on %s: %v", l.Sender.Device, err)
	}
	return load, nil
}

// Close releases the senders.
func (l *Load) Close() { l.senders.close() }
