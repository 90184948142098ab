package lift

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/cilium/ebpf"

	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
)

// symbolsOf gives the names of the inputs and unknown functions that an automaton uses.
func symbolsOf(a *ir.Automaton) map[string]bool {
	var terms []*term.Term
	for _, node := range a.Nodes {
		terms = node.AppendTerms(terms)
	}
	for t := range a.ExitTerms {
		terms = append(terms, *t)
	}
	return namesIn(terms...)
}

func namesIn(terms ...*term.Term) map[string]bool {
	used := map[string]bool{}
	term.Walk(func(t *term.Term) bool {
		used[t.Name] = true
		return true
	}, terms...)
	return used
}

// addConditions says what every real run, and what a usual one, gives the inputs that are used.
func (l *lifter) addConditions(a *ir.Automaton, used map[string]bool) {
	b := l.b
	given := l.booleanConditions(used)
	if l.isTC() {
		given = append(given, l.skbConditions(used)...)
	}
	if device := findField(l.context().device, l.context().fields); used[contextPrefix+device.name] {
		given = append(given, b.Ne(l.arriving(device), l.number(0)))
	}
	if l.wire {
		given = append(given, l.wireCondition())
	}
	if used[FirstBuffer] {
		first := l.firstBuffer()
		given = append(given, b.Ule(l.number(ethernetHeader), first), b.Ule(first, b.Length()))
	}
	importer := a.Terms.Import(func(symbol *term.Term) *term.Term { return symbol })
	if len(given) > 0 {
		a.Given = importer.Rewrite(b.And(given...))
	}
	a.Rare = l.rareUnknowns(used)
	if usual := l.usualConditions(used); len(usual) > 0 {
		a.Usual = importer.Rewrite(b.And(usual...))
	}
}

// assume adds to the assumptions. "It" is the program.
func (l *lifter) assume(what string) { l.assumed[what] = true }

// assumptions lists what the finished automaton relies on.
func (l *lifter) assumptions(used map[string]bool) (list []string) {
	shared := map[string]bool{}
	for name := range used {
		switch means := l.meanings[name]; means.kind {
		case mapHas, mapByte:
			shared[means.name] = true
		case globalByte:
			if !object.IsReadOnly(l.object.Global(means.name).Section) {
				shared[means.name] = true
			}
		}
	}
	if l.record != nil && !l.isFunction() && l.object.Maps[l.record.Map].Type != ebpf.PerCPUArray {
		shared[l.record.Name] = true
	}
	switch {
	case used[FirstBuffer] && !l.isTC():
		// The kernel sees to that for TC, but an XDP driver may leave the first buffer empty.
		list = append(list, fmt.Sprintf("the first buffer holds at least %d bytes of a frame", ethernetHeader))
	case l.split:
	case l.program.Fragments:
		list = append(list, "the packet is in one buffer, although the program takes fragments")
	case l.stripped && l.isTC():
		list = append(list, "the TC program is given an Ethernet frame, whole before data_end, with its outer tag beside it")
	case l.isTC():
		list = append(list, "the TC program is given an Ethernet frame, whole before data_end and with its tags in place")
	}
	list = append(list, skbAssumptions(used)...)
	if len(shared) > 0 {
		names := strings.Join(slices.Sorted(maps.Keys(shared)), ", ")
		list = append(list, fmt.Sprintf("no other CPU or process changes %s while a packet is handled", names))
	}
	list = append(list, slices.Sorted(maps.Keys(l.assumed))...)
	if l.emptyMaps {
		list = append(list, "maps and writable globals are as just loaded")
	}
	if l.stop != nil && l.stop.call != anyCall {
		call := l.code[l.stop.call]
		list = append(list, fmt.Sprintf("the lookup in %s is the one at instruction %d, %s",
			l.stop.mapName, call.Number, call.Pos))
	}
	return list
}
