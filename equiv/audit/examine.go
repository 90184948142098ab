package audit

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/parsegate/parsegate/ebpf/lift/helper"
	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/equiv"
	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/equiv/claim/holes"
	"github.com/parsegate/parsegate/equiv/evidence"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/confirm"
)

// Finding is a hole, with the runs that show it.
type Finding struct {
	holes.Case
	// Automaton is the program's, which the runs are of.
	Automaton *ir.Automaton
	// Runs has one run for a broken checksum, and otherwise two: the frame's and then its twin's.
	Runs []*Run
	// Needs says what the runs take besides their frames, and Entries has the map entries among that as bytes.
	Needs   []string
	Entries []evidence.Entry
	// Slots are those that the object fills with the program. Its callers may keep the finding's frames from it.
	Slots []object.Link
	// Confirmed says that the kernel, or for a spec the interpreter, did the same. It is false only if this
	// machine could not run the program. Confirmation says so in words.
	Confirmed    bool
	Confirmation string
}

// Why packets against a claim are no finding.
var (
	errLengthAlone = errors.New("the program goes by the frame's length, in a way that hides whether the headers matter")
	errSizeAlone   = errors.New("the program goes by the IP length, in a way that hides whether the headers matter")
	errChance      = errors.New("the program drops by a hash or the like, which is as likely to drop the twin alone")
	errUnsealed    = errors.New("the only packet that was found is not well formed, " +
		"or needs the kernel to answer otherwise for the two frames")
)

// examine makes a finding of a witness, or says why that would mislead.
func (a *auditor) examine(c holes.Case, witness *equiv.Witness) (*Finding, error) {
	reading := a.plain
	if c.Kind.Sends() {
		var err error
		reading, err = a.subject.Read(c.Kind)
		if err != nil {
			return nil, err
		}
	}
	s := a.newScene(c, reading, witness)
	packet, runs, err := s.plainest()
	if err != nil {
		return nil, err
	}
	if c.Kind.Adds() && s.isChance(packet) {
		return nil, errChance
	}
	if c.Kind.Adds() && s.isSizeAlone(packet, runs) {
		return nil, errSizeAlone
	}
	finding := &Finding{Case: c, Automaton: reading.Automaton, Runs: runs, Slots: a.slots()}
	if slices.ContainsFunc(runs, a.needsHeaderAtTag) {
		finding.Needs = append(finding.Needs, headerAtTag)
	}
	return finding, s.confirm(finding)
}

// plainest gives a well-formed packet like the witness's that shows the hole, with its runs.
func (s *scene) plainest() ([]byte, []*Run, error) {
	failure := errUnsealed
	for packet := range plainer(s.witness.Packet, s.Case) {
		world := ir.World{Packet: packet, Unknown: s.given}
		if eval := (term.Evaluator{Symbol: world.Symbol}); eval.Value(s.pair.WellFormed()) == 0 {
			continue
		}
		// Painting shows every byte that is stale, where the witness shows one.
		for _, painted := range slices.Compact([]bool{s.Kind == holes.StaleBytes, false}) {
			s.painted = painted
			runs, err := s.play(packet)
			switch {
			case err != nil || !s.shows(runs):
			case s.Kind.Adds() && s.isLengthAlone(packet, runs):
				failure = errLengthAlone
			default:
				return packet, runs, nil
			}
		}
	}
	return nil, nil, failure
}

// shows reports whether runs answer the question with yes.
func (s *scene) shows(runs []*Run) bool {
	first, last := runs[0], runs[len(runs)-1]
	switch s.Kind {
	case holes.LaterFragment:
		a := s.reading.Automaton
		isKnown := func(r *Run) bool { return s.ends(r, holes.Dropped) || s.ends(r, holes.Through) }
		bothEnd := isKnown(first) && isKnown(last)
		return bothEnd && holes.ActionOf(a, first.Run.Exit) != holes.ActionOf(a, last.Run.Exit)
	case holes.BrokenChecksum:
		_, isBroken := BrokenHeader(first.Sent)
		return isBroken
	case holes.StaleBytes:
		return s.ends(first, holes.Through) && s.ends(last, holes.Through) && !bytes.Equal(first.Sent, last.Sent)
	default:
		return s.ends(first, holes.Dropped) && s.ends(last, holes.Through)
	}
}

// isLengthAlone reports whether padding alone takes the first frame another way, so that its length may be
// why it is dropped.
func (s *scene) isLengthAlone(packet []byte, runs []*Run) bool {
	padded, err := s.run(claim.Left, packet, growth(runs), nil)
	return err == nil && !slices.Equal(padded.Run.Steps, runs[claim.Left].Run.Steps)
}

func growth(runs []*Run) int { return len(runs[claim.Right].Frame) - len(runs[claim.Left].Frame) }

// isSizeAlone reports whether the first frame also gets through with as much more payload as its twin has more
// headers. A program that answers what exceeds an MTU does that.
func (s *scene) isSizeAlone(packet []byte, runs []*Run) bool {
	if s.Kind == holes.PriorityTag {
		return false
	}
	longer := withPayload(packet, s.Case, payloadStart(packet, s.Case), payloadSize(packet, s.Case)+growth(runs))
	run, err := s.run(claim.Left, longer, 0, runs[claim.Left])
	return err == nil && s.ends(run, holes.Through)
}

// chanceTries finds a hash that drops one frame in 200 with a likelihood of 99%.
const chanceTries = 1000

// isChance reports whether, for another id and source address, the frame gets through and its twin is dropped.
// A program that overlooks a header errs one way only. One that samples by a hash errs both ways.
func (s *scene) isChance(packet []byte) bool {
	const ipv4ID, ipv4Source, flowLabel, ipv6Source, sourceMAC = 18, 28, 16, 36, 10
	places := []int{sourceMAC}
	switch s.Network {
	case holes.IPv4, holes.OptionsIPv4:
		places = append(places, ipv4ID, ipv4Source)
	case holes.ExtendedIPv6, holes.ClosedIPv6:
		places = append(places, flowLabel, ipv6Source)
	default:
	}
	random, varied := rand.New(rand.NewPCG(0, 0)), slices.Clone(packet)
	for range chanceTries {
		for _, at := range places {
			varied[at], varied[at+1] = byte(random.Uint32()), byte(random.Uint32())
		}
		first, err := s.run(claim.Left, varied, 0, nil)
		if err != nil || !s.ends(first, holes.Through) {
			continue
		}
		twin, err := s.run(claim.Right, varied, 0, first)
		if err == nil && s.ends(twin, holes.Dropped) {
			return true
		}
	}
	return false
}

// confirm repeats each run on an executor that shares no code with the automaton.
func (s *scene) confirm(f *Finding) error {
	f.Confirmed, f.Confirmation = true, "the reference interpreter shows this"
	if s.reading.Code != nil {
		f.Confirmation = "kernel test runs show this"
	}
	var scripted []string
	for _, run := range f.Runs {
		witness := &equiv.Witness{Packet: run.Frame, Unknowns: s.surroundings(run, f.Runs), Choices: run.choices}
		witness.Runs[claim.Left] = run.Run
		replay := confirm.New(s.reading, claim.Left, witness)
		replay.Sent, replay.Routes = run.Sent, true
		if set := replay.OverfullSet(); set != nil {
			return fmt.Errorf("%s: the packets that were found need more members than value_set %s holds", set.Pos, set.Name)
		}
		if s.reading.Code == nil && replay.NeedsChoices {
			return errors.New("the verdict depends on unspecified values")
		}
		how, err := replay.Confirm()
		if err != nil {
			return fmt.Errorf("packets were found but not confirmed, which is a fault in parsegate: on %x, %w", run.Frame, err)
		}
		reason, isLiftedOnly := strings.CutPrefix(how, confirm.LiftedOnly)
		if replay.WentOtherwise {
			return fmt.Errorf("packets were found that would show it, but %s", reason)
		}
		if function := s.consulted(run); isLiftedOnly && function != "" {
			return fmt.Errorf("packets were found that would show it, if %s can give what they need, but %s",
				function, reason)
		}
		if isLiftedOnly {
			f.Confirmed, f.Confirmation = false, reason
		}
		scripted = append(scripted, replay.Scripted...)
		f.addNeeds(replay)
	}
	if f.Confirmed && scripted != nil {
		slices.Sort(scripted)
		f.Confirmation += ", with the results of " + strings.Join(slices.Compact(scripted), " and ") + " put in"
	}
	return nil
}

// consulted names a function with no model whose answer a run reads. To a claim that may be anything, but the kernel
// does not, say, find an IPv6 flow for an IPv4 packet. Clocks, random numbers and the CPU's can be anything.
func (s *scene) consulted(run *Run) string {
	for _, f := range helper.All() {
		isOutcome := func(u equiv.Unknown) bool { return strings.Contains(u.Name, " of "+f.Name+"/") }
		if len(f.Args) > 0 && slices.ContainsFunc(run.unknowns, isOutcome) {
			return f.Name
		}
	}
	return ""
}

// surroundings gives a run's unknowns, and the contents of maps and globals that only others have asked for.
// So both runs are repeated from the same state.
func (s *scene) surroundings(run *Run, all []*Run) []equiv.Unknown {
	unknowns := slices.Clone(run.unknowns)
	others := slices.Clone(s.witness.Unknowns)
	for _, other := range all {
		for _, u := range other.unknowns {
			if moved := moveDevice(others, u.Name, u.Args); moved >= 0 {
				others = slices.Delete(others, moved, moved+1)
			}
		}
	}
	for _, other := range all {
		others = slices.Concat(others, other.unknowns)
	}
	for _, u := range others {
		isStored := len(u.Args) > 0 && (s.reading.Code == nil || !s.reading.Code.IsSurrounding(u.Name))
		isSame := func(known equiv.Unknown) bool { return known.Name == u.Name && slices.Equal(known.Args, u.Args) }
		if isStored && !slices.ContainsFunc(unknowns, isSame) {
			unknowns = append(unknowns, u)
		}
	}
	return unknowns
}

func (f *Finding) addNeeds(replay *confirm.Replay) {
	for _, line := range replay.Needs() {
		// A run's Outer and Sent say these better, and any route will do.
		isStale := f.Kind == holes.StaleBytes && strings.Contains(line, "in its headroom")
		isShown := isStale || strings.HasPrefix(line, "ctx->vlan_") || strings.HasPrefix(line, confirm.RouteByte)
		if !isShown && !slices.Contains(f.Needs, line) {
			f.Needs = append(f.Needs, line)
		}
	}
	for _, entry := range replay.Entries() {
		if !slices.Contains(f.Entries, entry) {
			f.Entries = append(f.Entries, entry)
		}
	}
}
