package link

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"

	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/internal/diag"
	"github.com/parsegate/parsegate/internal/frame"
	"github.com/parsegate/parsegate/internal/traffic"
	"github.com/parsegate/parsegate/xdp"
)

// The verdicts that are not named after a P4 error.
const (
	Accept = "accept"
	Reject = "reject"
)

// Counts are what a receiver has seen since it started.
type Counts struct {
	// Verdicts are the parser's own counters, which take in the port's other traffic too.
	Verdicts map[string]uint64 `json:"verdicts"`
	// Arrived counts the test frames that came through the parser.
	Arrived uint64 `json:"arrived"`
	// Dropped is what the port's driver admits to have lost.
	Dropped uint64 `json:"dropped"`
}

// Receiver is the far end of a link: a *Counter or a *Remote.
type Receiver interface {
	Count() (Counts, error)
	greeting() greeting
}

// greeting is what a sender must know of a receiver.
type greeting struct {
	Station Station `json:"station"`
	Parser  string  `json:"parser"`
}

// Counter is a parser on a port of this machine. Behind the parser, a sink drops the test frames
// and passes all others, so the port stays in use and the network stack is not measured.
type Counter struct {
	port     Port
	station  Station
	parser   *Parser
	attached *xdp.Attachment
	arrived  *ebpf.Map
	sink     *ebpf.Program
	mac      net.HardwareAddr

	stopAnnouncing func()
}

// Attach puts the parser on a port that has no XDP program, until Close or the end of the process.
func Attach(parser *Parser, port Port) (_ *Counter, err error) {
	c := &Counter{port: port, parser: parser, stopAnnouncing: func() {}}
	c.station, err = port.describe()
	if err != nil {
		return nil, err
	}
	c.attached, err = parser.attach(port)
	if err != nil {
		return nil, err
	}
	if err := c.addSink(); err != nil {
		return nil, errors.Join(xdp.KernelError("put a sink behind the parser", err), c.Close())
	}
	err = port.awaitCarrier()
	if err == nil {
		// Only now is the speed known.
		c.station, err = port.describe()
	}
	if err == nil {
		err = c.announce()
	}
	if err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// announce sends a frame now and every second, as the learning frames of RFC 2544 do. A switch that
// has not heard from the port would flood the test frames to all its others.
func (c *Counter) announce() error {
	// A switch learns from a frame to its own sender, and forwards it nowhere.
	path := frame.Path{FromMAC: c.mac, ToMAC: c.mac}
	const shortestPayload = 46
	learning := frame.Must(path.Ethernet(), frame.EtherType(traffic.EtherTypeExperiment, make([]byte, shortestPayload)))
	s, err := openSenders(Sendmmsg, c.port, c.station, 1, traffic.Frames{learning})
	if err != nil {
		return diag.Machinef("cannot send on %s: %v", c.port.Device, err)
	}
	ctx, stop := context.WithCancel(context.Background())
	var repeating sync.WaitGroup
	c.stopAnnouncing = func() { stop(); repeating.Wait(); s.close() }
	sendOne := func() error {
		_, err := s.send(ctx, 100, 10*time.Millisecond)
		return err
	}
	if err := sendOne(); err != nil {
		return diag.Machinef("cannot send on %s: %v", c.port.Device, err)
	}
	repeating.Go(func() {
		for tick := time.Tick(time.Second); ctx.Err() == nil; {
			select {
			case <-ctx.Done():
			case <-tick:
				_ = sendOne() // a port that has gone down shows in the trial
			}
		}
	})
	return nil
}

func (c *Counter) addSink() (err error) {
	c.mac, err = net.ParseMAC(c.station.MAC)
	if err != nil {
		return err
	}
	c.arrived, err = ebpf.NewMap(&ebpf.MapSpec{Type: ebpf.PerCPUArray, KeySize: 4, ValueSize: 8, MaxEntries: 1})
	if err != nil {
		return err
	}
	// Programs that share a program array must agree in attach type and in support for fragments.
	parser := c.attached.Program()
	c.sink, err = ebpf.NewProgram(&ebpf.ProgramSpec{
		Name:         "parsegate_sink",
		Type:         ebpf.XDP,
		AttachType:   parser.Spec().AttachType,
		Flags:        parser.Spec().Flags,
		Instructions: c.sinkCode(),
	})
	if err != nil {
		return err
	}
	return parser.Map(object.NextMap).Put(uint32(0), c.sink)
}

// markWord is the mark as a program loads or stores it.
var markWord = int32(binary.NativeEndian.Uint32([]byte(traffic.Mark)))

// sinkCode takes the frames that are addressed to the port and end in the mark.
func (c *Counter) sinkCode() asm.Instructions {
	fromEnd := int32(len(traffic.Mark) + c.station.trailer)
	return asm.Instructions{
		asm.LoadMem(asm.R2, asm.R1, 0, asm.Word),
		asm.LoadMem(asm.R3, asm.R1, 4, asm.Word),
		asm.Mov.Reg(asm.R4, asm.R2),
		asm.Add.Imm(asm.R4, xdp.MinFrame),
		asm.JGT.Reg(asm.R4, asm.R3, "pass"),
		asm.LoadMem(asm.R4, asm.R2, 0, asm.Word),
		asm.JNE.Imm32(asm.R4, int32(binary.NativeEndian.Uint32(c.mac)), "pass"),
		asm.LoadMem(asm.R4, asm.R2, 4, asm.Half),
		asm.JNE.Imm32(asm.R4, int32(binary.NativeEndian.Uint16(c.mac[4:])), "pass"),

		// The verifier lets a program reach the end of a frame only by a bounded offset from its start.
		asm.Mov.Reg(asm.R4, asm.R3),
		asm.Sub.Reg(asm.R4, asm.R2),
		asm.Add.Imm(asm.R4, -fromEnd),
		asm.JGT.Imm(asm.R4, int32(traffic.MaxSize), "pass"),
		asm.Add.Reg(asm.R2, asm.R4),
		asm.Mov.Reg(asm.R4, asm.R2),
		asm.Add.Imm(asm.R4, int32(len(traffic.Mark))),
		asm.JGT.Reg(asm.R4, asm.R3, "pass"),
		asm.LoadMem(asm.R4, asm.R2, 0, asm.Word),
		asm.JNE.Imm32(asm.R4, markWord, "pass"),

		asm.StoreImm(asm.RFP, -4, 0, asm.Word),
		asm.LoadMapPtr(asm.R1, c.arrived.FD()),
		asm.Mov.Reg(asm.R2, asm.RFP),
		asm.Add.Imm(asm.R2, -4),
		asm.FnMapLookupElem.Call(),
		asm.JEq.Imm(asm.R0, 0, "drop"),
		asm.LoadMem(asm.R1, asm.R0, 0, asm.DWord),
		asm.Add.Imm(asm.R1, 1),
		asm.StoreMem(asm.R0, 0, asm.R1, asm.DWord),
		asm.Mov.Imm(asm.R0, int32(xdp.Drop)).WithSymbol("drop"),
		asm.Return(),
		asm.Mov.Imm(asm.R0, int32(xdp.Pass)).WithSymbol("pass"),
		asm.Return(),
	}
}

func (c *Counter) greeting() greeting { return greeting{c.station, c.parser.digest} }

// Count reads the sink before the parser, so every frame in Arrived is in Verdicts too.
func (c *Counter) Count() (counts Counts, err error) {
	counts.Arrived, err = xdp.Total(c.arrived, 0)
	if err != nil {
		return counts, err
	}
	counts.Verdicts = map[string]uint64{}
	counters := c.attached.Program().Map(object.CountersMap)
	for slot, reason := range append([]string{Accept}, c.parser.reasons...) {
		counts.Verdicts[cmp.Or(reason, Reject)], err = xdp.Total(counters, slot)
		if err != nil {
			return counts, err
		}
	}
	driver, err := c.port.statistics()
	counts.Dropped = driver.lostIn
	return counts, err
}

// Close detaches the parser.
func (c *Counter) Close() error {
	c.stopAnnouncing()
	return errors.Join(c.attached.Close(), c.sink.Close(), c.arrived.Close())
}
