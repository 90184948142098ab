// Package object reads an ELF file for the BPF target as libbpf and `tc` do: its programs, maps and
// globals, what a loader fills in from the running kernel, and the layout of its record.
package object

import (
	"cmp"
	"debug/elf"
	"fmt"
	"slices"
	"strings"

	"github.com/cilium/ebpf"

	"github.com/parsegate/parsegate/internal/diag"
)

// RecordMap names the per-CPU array whose slot 0 holds a parser's exported fields.
const RecordMap = "record"

// Object is an ELF file for the BPF target. It touches no kernel.
type Object struct {
	// Name is the file as the user named it, and Data its bytes.
	Name string
	Data []byte
	// Maps has the object's maps, and one for each data section, such as ".rodata". A map of maps has
	// its InnerMap. The Contents of one, and of a program array, give a name for each slot that is filled.
	Maps map[string]*ebpf.MapSpec
	// Globals are the variables of the data sections, in order of section and offset.
	Globals []Global
	// Build is nil unless parsegate compiled the object.
	Build *Build

	programs          map[string]*ebpf.ProgramSpec
	order             []string
	types             *rawBTF
	tails             map[string]legacyTail
	compiledFunctions map[string]*Build
	// functions says where each function starts. The other two say what a loader does to an instruction.
	functions   map[string]place
	externs     map[place]*Extern
	relocations map[place]coreRecord
}

// Read parses the bytes of the file called name. One that holds only a compiled function is read as Function does.
func Read(name string, data []byte) (*Object, error) {
	o := &Object{Name: name, Data: data}
	if err := o.read(); err != nil {
		return nil, o.errorf("%v", err)
	}
	if functions := o.Functions(); len(functions) == 1 && len(o.programs) == 0 {
		return o.Function(functions[0])
	}
	return o, nil
}

// Collection describes a file for loading with cilium/ebpf, with the types and maps that Read gives it.
// Unlike Read, it takes an object that other loaders would link differently.
func Collection(data []byte) (collection *ebpf.CollectionSpec, err error) {
	defer survive(&err)
	parts, err := open(data)
	if err != nil {
		return nil, err
	}
	return parts.collection, nil
}

// survive turns a panic into an error. The ELF and BTF libraries do not promise to survive every
// damaged file, and the readers here leave it to Go to check that an offset is in range.
func survive(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("the object is damaged: %v", cause)
	}
}

// parts is a file taken apart.
type parts struct {
	file *elf.File
	// symbols is the file's table, and translated the same under the names that the collection uses.
	symbols, translated []elf.Symbol
	types               *rawBTF
	collection          *ebpf.CollectionSpec
	tails               map[string]legacyTail
}

func open(data []byte) (p parts, err error) {
	p.file, p.symbols, err = openELF(data)
	if err != nil {
		return p, err
	}
	p.types, err = readBTF(p.file)
	if err != nil {
		return p, err
	}
	p.collection, p.translated, err = translate(data, p.file, p.symbols, p.types)
	if err != nil {
		// What loaders disagree on is often the cause, and the better explanation.
		_, ambiguity := checkLinks(p.file, p.symbols)
		return p, cmp.Or(ambiguity, err)
	}
	for _, program := range p.collection.Programs {
		settleType(program)
	}
	p.tails, err = readLegacyMaps(p.collection)
	return p, err
}

func (o *Object) read() (err error) {
	defer survive(&err)
	p, err := open(o.Data)
	if err != nil {
		return err
	}
	o.Maps, o.programs, o.types, o.tails = p.collection.Maps, p.collection.Programs, p.types, p.tails

	links, err := checkLinks(p.file, p.symbols)
	if err != nil {
		return err
	}
	externs := readExterns(p.symbols, p.types)
	o.externs = map[place]*Extern{}
	for at, symbol := range links {
		if symbol.Section == elf.SHN_UNDEF {
			o.externs[at] = externs[symbol.Name]
		}
	}
	o.relocations, err = p.types.coreRecords(p.file)
	if err != nil {
		return err
	}
	if err := checkCORE(p.file, p.symbols, o.relocations); err != nil {
		return err
	}
	o.functions, o.order = locateFunctions(p.file, p.translated), programOrder(p.translated, o.programs)

	o.Globals, err = readGlobals(p.file, p.symbols, o.Maps)
	if err != nil {
		return err
	}
	return o.readBuilds(p.file)
}

// Program gives the XDP program called name, or the only one if name is empty. Like `ip link`,
// it takes an Untyped program if there is no other.
func (o *Object) Program(name string) (*Program, error) { return o.chooseAndLink(name, XDP) }

// PacketProgram is Program for those who can tell XDP from TC: it takes both kinds.
func (o *Object) PacketProgram(name string) (*Program, error) { return o.chooseAndLink(name, XDP, TC) }

// AnyProgram gives the program called name, whatever its kind.
func (o *Object) AnyProgram(name string) (*Program, error) {
	spec := o.programs[name]
	if spec == nil {
		return nil, o.errorf("the object has no program named %s", name)
	}
	return o.link(spec)
}

func (o *Object) chooseAndLink(name string, kinds ...Kind) (*Program, error) {
	spec, err := o.choose(name, kinds...)
	if err != nil {
		return nil, err
	}
	return o.link(spec)
}

// Global gives the variable called name, or nil.
func (o *Object) Global(name string) *Global {
	index := slices.IndexFunc(o.Globals, func(g Global) bool { return g.Name == name })
	if index < 0 {
		return nil
	}
	return &o.Globals[index]
}

// Section gives the bytes of a data section as the file has them, or nil if name is not one.
func (o *Object) Section(name string) []byte {
	spec := o.Maps[name]
	if spec == nil || !strings.HasPrefix(name, ".") || len(spec.Contents) != 1 {
		return nil
	}
	data, _ := spec.Contents[0].Value.([]byte)
	return data
}

func (o *Object) errorf(format string, args ...any) error {
	return diag.Errorf(diag.Pos{File: o.Name}, format, args...)
}
