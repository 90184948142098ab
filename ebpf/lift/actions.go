package lift

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/cilium/ebpf/asm"

	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/diag"
	"github.com/parsegate/parsegate/internal/option"
)

// The values of enum xdp_action, and those of TC's actions that helpers return.
const (
	actionAborted = iota
	actionDrop
	actionPass
	actionTx
	actionRedirect

	tcShot     = 2
	tcRedirect = 7
)

// The reasons of exits that other packages know.
const (
	Pass = "XDP_PASS"
	Drop = "XDP_DROP"
	// InvalidAction is a return value above XDP_REDIRECT, which drivers treat as XDP_ABORTED.
	InvalidAction = "invalid XDP action"
	// TailCall is a tail call that finds a program.
	TailCall = "tail call"
)

// action is what a return value means.
type action struct {
	value uint64
	name  string
	// word is what Options.Accept calls it.
	word string
	fate ir.Fate
}

// actionSet has the actions of one kind of program. The last stands for every other value.
type actionSet []action

var xdpActions = actionSet{
	{actionAborted, "XDP_ABORTED", "aborted", ir.Dropped},
	{actionDrop, Drop, "drop", ir.Dropped},
	{actionPass, Pass, "pass", ir.Onward},
	{actionTx, "XDP_TX", "tx", ir.Onward},
	{actionRedirect, "XDP_REDIRECT", "redirect", ir.Directed},
	{name: InvalidAction},
}

// Only TC_ACT_SHOT drops wherever the program is attached: tcx takes the values that it does not know,
// TC_ACT_STOLEN among them, for "next".
var tcActions = actionSet{
	{0, "TC_ACT_OK", "pass", ir.Onward},
	{1, "TC_ACT_RECLASSIFY", "pass", ir.Onward},
	{tcShot, TCShot, "drop", ir.Dropped},
	{3, "TC_ACT_PIPE", "pass", ir.Onward},
	{4, "TC_ACT_STOLEN", "drop", ir.Onward},
	{5, "TC_ACT_QUEUED", "drop", ir.Onward},
	{6, "TC_ACT_REPEAT", "pass", ir.Onward},
	{tcRedirect, "TC_ACT_REDIRECT", "redirect", ir.Directed},
	{8, "TC_ACT_TRAP", "drop", ir.Onward},
	{math.MaxUint32, TCNext, "pass", ir.Onward},
	{name: "another TC action", word: "pass", fate: ir.Onward},
}

var tailCallAction = action{name: TailCall, word: "tail-call", fate: ir.Directed}

var acceptWords = []string{"pass", "tx", "redirect", "drop", "aborted", "tail-call"}

// ownWord is the name of one TC action, such as "pipe", where word takes in several.
func (a action) ownWord() string { return strings.TrimPrefix(strings.ToLower(a.name), "tc_act_") }

// parseAccept gives the words of the actions that mean accept.
func parseAccept(names []string, kind object.Kind) (map[string]bool, error) {
	accepted := map[string]bool{"pass": len(names) == 0}
	for _, name := range names {
		word := strings.TrimPrefix(strings.ToLower(strings.TrimSpace(name)), "xdp_")
		known, isOwn := "pass, tx, redirect, drop, aborted and tail-call", false
		if kind == object.TC {
			word = strings.TrimPrefix(word, "tc_act_")
			known = "pass, redirect, drop, tail-call, and each TC_ACT_* by its name"
			isOwn = slices.ContainsFunc(tcActions, func(a action) bool { return a.ownWord() == word })
		}
		if !isOwn && !slices.Contains(acceptWords, word) {
			return nil, fmt.Errorf("%s: the actions are %s", option.Accept.With(name), known)
		}
		accepted[word] = true
	}
	return accepted, nil
}

func actionsOf(kind object.Kind) actionSet {
	if kind == object.TC {
		return tcActions
	}
	return xdpActions
}

// ActionName gives the reason of the exit that a program of some kind takes when it returns a value.
func ActionName(kind object.Kind, returned uint32) string { return actionOf(kind, returned).name }

// Drops reports whether nobody sees a packet again once a program of some kind has returned a value.
func Drops(kind object.Kind, returned uint32) bool {
	return actionOf(kind, returned).fate == ir.Dropped
}

func actionOf(kind object.Kind, returned uint32) action {
	actions := actionsOf(kind)
	index := slices.IndexFunc(actions, func(a action) bool { return a.value == uint64(returned) })
	if index < 0 {
		index = len(actions) - 1
	}
	return actions[index]
}

// finish returns from the program. The kernel looks at the low 32 bits of r0.
func (m *machine) finish() {
	if m.stop != nil {
		m.leave(m.exit(m.b.Bool(true), m.missedStop()))
		return
	}
	if m.isFunction() {
		m.finishFunction()
		return
	}
	result := m.needNumber(m.register(asm.R0), 4)
	m.block.result = result
	span := m.bounds.of(result)
	actions := actionsOf(m.program.Kind)
	var ways []way
	named := uint64(0)
	for _, a := range actions[:len(actions)-1] {
		if a.value < span.low || a.value > span.high {
			continue
		}
		named++
		if guard := m.b.Eq(result, m.b.Const(a.value, 32)); !guard.IsZero() {
			ways = append(ways, m.exit(guard, m.verdict(a)))
		}
	}
	if named <= span.high-span.low || len(ways) == 0 {
		ways = append(ways, m.exit(nil, m.verdict(actions[len(actions)-1])))
		m.noteReturn(result)
	}
	ways[len(ways)-1].guard = m.b.Bool(true)
	if len(ways) == 1 && ways[0].exit.IsUnassigned() {
		m.block.unassigned = diag.Errorf(m.pos(), "%s", ways[0].exit.Reason)
	}
	m.leave(ways...)
}

// noteReturn compares return values that have no name. A TC classifier's is a class, and a program
// that does not say what it is may be one.
func (m *machine) noteReturn(result *term.Term) {
	if m.program.Kind == object.XDP {
		return
	}
	actions := actionsOf(m.program.Kind)
	for _, a := range actions[:len(actions)-1] {
		result = m.b.Ite(m.b.Eq(result, m.b.Const(a.value, 32)), m.b.Const(0, 32), result)
	}
	returned := m.location("returned")
	m.set(returned, m.derived(result))
	m.changes(ir.Subject{Kind: ir.Return}, func(read reader) []shown { return []shown{show(ir.Value, read(returned))} })
}

func (m *machine) verdict(a action) ir.Exit {
	exit := ir.Exit{Verdict: ir.Reject, Reason: a.name, Fate: a.fate}
	switch {
	case m.mayHoldTag() && !slices.Contains([]string{TCNext, TCShot, TailCall}, a.name):
		return m.unmodelled("%s from a compiled TC program", a.name)
	case m.accepted[a.word], m.accepted[a.ownWord()]:
		exit.Verdict = ir.Accept
	case m.mustAssign && (a.word == "tx" || a.word == "redirect"):
		exit.Verdict = ir.Unmodelled
		exit.Reason = fmt.Sprintf("%s can return %s; say which actions mean accept, as in %s",
			m.object.Name, a.name, option.Accept.With("pass,tx,redirect"))
	}
	if m.rival != nil && m.program.ChainsAfter(a.name) {
		exit.Fate = max(exit.Fate, ir.Onward)
	}
	// A program that does not say what it is may be a TC program, whose actions are other numbers.
	if m.program.Kind == object.Untyped && m.rival != nil {
		exit.Fate = ir.Directed
	}
	return exit
}

func (m *machine) missedStop() ir.Exit {
	return ir.Exit{Verdict: ir.Reject, Reason: "no lookup in " + m.stop.mapName}
}
