package deploy

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"

	"github.com/cilium/ebpf"

	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/equiv/cert"
	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/internal/diag"
	"github.com/parsegate/parsegate/xdp"
	"github.com/parsegate/parsegate/xdp/dispatch"
)

// loaded is an object in the kernel.
type loaded struct {
	*ebpf.Collection
	program *ebpf.Program
	id      uint32
	tag     string
}

// programs are a parser and, if it has one, the next program.
type programs struct {
	parser, next *loaded
	heir         *heir
}

func (p *programs) close() {
	if p == nil {
		return
	}
	for _, l := range []*loaded{p.parser, p.next} {
		if l != nil {
			l.Close()
		}
	}
	p.heir.close()
}

// load is the only way into the kernel for a parser, and it takes the bytes from the proof.
func (p *plan) load(proof *cert.Proof) error {
	heir, err := p.newHeir()
	if err != nil {
		return err
	}
	p.programs = &programs{heir: heir}
	if err := p.loadParser(proof); err != nil {
		return err
	}
	if p.contents.next == nil {
		return heir.fill(p.programs.parser.Maps)
	}
	if err := p.loadNext(); err != nil {
		return err
	}
	return heir.fill(p.programs.next.Maps)
}

// asProven chooses the program that a proof is about, and gives the constants the values that it fixes.
func asProven(proof *cert.Proof) (xdp.Options, error) {
	code := proof.Statement().Input(claim.Right)
	options := xdp.Options{Program: code.Options().Program}
	if len(code.Options().Set) == 0 {
		return options, nil
	}
	reading, err := code.Read(claim.Role{})
	if err != nil {
		return options, err
	}
	options.Sections = reading.Code.Environment(nil).Sections
	return options, nil
}

func (p *plan) loadParser(proof *cert.Proof) error {
	options, err := asProven(proof)
	if err != nil {
		return err
	}
	options.TC = p.next.Current.Mode.IsTC()
	spec, program, err := xdp.ReadSpec(proof.Object(), options)
	if err != nil {
		return err
	}
	// With a next program, all that the user can fill is that program's.
	given := mapSet{}
	if p.contents.next == nil {
		given, err = p.programs.heir.provide(spec)
		if err != nil {
			return err
		}
	}
	if err := p.programs.heir.provideSets(given, spec); err != nil {
		return err
	}
	if err := hookOf(&p.next.Current.Description).adapt(p.session, program); err != nil {
		return err
	}
	if p.next.Current.Mode == Offload {
		program.Ifindex = uint32(p.nic.Index)
		onDevice := mapSet{}
		defer onDevice.close()
		for name, wanted := range spec.Maps {
			if given[name] != nil {
				continue
			}
			onDevice[name], err = newDeviceMap(wanted, p.nic.Index)
			if err != nil {
				return xdp.KernelError(fmt.Sprintf("put map %s on %s", name, p.nic.Described()), err)
			}
		}
		maps.Copy(given, onDevice)
	}
	p.programs.parser, err = loadSpec(spec, program, given)
	if p.next.Current.Share && errors.Is(err, os.ErrPermission) {
		return diag.Machinef("cannot share %s: this kernel does not let one program extend another: %w", p.Device, err)
	}
	return err
}

func (p *plan) loadNext() error {
	spec, program, err := xdp.ReadSpec(p.contents.next, xdp.Options{TC: p.next.Current.Mode.IsTC()})
	if err != nil {
		return fmt.Errorf("%s: %w", p.next.Current.NextSource, err)
	}
	given, err := p.programs.heir.provide(spec)
	if err != nil {
		return err
	}
	parser := p.programs.parser
	if spec.Maps[object.RecordMap] != nil {
		given[object.RecordMap] = parser.Maps[object.RecordMap]
	}
	// The kernel lets a program call only one that agrees with it in this. Candidate.check has seen to it
	// that a parser for several buffers has a next program for several.
	if !p.next.Current.Fragments || p.next.Current.Share {
		for _, each := range spec.Programs {
			each.Flags &^= dispatch.HasFragments
		}
	}
	p.programs.next, err = loadSpec(spec, program, given)
	if err != nil {
		return err
	}
	if err := parser.Maps[object.NextMap].Put(uint32(0), p.programs.next.program); err != nil {
		return xdp.KernelError("make "+program.Name+" the next program", err)
	}
	return nil
}

type mapSet map[string]*ebpf.Map

func (set mapSet) close() {
	for _, m := range set {
		_ = m.Close()
	}
}

func loadSpec(spec *ebpf.CollectionSpec, program *ebpf.ProgramSpec, given mapSet) (*loaded, error) {
	collection, err := ebpf.NewCollectionWithOptions(spec, ebpf.CollectionOptions{MapReplacements: given})
	if err != nil {
		return nil, xdp.KernelError("load "+program.Name, err)
	}
	l := &loaded{Collection: collection}
	for name, candidate := range spec.Programs {
		if candidate == program {
			l.program = collection.Programs[name]
		}
	}
	info, err := l.program.Info()
	if err != nil {
		collection.Close()
		return nil, xdp.KernelError("read back "+program.Name, err)
	}
	id, _ := info.ID()
	l.id, l.tag = uint32(id), info.Tag
	return l, nil
}

func (p *programs) pin(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return storageError(err)
	}
	if err := p.parser.program.Pin(filepath.Join(dir, programPin)); err != nil {
		return xdp.KernelError("pin the parser", err)
	}
	if err := errors.Join(pinMaps(dir, p.parser.Maps), p.heir.pin(dir)); err != nil || p.next == nil {
		return err
	}
	own := maps.Clone(p.next.Maps)
	delete(own, object.RecordMap)
	dir = filepath.Join(dir, nextMapsDir)
	return errors.Join(storageError(os.Mkdir(dir, 0o700)), pinMaps(dir, own))
}
