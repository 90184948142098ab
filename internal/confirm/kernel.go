package confirm

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/cilium/ebpf"

	"github.com/parsegate/parsegate/ebpf/lift"
	"github.com/parsegate/parsegate/ebpf/lift/helper"
	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/equiv/evidence"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/internal/probe"
	"github.com/parsegate/parsegate/xdp"
	"github.com/parsegate/parsegate/xdp/veth"
)

// InKernel is how an object's run is confirmed if a test run does all that its automaton says.
const InKernel = "in the kernel"

// LiftedOnly begins what is said of a run that no test run could repeat. The reason follows.
const LiftedOnly = "on the lifted automaton only: "

// RouteByte is what the lifter calls a byte that a route lookup leaves in its argument.
const RouteByte = "a byte of bpf_fib_lookup"

// testRun is a witness's surroundings in the terms of a sandbox.
type testRun struct {
	*Replay
	env   lift.Environment
	input xdp.Input
	// scripts has the results that helpers are made to give.
	scripts map[*helper.Function][]uint64
	// lacking names what the witness may depend on, and the test run cannot arrange.
	lacking []string
	// A prologue arranges these: the fields of a tag by name, and bytes and words by their offsets.
	tag      map[string]uint64
	headroom map[int16]byte
	stack    map[int16]uint64
}

// inKernel confirms an object's part in a witness by a test run. The packet reaches no device.
func (r *Replay) inKernel() (how string, err error) {
	isLong := len(r.witness.Packet) > xdp.MaxTestFrame
	if isLong && !r.side.Code.Program.Fragments {
		return LiftedOnly + "the packet is too long for a kernel test run", nil
	}
	t := &testRun{Replay: r, env: r.environment(), input: xdp.Input{Frame: r.witness.Packet}}
	t.tag, t.headroom, t.stack = map[string]uint64{}, map[int16]byte{}, map[int16]uint64{}
	if isLong {
		t.lacking = append(t.lacking, "how so long a packet is split into buffers")
	}
	t.arrangeContext()
	t.arrangeSurroundings()
	sandbox, err := xdp.NewSandbox(r.side.Object.Data, xdp.SandboxOptions{
		Program: r.side.Code.Program.Name, Sections: t.env.Sections, Sizes: t.env.Sizes, Rewrite: t.rewrite,
		Links: r.links(),
	})
	if err != nil {
		return LiftedOnly + err.Error(), nil
	}
	defer func() { _ = sandbox.Close() }()
	if err := t.fillMaps(sandbox); err != nil {
		return LiftedOnly + err.Error(), nil
	}
	got, err := sandbox.Run(t.input)
	if err != nil {
		return LiftedOnly + err.Error(), nil
	}
	err = r.agrees(sandbox, got)
	switch {
	case err == nil:
		for function := range t.scripts {
			r.Scripted = append(r.Scripted, function.Name)
		}
		return InKernel, nil
	case len(t.lacking) > 0:
		r.WentOtherwise = true
		return LiftedOnly + "a kernel test run cannot arrange " + t.lacking[0], nil
	default:
		return "", err
	}
}

// links gives the slots whose programs are part of the automaton.
func (r *Replay) links() (links []object.Link) {
	for _, next := range r.side.Code.Program.Next {
		links = append(links, next.Link)
	}
	return links
}

func (t *testRun) isTC() bool { return t.side.Code.Program.Kind == object.TC }

func (t *testRun) arrangeContext() {
	context := &t.input.Context
	// An index must be that of a device, and an XDP program's queue one of its queues.
	var narrow map[string]*uint32
	var wide map[string]*uint64
	if t.isTC() {
		narrow = map[string]*uint32{
			"mark": &context.Mark, "priority": &context.Priority, "ingress_ifindex": &context.IngressIfindex,
			"gso_segs": &context.GSOSegs, "gso_size": &context.GSOSize, "wire_len": &context.WireLen,
		}
		for i := range context.CB {
			narrow[fmt.Sprintf("cb[%d]", i)] = &context.CB[i]
		}
		wide = map[string]*uint64{"tstamp": &context.Tstamp, "hwtstamp": &context.HWTstamp}
	}
	for _, setting := range t.env.Context {
		name, value := strings.TrimPrefix(setting.Name, "ctx."), evidence.SettingValue(setting)
		const maxWireLength = 1 << 16 // GSO_LEGACY_MAX_SIZE
		isRefused := name == "wire_len" && (value < uint64(len(t.witness.Packet)) || value > maxWireLength)
		switch {
		case t.env.IsUsual(lift.Unknown{Name: setting.Name, Value: value}, t.witness.Packet):
		case t.isTC() && strings.HasPrefix(name, "vlan_"):
			t.tag[name] = value
		case narrow[name] != nil && !isRefused:
			*narrow[name] = uint32(value)
		case wide[name] != nil:
			*wide[name] = value
		default:
			t.lacking = append(t.lacking, fmt.Sprintf("that ctx->%s is %d", name, value))
		}
	}
	// The kernel changes these fields only together.
	if len(t.tag) > 0 && (t.tag["vlan_present"] == 0 || t.tag["vlan_proto"] == 0) {
		t.lacking = append(t.lacking, "the fields of the VLAN tag one by one")
	}
}

func (t *testRun) arrangeSurroundings() {
	// What is out of the ordinary is the likelier cause of a failure, so it is named first.
	var ordinary []string
	t.scripts = map[*helper.Function][]uint64{}
	for _, given := range t.env.Surroundings {
		function := scriptable(given.Function)
		switch isUsual := t.env.IsUsual(given.Unknown, t.witness.Packet); {
		case function != nil:
			t.addResult(function, given)
			// A result that the program drops is not in the witness, so the turns may be off.
			ordinary = append(ordinary, "the results of "+function.Name)
		case t.Routes && given.Function == "bpf_fib_lookup" && t.input.Route == nil:
			t.input.Route = new(veth.Route(given.Value))
			ordinary = append(ordinary, "that "+evidence.Describe(given)+" for these addresses")
		case t.Routes && given.What == RouteByte:
		case given.Name == lift.IncomingMetadata && !t.isTC():
			t.input.Metadata = make([]byte, 4*given.Value)
		case given.Name == ir.DirectBytes && given.Value < xdp.MinFrame:
			t.lacking = append(t.lacking, "that "+evidence.Describe(given))
		case (given.Name == lift.FirstBuffer || given.Name == ir.DirectBytes) && !isUsual:
			t.input.FirstBuffer = int(given.Value)
		case given.Name == lift.HeadroomByte && !isUsual && !t.isTC() && -given.Args[0] <= lift.TestHeadroom:
			t.headroom[int16(given.Args[0])] = byte(given.Value)
		case !isUsual:
			t.lacking = append(t.lacking, "that "+evidence.Describe(given))
		case !given.Plain:
			ordinary = append(ordinary, "that "+evidence.Describe(given))
		}
	}
	if t.NeedsChoices {
		t.lacking = append(t.lacking, "the unspecified values that the packet needs")
	}
	if t.paintStack() && !t.NeedsChoices {
		ordinary = append(ordinary, "that memory which was never written holds zeros")
	}
	t.lacking = append(t.lacking, ordinary...)
}

// paintStack notes the words of the stack that the run reads before it has written them, and reports whether it
// reads any arbitrary value. Only the main function's words can be arranged, and a run does not say whose they are.
func (t *testRun) paintStack() (reads bool) {
	world := t.witness.World(t.which)
	chosen := world.Havoc
	world.Havoc = func(site, step int) uint64 {
		reads = true
		var offset int16
		_, err := fmt.Sscanf(t.side.Automaton.Havocs[site].What, lift.UnwrittenStack, &offset)
		if err == nil {
			t.stack[offset] = chosen(site, step)
		}
		return chosen(site, step)
	}
	// This repeats a run that has ended, so it cannot run away.
	_, _ = ir.NewRunner(t.side.Automaton).Run(world)
	return reads
}

// scriptable gives the helper of this name if it takes nothing and changes nothing, such as a clock.
func scriptable(name string) *helper.Function {
	all := helper.All()
	index := slices.IndexFunc(all, func(f helper.Function) bool { return f.Name == name })
	if index < 0 {
		return nil
	}
	f := &all[index]
	isReading := slices.Contains([]helper.Nature{helper.Pure, helper.Fresh, helper.Clock}, f.Nature)
	if !isReading || f.IsKfunc() || len(f.Args) > 0 || f.Result.Kind != helper.Integer {
		return nil
	}
	return f
}

func (t *testRun) addResult(function *helper.Function, given lift.Surrounding) {
	results := t.scripts[function]
	if function.Nature == helper.Clock && len(results) > 0 {
		given.Value = max(given.Value, slices.Max(results))
	}
	t.scripts[function] = append(results, given.Value)
}

func (t *testRun) rewrite(collection *ebpf.CollectionSpec, program *ebpf.ProgramSpec) error {
	for _, spec := range collection.Maps {
		shrinkHash(spec)
	}
	// A map with as much room left behaves alike, and needs only one entry to fill it.
	for name := range t.env.Loads {
		count := uint32(1)
		for _, entry := range t.env.Entries {
			if entry.Map == name {
				count++
			}
		}
		collection.Maps[name].MaxEntries = count + min(evidence.Room(t.side, t.env, name), lift.UsualEntries)
	}
	// Stops are indices, so this comes before anything moves them.
	if t.side.Options.At != "" {
		if err := probe.Watch(collection, program, t.side.Code.Stops, t.side.Code.Layout.Size); err != nil {
			return err
		}
	}
	byName := func(x, y *helper.Function) int { return strings.Compare(x.Name, y.Name) }
	for _, function := range slices.SortedFunc(maps.Keys(t.scripts), byName) {
		for _, one := range collection.Programs {
			if err := probe.Script(collection, one, function.Number, t.scripts[function]); err != nil {
				return err
			}
		}
	}
	// Painting can make the stack too deep to load, so it is done only where it is likely to show.
	if len(t.stack) > 0 && (t.NeedsChoices || t.Sent != nil) {
		probe.PaintStack(program, t.stack)
	}
	if len(t.headroom) > 0 {
		probe.PaintHeadroom(program, t.headroom)
	}
	if len(t.tag) > 0 {
		probe.Tag(program, uint16(t.tag["vlan_proto"]), uint16(t.tag["vlan_tci"]))
	}
	return nil
}

// shrinkHash spares the seconds that it takes to make a table for millions of flows. One run cannot fill it.
func shrinkHash(spec *ebpf.MapSpec) {
	if slices.Contains([]ebpf.MapType{ebpf.Hash, ebpf.PerCPUHash, ebpf.LRUHash, ebpf.LRUCPUHash}, spec.Type) {
		spec.MaxEntries = min(spec.MaxEntries, lift.UsualEntries)
	}
}

func (t *testRun) fillMaps(sandbox *xdp.Sandbox) error {
	// A record that is a global is in the environment's sections.
	if record := t.side.Code.Record; record != nil && t.env.Sections[record.Map] == nil {
		if err := sandbox.Put(record.Map, xdp.Entry{Key: make([]byte, 4), Value: t.env.Record}); err != nil {
			return err
		}
	}
	for _, entry := range t.env.Entries {
		spec, value := t.side.Object.Maps[entry.Map], slices.Clone(entry.Value)
		// The first word is the index of a device or the size of a queue, and the loopback's is 1.
		if evidence.HoldsHandles(spec) && len(value) >= 4 && binary.LittleEndian.Uint32(value) == 0 {
			value[0] = 1
			t.lacking = append(t.lacking, "an entry of "+entry.Map+" that holds zero")
		}
		if spec.Type == ebpf.XSKMap {
			return fmt.Errorf("a kernel test run has no socket to put in %s", entry.Map)
		}
		if err := sandbox.Put(entry.Map, xdp.Entry{Key: entry.Key, Value: value}); err != nil {
			return err
		}
	}
	for name := range t.env.Loads {
		spec := t.side.Object.Maps[name]
		filler := xdp.Entry{Key: bytes.Repeat([]byte{xdp.Junk}, int(spec.KeySize)), Value: make([]byte, spec.ValueSize)}
		if err := sandbox.Put(name, filler); err != nil {
			return err
		}
		t.lacking = append(t.lacking, "the other entries of "+name)
	}
	for _, inner := range t.env.Inner {
		if err := sandbox.Put(inner.Map, xdp.Entry{Outer: inner.Outer, Key: inner.Key, Value: inner.Value}); err != nil {
			return err
		}
	}
	return nil
}

// environment gives what must surround the object for it to run as in the witness.
func (r *Replay) environment() lift.Environment {
	if r.Scene != nil {
		return r.Scene.Environment(r.which)
	}
	unknowns := make([]lift.Unknown, len(r.witness.Unknowns))
	for i, unknown := range r.witness.Unknowns {
		unknowns[i] = lift.Unknown(unknown)
	}
	return r.side.Code.Environment(unknowns)
}
