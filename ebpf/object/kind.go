package object

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/btf"

	"github.com/parsegate/parsegate/internal/option"
)

// Kind says what a program is given and what its result means.
type Kind int

const (
	// OtherKind is a program that sees no packets as XDP and TC do: a kprobe, a socket filter, an iterator.
	OtherKind Kind = iota
	// XDP programs take a struct xdp_md.
	XDP
	// TC programs take a struct __sk_buff. They are classifiers or actions.
	TC
	// Untyped is a program whose section and BTF are both silent. The loader decides: `ip link` takes
	// it for XDP and `tc` for TC.
	Untyped
)

func (k Kind) String() string {
	switch k {
	case XDP:
		return "XDP"
	case TC:
		return "TC"
	case Untyped:
		return "untyped"
	default:
		return "other"
	}
}

// KindOf gives the kind of a program of Collection.
func KindOf(spec *ebpf.ProgramSpec) Kind {
	switch spec.Type {
	case ebpf.XDP:
		return XDP
	case ebpf.SchedCLS, ebpf.SchedACT:
		return TC
	case ebpf.UnspecifiedProgram:
		return Untyped
	default:
		return OtherKind
	}
}

// optionalPrefix begins the section of a program that libbpf loads only on request.
const optionalPrefix = "?"

// standardSections are the names from which libbpf itself takes the type of an XDP or TC program.
var standardSections = []string{
	"xdp", "xdp/devmap", "xdp/cpumap", "xdp.frags", "xdp.frags/devmap", "xdp.frags/cpumap",
	"tc", "tc/ingress", "tc/egress", "tcx/ingress", "tcx/egress", "classifier", "action",
	"netkit/primary", "netkit/peer",
}

// namedAsTC matches the free names of sections that leave no doubt, such as "tc_ingress" and "classifier/drop".
var namedAsTC = regexp.MustCompile(`^(tcx?([^A-Za-z]|$)|(classifier|action|netkit)/)`)

// settleType types a program whose section has a free name. cilium/ebpf guesses from the name's first
// letters, so that "tcp_filter" is a classifier; the argument that the function declares knows better.
// Without that, "classifier_v2" may as well be XDP.
func settleType(spec *ebpf.ProgramSpec) {
	section := strings.TrimPrefix(spec.SectionName, optionalPrefix)
	guess, context := KindOf(spec), contextType(spec)
	// These two declare the argument of the function that they replace or watch. Other types never take an
	// xdp_md, so "socket_guard" with one is no socket filter.
	hasOwnArgument := spec.Type != ebpf.Extension && spec.Type != ebpf.Tracing
	isOther := guess == OtherKind && (context != "xdp_md" || !hasOwnArgument)
	if isOther || slices.Contains(standardSections, section) {
		return
	}
	switch {
	case context == "xdp_md" && guess != XDP:
		spec.Type, spec.AttachType = ebpf.XDP, ebpf.AttachXDP
	case context == "__sk_buff" && guess != TC:
		spec.Type, spec.AttachType, spec.Flags = ebpf.SchedCLS, ebpf.AttachNone, 0
	case context != "__sk_buff" && guess == TC && !namedAsTC.MatchString(section):
		spec.Type, spec.AttachType, spec.Flags = ebpf.UnspecifiedProgram, ebpf.AttachNone, 0
	}
	// These are the names that libbpf had before 1.0.
	switch {
	case spec.Type != ebpf.XDP:
	case strings.HasPrefix(section, "xdp_devmap/"):
		spec.AttachType = ebpf.AttachXDPDevMap
	case strings.HasPrefix(section, "xdp_cpumap/"):
		spec.AttachType = ebpf.AttachXDPCPUMap
	}
}

// contextType names the struct that a program's first argument points to, or is empty.
func contextType(spec *ebpf.ProgramSpec) string {
	function := declaration(spec)
	if function == nil {
		return ""
	}
	prototype, ok := function.Type.(*btf.FuncProto)
	if !ok || len(prototype.Params) == 0 {
		return ""
	}
	pointer, ok := btf.As[*btf.Pointer](prototype.Params[0].Type)
	if !ok {
		return ""
	}
	return withoutFlavour(btf.UnderlyingType(pointer.Target).TypeName())
}

// declaration is the BTF of a program's function, or nil.
func declaration(spec *ebpf.ProgramSpec) *btf.Func {
	if len(spec.Instructions) == 0 {
		return nil
	}
	return btf.FuncMetadata(&spec.Instructions[0])
}

// choose picks the program called name among those of some kinds, or the only one if name is empty.
// Like `ip link` and `tc`, it takes an untyped program if there is no other.
func (o *Object) choose(name string, kinds ...Kind) (*ebpf.ProgramSpec, error) {
	var typed, untyped, others []string
	for _, program := range o.Programs() {
		switch {
		case slices.Contains(kinds, program.Kind):
			typed = append(typed, program.Name)
		case program.Kind == Untyped:
			untyped = append(untyped, program.Name)
		default:
			others = append(others, fmt.Sprintf("%s is in section %s", program.Name, program.Section))
		}
	}
	if slices.Contains(typed, name) || slices.Contains(untyped, name) {
		return o.programs[name], nil
	}
	if len(typed) == 0 {
		typed = untyped
	}
	var names []string
	for _, kind := range kinds {
		names = append(names, kind.String())
	}
	wanted := strings.Join(names, " or ")
	switch {
	case len(typed) == 0 && len(others) == 0:
		return nil, o.errorf(`the object has no %s program; mark the function with SEC("xdp")`, wanted)
	case len(typed) == 0:
		return nil, o.errorf("the object has no %s program (%s)", wanted, strings.Join(others, "; "))
	case name != "":
		return nil, o.errorf("the object has no %s program named %s; it has %s", wanted, name, strings.Join(typed, ", "))
	case len(typed) > 1:
		return nil, o.errorf("the object has several %s programs; pick one with %s: %s",
			wanted, option.Program, strings.Join(typed, ", "))
	}
	return o.programs[typed[0]], nil
}
