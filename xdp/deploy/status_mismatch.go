package deploy

import (
	"fmt"
	"slices"

	"github.com/parsegate/parsegate/hw"
)

// risksToTheWayBack lists why the timer, a rollback or a boot would not do what the status says.
func (s *session) risksToTheWayBack() (problems []string) {
	switch {
	case s.overdue():
		problems = append(problems, "the time to confirm has passed; if this lasts, run: "+s.Command("rollback"))
	case s.timerDied() && s.attached():
		problems = append(problems, s.deadTimerProblem())
	}
	if s.unsettled && s.damage == nil && !s.bootAgrees() {
		problems = append(problems, fmt.Sprintf("%s cannot be written, so a boot would not restore this parser; "+
			"once it can be, run: %s", s.store.statePath(), s.Command("deploy", "--restore")))
	}
	if len(s.History) > 0 {
		if _, err := s.store.get(s.History[0]); err != nil {
			problems = append(problems, "a rollback would fail: "+err.Error())
		}
	}
	return append(problems, s.damagedLists()...)
}

// bootAgrees reports whether the file would bring back the same parser as the state.
func (s *session) bootAgrees() bool {
	if s.filed == nil || !slices.Equal(s.filed.listsAfterBoot(), s.listsAfterBoot()) {
		return false
	}
	filed, wanted := s.filed.afterBoot(), s.afterBoot()
	return filed == wanted || filed != nil && wanted != nil && filed.sameAs(wanted)
}

// mismatches lists the ways in which the kernel and the stored files are not Current's.
func (s *session) mismatches() []string {
	problems := s.kernelMismatches()
	if _, err := s.store.get(s.Current); err != nil {
		problems = append(problems, err.Error())
	}
	return problems
}

func (s *session) kernelMismatches() []string {
	if err := s.checkReach(); err != nil {
		return []string{err.Error()}
	}
	var problems []string
	ahead, _ := s.neighbours()
	switch {
	case s.nic == nil:
		return []string{"no network device is called " + s.Device}
	case !s.attached():
		problems = []string{"the parser is not attached"}
	case !s.holds(s.held):
		problems = []string{fmt.Sprintf("the link holds %s, not the proven program (id %d)",
			nameProgram(&hw.Program{ID: s.held, Mode: s.Current.Mode.String()}), s.Current.ProgramID)}
	case len(ahead) > 0:
		problems = []string{ahead[0] + " runs before the parser, and so can change packets or keep them from it"}
	case s.Current.NextID != 0 && s.nextID() != s.Current.NextID:
		problems = []string{"the next program is no longer the one from " + s.Current.NextSource}
	default:
		problems = append(s.unshared(), s.listMismatches()...)
	}
	for i := range problems {
		problems[i] += "; to put it back: " + s.Command("deploy", "--restore")
	}
	return problems
}
