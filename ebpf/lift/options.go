package lift

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/cilium/ebpf/btf"

	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/internal/diag"
	"github.com/parsegate/parsegate/internal/option"
)

// settings are Options checked against an object.
type settings struct {
	// accepted has the words of the actions that mean accept. With mustAssign, nobody has said whether
	// transmitting and redirecting do.
	accepted                  map[string]bool
	mustAssign                bool
	describe                  func(ir.Subject) bool
	split, sender, hasAtomics bool
	emptyMaps, wire, stripped bool
	fresh, everyBlock         bool
	allowed                   []Doubt
	digestsCalls, hasLocks    bool
	// frameBits holds the length of every frame that the claim covers.
	frameBits int
	// fixed has the bytes of globals, and of context fields under contextPrefix.
	fixed      map[string][]byte
	record     *object.Record
	layout     *object.Layout
	stop       *stopPoint
	rival      *object.Object
	leastFirst int
}

// stopPoint is the lookup that Options.At names.
type stopPoint struct {
	mapName string
	// call is the index of the one instruction that counts, or anyCall.
	call int
}

const anyCall = -1

// lookupCall is an instruction that looks up a map.
type lookupCall struct {
	mapName string
	pc      int
}

func (s *stopPoint) matches(call lookupCall) bool {
	return s != nil && s.mapName == call.mapName && (s.call == anyCall || s.call == call.pc)
}

func resolve(o *object.Object, program *object.Program, options Options) (*settings, error) {
	accepted, err := parseAccept(options.Accept, program.Kind)
	if err != nil {
		return nil, err
	}
	s := &settings{
		accepted:   accepted,
		mustAssign: len(options.Accept) == 0 && !options.AnyAction,
		emptyMaps:  options.EmptyMaps || options.Fresh,
		fresh:      options.Fresh,
		everyBlock: options.EveryBlock,
		fixed:      map[string][]byte{},
		rival:      options.Rival,
		describe:   options.Describe,
		split:      options.Split || options.Wire,
		wire:       options.Wire,
		stripped:   options.Stripped,
		leastFirst: options.FirstBuffer,
		sender:     options.Sender,
		hasAtomics: options.Atomics,
		frameBits:  lengthBits,
	}
	s.allowed, s.digestsCalls, s.hasLocks = options.Doubts, options.DigestCalls, options.Locks
	if options.LongFrames {
		s.frameBits = directBits
	}
	if s.sender {
		s.describe = func(subject ir.Subject) bool { return subject == packetSubject }
	}
	for _, name := range slices.Sorted(maps.Keys(options.Set)) {
		if err := s.fix(o, name, options.Set[name]); err != nil {
			return nil, fmt.Errorf("%s: %w", option.Set.With(name+"="+options.Set[name]), err)
		}
	}
	switch {
	case options.At == "":
		s.record, err = RecordOf(o, options.Record, options.Atomics)
		if s.record != nil && options.Padding {
			s.record.Members = append(s.record.Members, s.record.Padding()...)
		}
		if s.record != nil {
			s.layout = &s.record.Layout
		}
		if s.record != nil && s.fixed[s.record.Name] != nil {
			err = fmt.Errorf("%s: the record always starts unknown", option.Set.With(s.record.Name))
		}
	case options.Record != "" || len(options.Accept) > 0:
		err = fmt.Errorf("%s makes a lookup the verdict and its key the record, so it excludes %s and %s",
			option.At, option.Accept, option.Record)
	default:
		s.stop, err = findStop(o, program, options.At)
		if err == nil {
			s.layout, err = o.Key(s.stop.mapName)
		}
	}
	if s.fresh {
		s.fixDefaults(o)
	}
	return s, err
}

// fixDefaults gives each global that is still open its value in the file.
func (s *settings) fixDefaults(o *object.Object) {
	for i, global := range o.Globals {
		if global.Settable && s.fixed[global.Name] == nil && (s.record == nil || s.record.Name != global.Name) {
			s.fixed[global.Name] = fileValue(o, &o.Globals[i])
		}
	}
}

func (s *settings) fix(o *object.Object, name, text string) (err error) {
	global := o.Global(name)
	switch {
	case global == nil && IsContextField(name):
		f := findField(name, xdpFields, tcFields, settableHidden)
		s.fixed[contextPrefix+f.name], err = f.parse(text)
	case global == nil:
		err = fmt.Errorf("%s has no global variable of that name", o.Name)
	case !global.Settable:
		err = errors.New("it is a static constant, which the compiler may have copied into the code")
	case text == "default":
		s.fixed[name] = fileValue(o, global)
	case isAggregate(global):
		s.fixed[name], err = hex.DecodeString(strings.TrimPrefix(text, "0x"))
		if err != nil || len(s.fixed[name]) != global.Size {
			err = fmt.Errorf("write its %d bytes in hexadecimal", global.Size)
		}
	default:
		s.fixed[name], err = parseInteger(text, global.Size)
	}
	return err
}

func fileValue(o *object.Object, global *object.Global) []byte {
	if data := o.Section(global.Section); len(data) >= global.Offset+global.Size {
		return data[global.Offset:][:global.Size]
	}
	return make([]byte, global.Size)
}

// startsApart reports whether the rival's file gives a global of the same name another value.
func (s *settings) startsApart(o *object.Object, global *object.Global) bool {
	if s.rival == nil || s.rival.Global(global.Name) == nil {
		return false
	}
	ours, theirs := fileValue(o, global), fileValue(s.rival, s.rival.Global(global.Name))
	return !bytes.Equal(bytes.TrimRight(ours, "\x00"), bytes.TrimRight(theirs, "\x00"))
}

func isAggregate(global *object.Global) bool {
	switch btf.UnderlyingType(global.Type).(type) {
	case *btf.Array, *btf.Struct, *btf.Union:
		return true
	default:
		return global.Size > wordSize
	}
}

// parseInteger gives size bytes in host order.
func parseInteger(text string, size int) ([]byte, error) {
	if truth := slices.Index([]string{"false", "true"}, text); truth >= 0 {
		text = strconv.Itoa(truth)
	}
	n, ok := new(big.Int).SetString(text, 0)
	if !ok {
		return nil, errors.New("the value is not an integer")
	}
	limit := new(big.Int).Lsh(big.NewInt(1), uint(8*size))
	if n.Cmp(limit) >= 0 || new(big.Int).Mul(n, big.NewInt(-2)).Cmp(limit) > 0 {
		return nil, fmt.Errorf("the value does not fit in %d bits", 8*size)
	}
	data := n.Mod(n, limit).FillBytes(make([]byte, size))
	slices.Reverse(data)
	return data, nil
}

func findStop(o *object.Object, program *object.Program, at string) (*stopPoint, error) {
	rest, isLookup := strings.CutPrefix(at, "lookup:")
	name, ordinal, numbered := strings.Cut(rest, "#")
	n, err := strconv.Atoi(ordinal)
	if !isLookup || name == "" || numbered && (err != nil || n < 1) {
		return nil, fmt.Errorf("%s: write lookup:MAP, or lookup:MAP#2 for the second lookup in MAP", option.At.With(at))
	}
	file := diag.Pos{File: o.Name}
	if o.Maps[name] == nil {
		names := strings.Join(slices.Sorted(maps.Keys(o.Maps)), ", ")
		return nil, diag.Errorf(file, "no map named %s; the maps are %s", name, names)
	}
	loadsMap := func(ins object.Instruction) bool { return ins.IsLoadFromMap() && ins.Reference() == name }
	if !slices.ContainsFunc(program.Instructions, loadsMap) {
		return nil, diag.Errorf(file, "%s does not use map %s", program.Name, name)
	}
	if !numbered {
		return &stopPoint{name, anyCall}, nil
	}
	calls, err := lookupCalls(o, program, name)
	if err != nil {
		return nil, err
	}
	if n > len(calls) {
		message := fmt.Sprintf("%s has no lookup #%d in %s", program.Name, n, name)
		for i, call := range calls {
			ins := program.Instructions[call]
			message += fmt.Sprintf("; #%d is instruction %d at %s", i+1, ins.Number, ins.Pos)
		}
		return nil, diag.Errorf(file, "%s", message)
	}
	return &stopPoint{name, calls[n-1]}, nil
}

// lookupCalls lists the instructions that look up a map. It ignores the user's settings, so that
// they never change the numbering.
func lookupCalls(o *object.Object, program *object.Program, name string) ([]int, error) {
	l := newLifter(o, program, &settings{frameBits: lengthBits})
	blocks, err := l.explore()
	if err != nil {
		return nil, err
	}
	var calls []int
	for _, block := range blocks {
		for _, call := range block.lookups {
			if call.mapName == name {
				calls = append(calls, call.pc)
			}
		}
	}
	for pc := range l.code {
		if isLookup(l.code[pc]) && l.flow.mapArgument(pc) == name {
			calls = append(calls, pc)
		}
	}
	slices.Sort(calls)
	return slices.Compact(calls), nil
}
