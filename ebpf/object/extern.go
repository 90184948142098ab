package object

import (
	"debug/elf"

	"github.com/cilium/ebpf/btf"
)

const (
	mapsSection = ".maps"
	// These two exist only in BTF, which lists in them what the loader is to find in the kernel.
	ksymsSection   = ".ksyms"
	kconfigSection = ".kconfig"
)

// ExternKind says where a loader finds a symbol that the object does not define.
type ExternKind int

const (
	// Unresolved is a symbol that no loader finds: the object has yet to be linked.
	Unresolved ExternKind = iota
	// Kfunc is a function of the kernel. An instruction calls it, or takes its address to learn if it exists.
	Kfunc
	// KernelVariable is a variable of the kernel. An instruction takes its address.
	KernelVariable
	// Kconfig is a setting of the kernel, such as CONFIG_HZ or LINUX_KERNEL_VERSION. An instruction takes
	// the address of a read-only copy.
	Kconfig
)

// Extern is a symbol that an instruction names and the object does not define.
type Extern struct {
	Kind ExternKind
	// Name is the kernel's, so a kfunc's has no ___flavour.
	Name string
	// Weak says that the object loads on a kernel that lacks the symbol. The address of a kfunc or a
	// variable is then zero, and a setting holds zeros.
	Weak bool
	// Type is what the object declares: a *btf.FuncProto for a kfunc, and void for a variable of
	// which it wants only the address. It is nil if the symbol is Unresolved.
	Type btf.Type
}

// Identity is the same for two symbols only if each kernel has both or neither. To a loader, a weak kfunc whose
// prototype is not the kernel's does not exist: that is how a program chooses among the flavours of one name.
func (e *Extern) Identity() string {
	if e.Type == nil {
		return e.Name
	}
	return e.Name + " as " + shapeOf(e.Type, 0)
}

// readExterns describes the undefined symbols, by the names that they have in the file.
func readExterns(symbols []elf.Symbol, types *rawBTF) map[string]*Extern {
	externs := map[string]*Extern{}
	for _, symbol := range symbols {
		if symbol.Section == elf.SHN_UNDEF {
			externs[symbol.Name] = &Extern{Name: symbol.Name, Weak: elf.ST_BIND(symbol.Info) == elf.STB_WEAK}
		}
	}
	for _, section := range []string{ksymsSection, kconfigSection} {
		for _, declared := range types.declared(section) {
			extern := externs[declared.TypeName()]
			if extern == nil {
				continue
			}
			switch declared := declared.(type) {
			case *btf.Func:
				extern.Kind, extern.Name, extern.Type = Kfunc, withoutFlavour(extern.Name), declared.Type
			case *btf.Var:
				extern.Kind, extern.Type = KernelVariable, declared.Type
				if section == kconfigSection {
					extern.Kind = Kconfig
				}
			}
		}
	}
	return externs
}
