package confirm

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/parsegate/parsegate/ebpf/lift"
	"github.com/parsegate/parsegate/equiv/evidence"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/internal/probe"
	"github.com/parsegate/parsegate/xdp"
)

// agrees holds a test run against the automaton's run.
func (r *Replay) agrees(sandbox *xdp.Sandbox, got xdp.Outcome) error {
	exit, action := r.run.Exit, lift.ActionName(r.side.Code.Program.Kind, got.Return)
	if _, called := got.TailCalled(); called {
		action = lift.TailCall
	}
	if build := r.side.Object.Build; build != nil && build.Function {
		action = build.Reason(int32(got.Return))
	}
	switch {
	case exit.Verdict == ir.Fault:
		return errors.New("the lifted automaton " + exit.Reason + ", but the kernel's verifier accepts the program")
	case r.side.Options.At != "":
		return r.agreesOnKey(sandbox)
	case action != exit.Reason:
		return fmt.Errorf("the lifted automaton gives %s, but the kernel %s", exit.Reason, action)
	case r.Sent != nil && !bytes.Equal(r.Sent, got.Frame):
		return fmt.Errorf("the lifted automaton sends %x, but the kernel %x", r.Sent, got.Frame)
	}
	if record := r.side.Code.Record; record != nil && exit.Verdict == ir.Accept {
		value, err := firstElement(sandbox, record.Map, record.Offset+record.Size)
		if err != nil {
			return err
		}
		if err := r.agreesOnMembers(value[record.Offset:]); err != nil {
			return err
		}
	}
	if r.Scene == nil {
		return nil
	}
	return errors.Join(r.agreesOnPacket(got), r.agreesOnNumbers(got), r.agreesOnSlots(sandbox), r.agreesOnEvents(got))
}

// firstElement reads slot 0 of an array or a data section, which has at least size bytes.
func firstElement(sandbox *xdp.Sandbox, name string, size int) ([]byte, error) {
	entries, err := sandbox.Contents(name)
	if value := valueAt(entries, lift.Place{Key: make([]byte, 4)}); value != nil {
		return value, err
	}
	return make([]byte, size), err
}

func valueAt(entries []xdp.Entry, place lift.Place) []byte {
	for _, entry := range entries {
		if bytes.Equal(entry.Key, place.Key) && bytes.Equal(entry.Outer, place.Outer) {
			return entry.Value
		}
	}
	return nil
}

func (r *Replay) agreesOnKey(sandbox *xdp.Sandbox) error {
	slot, err := firstElement(sandbox, probe.Map, 1)
	key := probe.Key(slot)
	switch reached := r.run.Exit.Verdict == ir.Accept; {
	case err != nil:
		return err
	case reached != (key != nil):
		return fmt.Errorf("the lifted automaton gives %s, but the kernel does not", r.run.Exit.Reason)
	case !reached:
		return nil
	}
	return r.agreesOnMembers(key)
}

func (r *Replay) agreesOnMembers(data []byte) error {
	for i, member := range r.side.Code.Layout.Members {
		lifted, real := r.number(r.side.Automaton.Outputs[i].Value), member.Value(data)
		if lifted.Cmp(real) != 0 {
			return fmt.Errorf("%s is %#x in the lifted automaton, but %#x in the kernel", member.Path, lifted, real)
		}
	}
	return nil
}

func (r *Replay) agreesOnPacket(got xdp.Outcome) error {
	if r.Scene.Packets == nil || r.run.Exit.Fate == ir.Dropped {
		return nil
	}
	lifted := r.Scene.Packets[r.which]
	if !bytes.Equal(lifted.Frame, got.Frame) {
		return fmt.Errorf("the lifted automaton sends %x, but the kernel %x", lifted.Frame, got.Frame)
	}
	if !bytes.Equal(lifted.Metadata, got.Metadata) {
		return fmt.Errorf("the lifted automaton leaves the metadata %x, but the kernel %x", lifted.Metadata, got.Metadata)
	}
	return nil
}

func (r *Replay) agreesOnNumbers(got xdp.Outcome) error {
	slot, called := got.TailCalled()
	if lifted := r.Scene.TailCalls()[r.which]; called && lifted >= 0 && uint16(lifted) != slot {
		return fmt.Errorf("the lifted automaton calls slot %d, but the kernel %d", lifted, slot)
	}
	if lifted, compared := r.Scene.Returned(r.which); compared && lifted != uint64(got.Return) {
		return fmt.Errorf("the lifted automaton returns %d, but the kernel %d", lifted, got.Return)
	}
	context := got.Context
	real := map[string]uint64{"mark": uint64(context.Mark), "priority": uint64(context.Priority), "tstamp": context.Tstamp}
	for i, word := range context.CB {
		real[fmt.Sprintf("cb[%d]", i)] = uint64(word)
	}
	for _, name := range evidence.ShownFields {
		lifted, compared := r.Scene.Field(r.which, name)
		if compared && r.run.Exit.Fate != ir.Dropped && lifted != real[name] {
			return fmt.Errorf("ctx->%s ends as %d in the lifted automaton, but %d in the kernel", name, lifted, real[name])
		}
	}
	return nil
}

func (r *Replay) agreesOnSlots(sandbox *xdp.Sandbox) error {
	for _, slot := range r.Scene.Slots {
		lifted := slot.Values[r.which]
		real, defined, err := r.readSlot(sandbox, slot)
		if err != nil {
			return err
		}
		if defined && !bytes.Equal(lifted, real) {
			return fmt.Errorf("%s %s ends with %x in the lifted automaton, but %x in the kernel",
				slot.Kind, slot.Name, lifted, real)
		}
	}
	return nil
}

// readSlot gives nil for an entry that is absent. An object need not define what only the other writes.
func (r *Replay) readSlot(sandbox *xdp.Sandbox, slot evidence.Slot) (value []byte, defined bool, err error) {
	if slot.Kind == ir.Global {
		global := r.side.Object.Global(slot.Name)
		if global == nil {
			return nil, false, nil
		}
		section, err := firstElement(sandbox, global.Section, global.Offset+global.Size)
		return section[global.Offset:][:global.Size], true, err
	}
	if r.side.Object.Maps[slot.Name] == nil || len(slot.Places) == 0 {
		return nil, false, nil
	}
	place := slot.Places[0]
	value, err = sandbox.Lookup(slot.Name, place.Outer, place.Key)
	return value, true, err
}

func (r *Replay) agreesOnEvents(got xdp.Outcome) error {
	for _, journal := range r.Scene.Journals {
		// A sandbox does not listen to the buffers in a map of maps.
		spec := r.side.Object.Maps[journal.Name]
		if journal.Kind != ir.Events || spec != nil && spec.InnerMap != nil {
			continue
		}
		real := slices.DeleteFunc(slices.Clone(got.Events), func(event xdp.Event) bool { return event.Map != journal.Name })
		if lifted := journal.Counts[r.which]; lifted != uint64(len(real)) {
			return fmt.Errorf("the lifted automaton sends %d records to %s, but the kernel %d", lifted, journal.Name, len(real))
		}
		for i, records := range journal.Records[:min(len(real), len(journal.Records))] {
			// A perf record is padded to whole words.
			const maxPadding = 7
			lifted := records[r.which]
			if !bytes.HasPrefix(real[i].Data, lifted.Data) || uint64(len(real[i].Data))-lifted.Length > maxPadding {
				return fmt.Errorf("the lifted automaton sends %x to %s, but the kernel %x", lifted.Data, journal.Name, real[i].Data)
			}
		}
	}
	return nil
}
