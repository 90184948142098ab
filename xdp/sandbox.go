package xdp

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"

	"github.com/parsegate/parsegate/ebpf/lift/helper"
	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/internal/diag"
	"github.com/parsegate/parsegate/xdp/veth"
)

// SandboxOptions say how to load an object into a Sandbox.
type SandboxOptions struct {
	// Program may be empty if the object has only one XDP or TC program.
	Program string
	// Sections replaces the whole contents of data sections, such as ".rodata".
	Sections map[string][]byte
	// Sizes sets max_entries by map, as a loader may. A map that still has none gets 65,536.
	Sizes map[string]uint32
	// Links are slots to fill that not every loader fills.
	Links []object.Link
	// Rewrite may change the program before it is loaded, so as to watch it or to fix what a helper returns.
	Rewrite func(*ebpf.CollectionSpec, *ebpf.ProgramSpec) error
}

// Sandbox is an XDP or TC program that is loaded for test runs, and shows all that a run does. Its maps
// are its own, and keep their contents from one run to the next. It is not safe for concurrent use.
type Sandbox struct {
	specs      *ebpf.CollectionSpec
	spec       *ebpf.ProgramSpec
	collection *ebpf.Collection
	buffers    []buffer
	cpu        int
	// confined says that the program can send a packet or change the kernel's tables. Each run then has
	// a network namespace of its own, where no device is up.
	confined bool
}

// sandboxCPU is the same for all sandboxes, so that two programs that ask for it agree.
var sandboxCPU = sync.OnceValues(currentCPU)

// NewSandbox loads a program. Its errors are those of Load.
func NewSandbox(data []byte, options SandboxOptions) (*Sandbox, error) {
	specs, program, err := standalone(data, options.Program, options.Links...)
	if err != nil {
		return nil, err
	}
	s := &Sandbox{specs: specs, spec: specs.Programs[program.Name]}
	if err := s.prepare(options); err != nil {
		return nil, err
	}
	s.cpu, err = sandboxCPU()
	if err != nil {
		return nil, KernelError("find a CPU", err)
	}
	s.collection, err = ebpf.NewCollection(specs)
	if err != nil {
		return nil, KernelError("load "+program.Name, err)
	}
	if err := s.openBuffers(); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Sandbox) prepare(options SandboxOptions) error {
	for section, contents := range options.Sections {
		if err := setSection(s.specs, section, contents); err != nil {
			return err
		}
	}
	for name, size := range options.Sizes {
		if s.specs.Maps[name] == nil {
			return fmt.Errorf("the object has no map named %s", name)
		}
		s.specs.Maps[name].MaxEntries = size
	}
	for _, spec := range s.specs.Maps {
		// Contents reads such an array through its memory. The program cannot tell.
		if spec.Type == ebpf.Array && spec.MaxEntries > defaultEntries && len(object.SpecialFields(spec.Value)) == 0 {
			spec.Flags |= mappable
		}
	}
	if options.Rewrite != nil {
		if err := options.Rewrite(s.specs, s.spec); err != nil {
			return err
		}
	}
	for _, spec := range s.specs.Programs {
		// The kernel runs no test of a devmap's or a cpumap's program. Only one that reads
		// egress_ifindex fails to load as a device's.
		if spec.Type == ebpf.XDP {
			spec.AttachType = ebpf.AttachXDP
		}
		for _, ins := range spec.Instructions {
			if err := s.confine(ins); err != nil {
				return err
			}
		}
	}
	return nil
}

// confine looks at a call. A test run keeps a program's verdict from taking effect, but not its helpers.
func (s *Sandbox) confine(ins asm.Instruction) error {
	var function *helper.Function
	switch {
	case ins.IsKfuncCall():
		function = helper.Kfunc(ins.Reference(), helper.XDP|helper.TC)
	case ins.IsBuiltinCall():
		function = helper.ByNumber(asm.BuiltinFunc(ins.Constant), helper.XDP|helper.TC)
	default:
		return nil
	}
	if function == nil || strings.HasPrefix(function.Name, "bpf_send_signal") {
		name := cmp.Or(ins.Reference(), asm.BuiltinFunc(ins.Constant).String())
		return fmt.Errorf("%s calls %s, whose effects a test run cannot contain", s.spec.Name, name)
	}
	onOwnMap := slices.ContainsFunc(function.Args, func(arg helper.Arg) bool {
		return slices.Contains([]helper.ArgKind{helper.Map, helper.Record, helper.Dynptr, helper.Field}, arg.Kind)
	})
	s.confined = s.confined || function.Nature == helper.Effect && !onOwnMap
	return nil
}

// Close releases the program and its maps.
func (s *Sandbox) Close() error {
	var err error
	for _, buffer := range s.buffers {
		err = errors.Join(err, buffer.Close())
	}
	s.collection.Close()
	return err
}

// Maps names the maps and the data sections, in order.
func (s *Sandbox) Maps() []string { return slices.Sorted(maps.Keys(s.collection.Maps)) }

// Input is a packet and its context.
type Input struct {
	// Frame may be longer than MaxTestFrame. The rest then lies in further buffers.
	Frame []byte
	// FirstBuffer is how many bytes lie before data_end, if not as many as fit. Linux 6.12 refuses it.
	FirstBuffer int
	// Metadata lies before the frame of an XDP program. It is a multiple of four bytes.
	Metadata []byte
	// ChecksumComplete gives a TC program a packet with the sum of its bytes, as some devices do. The run
	// fails with EBADMSG if the sum is wrong afterwards.
	ChecksumComplete bool
	Context          Context
	// Route, if set, is what the routes of the run's own network namespace make bpf_fib_lookup return.
	Route *veth.Route
}

// Context has the members of a program's context that a test run can set or show. An XDP program has
// only IngressIfindex. A device that is zero is the loopback; XDP's and Ifindex must exist.
type Context struct {
	IngressIfindex uint32

	Ifindex, Mark, Priority   uint32
	CB                        [5]uint32
	WireLen, GSOSegs, GSOSize uint32
	Tstamp, HWTstamp          uint64
}

// Outcome is what one run did, besides changing maps.
type Outcome struct {
	// Return is an Action for XDP, and for TC one of TC_ACT_*. See also TailCalled.
	Return          uint32
	Frame, Metadata []byte
	Context         Context
	// Events are in order of buffer name, and within a buffer in the order of writing.
	Events []Event
}

// xdpContext is struct xdp_md.
type xdpContext struct {
	Data, DataEnd, DataMeta, IngressIfindex, RxQueueIndex, EgressIfindex uint32
}

// skbContext is struct __sk_buff. A test run wants zeros in the members that have no name here.
type skbContext struct {
	_                                 [2]uint32
	Mark                              uint32
	_                                 [5]uint32
	Priority, IngressIfindex, Ifindex uint32
	_                                 uint32
	CB                                [5]uint32
	_                                 [3]uint32
	DataEnd                           uint32
	_                                 [17]uint32
	Tstamp                            uint64
	WireLen, GSOSegs                  uint32
	_                                 uint64
	GSOSize                           uint32
	_                                 uint32
	HWTstamp                          uint64
}

// Run passes one packet through the program. The packet reaches no device. A frame below MinFrame is a
// *FrameSizeError.
func (s *Sandbox) Run(input Input) (outcome Outcome, err error) {
	if len(input.Frame) < MinFrame {
		return Outcome{}, &FrameSizeError{Length: len(input.Frame)}
	}
	run := s.runXDP
	if object.KindOf(s.spec) == object.TC {
		run = s.runTC
	}
	onCPU := func() error {
		return runOn(s.cpu, func() (err error) {
			outcome, err = run(input)
			return err
		})
	}
	switch {
	case input.Route != nil:
		err = veth.Routed(*input.Route, onCPU)
	case s.confined:
		err = veth.Alone(onCPU)
	default:
		err = onCPU()
	}
	var machine *diag.MachineError
	if errors.As(err, &machine) {
		return Outcome{}, err
	}
	if err != nil {
		return Outcome{}, KernelError("run "+s.spec.Name, err)
	}
	outcome.Events, err = s.drain()
	return outcome, err
}

func (s *Sandbox) runXDP(input Input) (Outcome, error) {
	// The kernel takes the metadata and the frame as one, and the context gives offsets into that.
	context := xdpContext{
		Data:           uint32(len(input.Metadata)),
		DataEnd:        uint32(len(input.Metadata) + cmp.Or(input.FirstBuffer, len(input.Frame))),
		IngressIfindex: input.Context.IngressIfindex,
	}
	result, output, err := testRun(s, slices.Concat(input.Metadata, input.Frame), &context, 0)
	if err != nil {
		return Outcome{}, err
	}
	metadata, frame := output[:context.Data], output[context.Data:]
	return Outcome{Return: result, Metadata: metadata, Frame: frame, Context: input.Context}, nil
}

func (s *Sandbox) runTC(input Input) (Outcome, error) {
	if len(input.Metadata) > 0 {
		return Outcome{}, errors.New("a test run gives a TC program no metadata")
	}
	in := input.Context
	skb := skbContext{
		Mark: in.Mark, Priority: in.Priority, IngressIfindex: in.IngressIfindex, Ifindex: in.Ifindex, CB: in.CB,
		DataEnd: uint32(input.FirstBuffer), Tstamp: in.Tstamp, HWTstamp: in.HWTstamp,
		WireLen: in.WireLen, GSOSegs: in.GSOSegs, GSOSize: in.GSOSize,
	}
	var flags uint32
	if input.ChecksumComplete {
		flags = 1 << 2 // BPF_F_TEST_SKB_CHECKSUM_COMPLETE
	}
	result, output, err := testRun(s, input.Frame, &skb, flags)
	return Outcome{Return: result, Frame: output, Context: Context{
		Mark: skb.Mark, Priority: skb.Priority, IngressIfindex: skb.IngressIfindex, Ifindex: skb.Ifindex, CB: skb.CB,
		Tstamp: skb.Tstamp, HWTstamp: skb.HWTstamp, WireLen: skb.WireLen, GSOSegs: skb.GSOSegs, GSOSize: skb.GSOSize,
	}}, err
}

// testRun leaves the final context in place of the first.
func testRun[C xdpContext | skbContext](s *Sandbox, data []byte, context *C, flags uint32) (uint32, []byte, error) {
	run := ebpf.RunOptions{
		Data: data, DataOut: make([]byte, len(data)+maxGrown), Context: *context, ContextOut: context, Repeat: 1,
		Flags: flags,
	}
	result, err := s.collection.Programs[s.spec.Name].Run(&run)
	return result, bytes.Clone(run.DataOut), err
}
