package dispatch

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"unsafe"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/btf"

	"github.com/parsegate/parsegate/xdp"
)

// HasFragments is BPF_F_XDP_HAS_FRAGS. An extension is loaded without it, and its dispatcher has it if
// all of the members were declared with it.
const HasFragments = 1 << 5

const (
	// programName, magic and a single map are how a dispatcher is told from other programs.
	programName = "xdp_dispatcher"
	magic       = 236
	maxMembers  = 10
	// vacant is the verdict of a function that no member replaces. It always leads on to the next.
	vacant = 31

	// Version 2 came with xdp-tools 1.3. Version 3 adds a word, for members that are bound to a device.
	oldestVersion, newestVersion = 2, 3
	boundSize                    = 4
)

// config is struct xdp_dispatcher_config of version 2, which is the value of a dispatcher's map.
type config struct {
	Magic, Version, Members, Fragments uint8
	// ChainActions has a bit for each verdict after which the next member runs.
	ChainActions, Priorities, Flags [maxMembers]uint32
}

func configOf(version uint8, members []Member) config {
	c := config{Magic: magic, Version: version, Members: uint8(len(members)), Fragments: 1}
	for slot, m := range members {
		c.ChainActions[slot], c.Priorities[slot], c.Flags[slot] = m.chainActions|1<<vacant, m.priority, m.flags
		if m.flags&HasFragments == 0 {
			c.Fragments = 0
		}
	}
	return c
}

func (c config) encode() []byte {
	data, _ := binary.Append(nil, binary.NativeEndian, c) // it has a fixed size
	if c.Version == newestVersion {
		data = append(data, make([]byte, boundSize)...)
	}
	return data
}

func decodeConfig(data []byte) (c config, err error) {
	size, err := binary.Decode(data, binary.NativeEndian, &c)
	switch {
	case err != nil || c.Magic != magic:
		return c, errors.New("its dispatcher is from an xdp-tools older than 1.3")
	case c.Version < oldestVersion || c.Version > newestVersion:
		return c, fmt.Errorf("its dispatcher has version %d, and only %d and %d are known",
			c.Version, oldestVersion, newestVersion)
	case len(data) != len(c.encode()) || c.Members > maxMembers:
		return c, errors.New("the configuration of its dispatcher is malformed")
	case c.Version == newestVersion && data[size] != 0:
		return c, errors.New("its dispatcher takes only programs that are bound to the device")
	}
	return c, nil
}

// Is reports whether a program is a dispatcher, of any version.
func Is(info *ebpf.ProgramInfo) bool {
	maps, _ := info.MapIDs()
	return info.Name == programName && len(maps) == 1
}

func readConfig(program *ebpf.Program) (config, error) {
	info, err := program.Info()
	if err != nil {
		return config{}, err
	}
	if !Is(info) {
		return config{}, ErrNotDispatcher
	}
	maps, _ := info.MapIDs()
	m, err := ebpf.NewMapFromID(maps[0])
	if err != nil {
		return config{}, err
	}
	data, err := m.LookupBytes(uint32(0))
	if err := errors.Join(err, m.Close()); err != nil {
		return config{}, err
	}
	return decodeConfig(data)
}

// installedVersion is that of the dispatcher which this machine's libxdp has, for libxdp joins no other.
func installedVersion() uint8 {
	const file = "xdp-dispatcher.o"
	patterns := []string{"/usr/local/lib*/bpf", "/usr/lib*/bpf", "/usr/lib/*/bpf"}
	if dir := os.Getenv("LIBXDP_OBJECT_PATH"); dir != "" {
		patterns = []string{dir}
	}
	for _, pattern := range patterns {
		paths, _ := filepath.Glob(filepath.Join(pattern, file))
		if len(paths) == 0 {
			continue
		}
		spec, err := ebpf.LoadCollectionSpec(paths[0])
		if err == nil && spec.Maps[".rodata"] != nil && int(spec.Maps[".rodata"].ValueSize) > binary.Size(config{}) {
			return newestVersion
		}
		break
	}
	return oldestVersion
}

// load makes a dispatcher whose functions are all vacant.
func load(c config) (*ebpf.Program, error) {
	const readOnlyForPrograms = 1 << 7 // BPF_F_RDONLY_PROG
	data := c.encode()
	m, err := ebpf.NewMap(&ebpf.MapSpec{
		Name:       "xdp_disp.rodata",
		Type:       ebpf.Array,
		KeySize:    4,
		ValueSize:  uint32(len(data)),
		MaxEntries: 1,
		Flags:      readOnlyForPrograms,
		Contents:   []ebpf.MapKV{{Key: uint32(0), Value: data}},
	})
	if err != nil {
		return nil, err
	}
	defer func() { _ = m.Close() }()
	if err := m.Freeze(); err != nil {
		return nil, err
	}
	return ebpf.NewProgram(&ebpf.ProgramSpec{
		Name:         programName,
		Type:         ebpf.XDP,
		AttachType:   ebpf.AttachXDP,
		Flags:        uint32(c.Fragments) * HasFragments,
		Instructions: code(int(c.Members), m),
	})
}

// code calls each member until one gives a verdict that is not among its chain actions. If none does,
// the packet is passed.
func code(members int, configuration *ebpf.Map) asm.Instructions {
	const context, done = asm.R6, "done"
	main := asm.Instructions{xdp.StartFunction(programName, btf.GlobalFunc, asm.Mov.Reg(context, asm.R1))}
	var vacancies asm.Instructions
	for slot := range members {
		chainActions := int16(unsafe.Offsetof(config{}.ChainActions)) + int16(4*slot)
		main = append(main,
			asm.Mov.Reg(asm.R1, context),
			asm.Call.Label(slotName(slot)),
			asm.LoadMapValue(asm.R1, configuration.FD(), 0),
			asm.LoadMem(asm.R1, asm.R1, chainActions, asm.Word),
			asm.RSh.Reg32(asm.R1, asm.R0),
			asm.And.Imm32(asm.R1, 1),
			asm.JEq.Imm32(asm.R1, 0, done))
		// Linux 6.12 lets a member move the packet's ends, or make a tail call, only if the function that
		// it replaces may. So that function moves the end by nothing.
		vacancies = append(vacancies,
			xdp.StartFunction(slotName(slot), btf.GlobalFunc, asm.Mov.Imm(asm.R2, 0)),
			asm.FnXdpAdjustTail.Call(),
			asm.Mov.Imm(asm.R0, vacant),
			asm.Return())
	}
	main = append(main, asm.Mov.Imm(asm.R0, int32(xdp.Pass)), asm.Return().WithSymbol(done))
	return append(main, vacancies...)
}

// Extend makes an XDP program load as a member, and leaves its instructions as they are. The kernel
// loads an extension only for some dispatcher, so this makes one, to be closed after the load.
func Extend(program *ebpf.ProgramSpec) (scaffold *ebpf.Program, err error) {
	scaffold, err = load(configOf(oldestVersion, make([]Member, 1)))
	if err != nil {
		return nil, err
	}
	// An object that was compiled without -g does not say what its function takes.
	if btf.FuncMetadata(&program.Instructions[0]) == nil {
		program.Instructions[0] = xdp.StartFunction(program.Name, btf.GlobalFunc, program.Instructions[0])
	}
	program.Type, program.AttachType = ebpf.Extension, ebpf.AttachNone
	program.AttachTarget, program.AttachTo = scaffold, slotName(0)
	program.Flags &^= HasFragments
	return scaffold, nil
}
