package deploy

import (
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/parsegate/parsegate/hw"
)

const (
	// stateVersion is the format of a device's directory. Format 1 has neither state.Identity nor a spare file.
	stateVersion = 2
	// maxHistory is how many earlier parsers can be rolled back to.
	maxHistory = 5
	// maxFormerNames keeps a device that is renamed at every boot from growing its state.
	maxFormerNames = 8
)

// setting is what is meant to be on a device.
type setting struct {
	Current *Revision `json:"current"`
	// Boot names the boot in which Current's IDs were given out.
	Boot string `json:"boot,omitempty"`
	// Lists are the contents of the live sets, those of earlier parsers too.
	Lists []storedList `json:"lists,omitempty"`
	// Deadline is zero once Current and the lists are confirmed.
	Deadline time.Time `json:"confirm_by,omitzero"`
	// History holds earlier confirmed parsers, the latest first.
	History []*Revision `json:"history,omitempty"`
	// Cause says how Current came back, if by a rollback.
	Cause string `json:"cause,omitempty"`
	// Companions are the devices that were to change with this one, and have not yet.
	Companions []companion `json:"companions,omitempty"`
}

func (s *setting) revisions() []*Revision {
	if s.Current == nil {
		return s.History
	}
	return append([]*Revision{s.Current}, s.History...)
}

// holds reports whether the program with this ID is the setting's. Within a boot, an ID is not
// reused while its program exists.
func (s *setting) holds(id uint32) bool {
	return s != nil && s.Current != nil && s.Current.ProgramID == id && s.Boot == bootID()
}

func (s *setting) awaitsConfirmation() bool { return !s.Deadline.IsZero() }

// onTrial reports whether it is the parser that awaits confirmation.
func (s *setting) onTrial() bool { return s.awaitsConfirmation() && !s.listsOnTrial() }

func (s *setting) overdue() bool { return s.awaitsConfirmation() && time.Now().After(s.Deadline) }

// earlier is the setting after a rollback. The history must not be empty.
func (s *setting) earlier(cause string) setting {
	return setting{Current: s.History[0], History: s.History[1:], Lists: s.Lists, Cause: cause}
}

// afterBoot is the parser that Restore would attach, or nil.
func (s *setting) afterBoot() *Revision {
	switch {
	case !s.onTrial():
		return s.Current
	case len(s.History) > 0:
		return s.History[0]
	}
	return nil
}

// identity says which device a deployment is for when no link does, as after a boot.
type identity struct {
	Name string `json:"name"`
	// FormerNames has the latest first. A boot may bring one back.
	FormerNames      []string `json:"former_names,omitempty"`
	PermanentAddress string   `json:"permanent_address,omitempty"`
}

// seenAs gives the identity once the deployment is found on this device.
func (i identity) seenAs(device *hw.Identity) identity {
	former := slices.DeleteFunc(append([]string{i.Name}, i.FormerNames...), func(name string) bool {
		return name == device.Name
	})
	return identity{device.Name, former[:min(len(former), maxFormerNames)], device.PermanentAddress}
}

// state is all that is written down of a deployment.
type state struct {
	Version  int      `json:"version"`
	Identity identity `json:"device"`
	// Pins is the directory, in a BPF file system, of the link and the maps.
	Pins string `json:"pins"`
	setting
	// Staged is a change that may or may not have been made.
	Staged *setting `json:"staged,omitempty"`
}

// accountsFor reports whether the program with this ID is the current one or the staged one.
func (st *state) accountsFor(id uint32) bool { return st.holds(id) || st.Staged.holds(id) }

func (st state) encode() ([]byte, error) {
	st.Version = stateVersion
	data, err := json.MarshalIndent(st, "", "\t")
	return append(data, '\n'), err
}

// errNewerFormat is not damage: nothing may be done to what a later release stored.
var errNewerFormat = errors.New("needs a newer parsegate")

func decodeState(data []byte) (*state, error) {
	st := new(state)
	err := json.Unmarshal(data, st)
	switch {
	case st.Version > stateVersion:
		return nil, fmt.Errorf("state format %d %w; this one reads up to %d", st.Version, errNewerFormat, stateVersion)
	case err != nil:
		return nil, err
	case !st.wellFormed():
		return nil, errors.New("it is not a deployment's state")
	}
	return st, nil
}

func (st *state) wellFormed() bool {
	revisions := st.revisions()
	if st.Staged != nil {
		revisions = append(append(revisions, st.Staged.Current), st.Staged.History...)
	} else if st.Current == nil {
		return false
	}
	// Detach removes the directory of pins, so that must never be just any path.
	pinsAreOurs := filepath.IsAbs(st.Pins) && pinsName.MatchString(filepath.Base(st.Pins))
	return st.Version >= 1 && pinsAreOurs && !slices.Contains(revisions, nil)
}
