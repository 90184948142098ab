package deploy

import (
	"cmp"
	"errors"
	"path/filepath"
	"slices"
	"time"

	"github.com/cilium/ebpf"

	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/hw"
	"github.com/parsegate/parsegate/internal/diag"
	"github.com/parsegate/parsegate/xdp"
)

// Status is what the kernel and the state directory have for a device.
type Status struct {
	Device string `json:"device"`
	// Attached says that the deployment's link is on the device.
	Attached bool `json:"attached"`
	// Matches says that the program on the device is Current's, and that its stored files are intact.
	Matches bool `json:"matches"`
	// Current is the parser that should be on the device, or nil.
	Current *Revision `json:"current"`
	// Cause says how Current came back, if by a rollback.
	Cause string `json:"cause,omitempty"`
	// Deadline is when Current is rolled back unless confirmed.
	Deadline time.Time `json:"confirm_by,omitzero"`
	// TimerDied says that there is a deadline, and no process left to act on it.
	TimerDied bool `json:"timer_died,omitempty"`
	// History lists what rollbacks would bring back, in order.
	History []*Revision `json:"history,omitempty"`
	// OtherOwner names a program on the device that is not this deployment's.
	OtherOwner string `json:"other_owner,omitempty"`
	// SharesWith names the other programs of the parser's dispatcher, in the order in which they run.
	SharesWith []string `json:"shares_with,omitempty"`
	// Maps is the directory of the pinned maps.
	Maps string `json:"maps,omitempty"`
	// NextID is the ID of the next program, or zero if none is set.
	NextID uint32 `json:"next_id,omitempty"`
	// Sets are the current parser's live sets.
	Sets []SetStatus `json:"sets,omitempty"`
	// Counters is nil if the parser has none.
	Counters *Counters `json:"counters"`
	// Problems is empty if all is well.
	Problems []string `json:"problems"`
}

// Counters count packets since the parser was attached.
type Counters struct {
	Accepted uint64 `json:"accepted"`
	// Rejected goes by the P4 error.
	Rejected map[string]uint64 `json:"rejected"`
	// CountBy is the output whose values are the Classes, if the parser counts by one. Of the values that
	// have no name, only those that a packet has had are listed.
	CountBy string  `json:"count_by,omitempty"`
	Classes []Class `json:"classes,omitempty"`
}

// plainReject stands in Counters for `transition reject`, which has no error.
const plainReject = "(no error)"

// TotalRejected adds up the reasons.
func (c *Counters) TotalRejected() (total uint64) {
	for _, count := range c.Rejected {
		total += count
	}
	return total
}

// Status reports on the device. It changes no parser. It does write down how a killed command ended,
// and a device's new name, so that a boot restores what it reports.
func (t Target) Status() (*Status, error) {
	t, err := t.ready(readingStatus, operating)
	if err != nil {
		return nil, err
	}
	at, err := t.locate()
	if err != nil {
		return nil, err
	}
	return t.statusAt(at)
}

const readingStatus = "read the status"

// Status is Target.Status for each device. If there are several, what keeps one from being read is
// that device's problem, and no error.
func (g Group) Status() (all []*Status, err error) {
	if err := needCapabilities(readingStatus, operating); err != nil {
		return nil, err
	}
	for _, t := range g {
		status, err := t.Status()
		switch {
		case err != nil && len(g) == 1:
			return nil, err
		case err != nil:
			status = unreadable(t.Device, err)
		}
		if !slices.ContainsFunc(all, func(seen *Status) bool { return seen.Device == status.Device }) {
			all = append(all, status)
		}
	}
	return all, nil
}

// Statuses reports on every deployment of a state directory. What keeps one from being read is that
// device's problem, and no error.
func Statuses(stateDir string) ([]*Status, error) {
	t, err := Target{StateDir: stateDir}.ready("read deployments", operating)
	if err != nil {
		return nil, err
	}
	_, sightings, err := t.survey()
	if err != nil {
		return nil, err
	}
	all := []*Status{}
	for _, sighting := range sightings {
		at := sighting.place()
		status, err := t.statusAt(at)
		switch {
		case errors.Is(err, hw.ErrNoDevice):
			// Neither the device nor a deployment is left.
		case err != nil:
			all = append(all, unreadable(at.device, err))
		default:
			all = append(all, status)
		}
	}
	return all, nil
}

func unreadable(device string, err error) *Status {
	return &Status{Device: device, Problems: []string{err.Error()}}
}

// openSettled takes the lock for writing only if there is something to write. Whether that worked
// shows in the session.
func (t Target) openSettled(at place) (*session, error) {
	// Damage is for the operator to know of, and so is not mended in passing.
	canSettle := func(s *session) bool { return s.unsettled && s.damage == nil && s.checkReach() == nil }
	s, err := t.openAt(at, reading)
	if err != nil || !canSettle(s) {
		return s, err
	}
	s.close()
	s, err = t.openAt(at, changing)
	if err == nil && canSettle(s) {
		_ = s.settle()
	}
	return s, err
}

func (t Target) statusAt(at place) (*Status, error) {
	s, err := t.openSettled(at)
	if err != nil {
		return nil, err
	}
	defer s.close()
	status := &Status{
		Device:     s.Device,
		Attached:   s.attached() || s.pinsHidden(),
		Current:    s.Current,
		Cause:      s.Cause,
		Deadline:   s.Deadline,
		TimerDied:  s.timerDied(),
		History:    s.History,
		OtherOwner: s.otherOwner(),
		SharesWith: slices.Concat(s.neighbours()),
		Problems:   []string{},
	}
	if s.damage != nil {
		status.Problems = append(status.Problems, s.damageWithRemedy().Error())
	}
	if s.Current == nil && s.damage == nil && s.nic == nil {
		return nil, s.checkPresent()
	}
	if s.Current == nil {
		return status, nil
	}
	status.Sets = s.setStatuses()
	status.Problems = append(status.Problems, s.mismatches()...)
	status.Matches = len(status.Problems) == 0
	status.Problems = append(status.Problems, s.risksToTheWayBack()...)
	for _, behind := range s.Companions {
		status.Problems = append(status.Problems, behind.problem())
	}
	if !s.attached() {
		return status, nil
	}
	status.Problems = append(status.Problems, uncovered(s.nic, &s.Current.Description)...)
	status.Problems = append(status.Problems, s.overtaken()...)
	status.Problems = append(status.Problems, lostMetadata(s.nic, &s.Current.Description)...)
	if s.holds(s.held) {
		status.Maps, status.NextID = filepath.Join(s.Pins, mapsLink), s.nextID()
		status.Counters, err = s.counters()
		if err != nil {
			status.Problems = append(status.Problems, err.Error())
		}
	}
	return status, nil
}

func (s *session) nextID() (id uint32) {
	if s.Current.Variant == nil {
		return 0
	}
	if slot := s.pinnedMap(object.NextMap); slot != nil {
		_ = slot.Lookup(uint32(0), &id) // an empty slot has no entry
		_ = slot.Close()
	}
	return id
}

func (s *session) variantMap(name string) (*ebpf.Map, error) {
	m := s.pinnedMap(name)
	if m == nil {
		return nil, diag.Machinef("the map %s cannot be opened in %s", name, s.mapsDir(s.held))
	}
	return m, nil
}

func (s *session) counters() (*Counters, error) {
	variant := s.Current.Variant
	if variant == nil {
		return nil, nil
	}
	m, err := s.variantMap(object.CountersMap)
	if err != nil {
		return nil, err
	}
	defer func() { _ = m.Close() }()
	counters := &Counters{Rejected: map[string]uint64{}}
	for slot := range 1 + len(variant.Reasons) {
		total, err := xdp.Total(m, slot)
		if err != nil {
			return nil, err
		}
		if slot == 0 {
			counters.Accepted = total
		} else {
			counters.Rejected[cmp.Or(variant.Reasons[slot-1], plainReject)] = total
		}
	}
	if variant.CountBy != nil {
		counters.CountBy = variant.CountBy.Output
		counters.Classes, err = s.classes(variant.CountBy)
	}
	return counters, err
}
