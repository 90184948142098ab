package deploy

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"
	"time"

	"github.com/cilium/ebpf"

	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/internal/diag"
	"github.com/parsegate/parsegate/internal/option"
	"github.com/parsegate/parsegate/xdp/deploy/internal/list"
)

// SetEdit is a change to the list of a live set. Its parts apply in the order of the fields, and packets
// see all of them at once.
type SetEdit struct {
	// Clear empties the list.
	Clear bool
	// Replace, if set, gives a file of an entry a line. Errors call it FileName. One that is blank does not
	// empty a list by itself, since that is what a failed download leaves.
	Replace  io.Reader
	FileName string
	// Remove and Add have entries such as 10.0.0.0/8, 1024..2047 or (6,80).
	Remove, Add []string
}

// SetOptions adjust ChangeSet. The zero value changes the list for good.
type SetOptions struct {
	// AllowDrop, if it has "ssh" or "all", lets the change drop the host's current SSH connections.
	AllowDrop []string
	// DryRun checks the change and does not make it.
	DryRun bool
	// ConfirmWithin and StartGuardOf are as in Options. Until the list is confirmed, any further change
	// to it is rolled back with it.
	ConfirmWithin time.Duration
	StartGuardOf  func(Target) error
}

// SetChange says how many entries a live set had and has.
type SetChange struct {
	Name   string `json:"name"`
	Before int    `json:"before"`
	After  int    `json:"after"`
}

// maxListFile has room for the largest set with a comment on each line, and stops a pipe that never ends.
const maxListFile = 1 << 30

// ChangeSet changes the list of one of the parser's live sets. Each packet sees the old list or the new,
// and so does whoever comes after a process that was killed. After an error, the list is as it was. A
// change that would drop one of the host's SSH connections gives an *SSHError.
func (t Target) ChangeSet(name string, edit SetEdit, options SetOptions) (*Change, error) {
	return only(Group{t}.ChangeSet(name, edit, options))
}

// ChangeSet is Target.ChangeSet for all of the devices, or for none.
func (g Group) ChangeSet(name string, edit SetEdit, options SetOptions) ([]*Change, error) {
	how := Options{DryRun: options.DryRun, ConfirmWithin: options.ConfirmWithin, StartGuardOf: options.StartGuardOf}
	if err := cmp.Or(how.check(len(g)), checkKinds(options.AllowDrop)); err != nil {
		return nil, err
	}
	e := &editor{SetEdit: edit, name: name, mayDropSSH: allowsDroppingSSH(options.AllowDrop)}
	// A slow download must not hold the lock, which a rollback may be waiting for.
	if err := e.readFile(); err != nil {
		return nil, err
	}
	op := operation{action: "change a set", capabilities: operating, how: changing, options: how, plan: e.plan}
	if how.ConfirmWithin > 0 {
		op.capabilities = loading // the timer's
	}
	if how.DryRun {
		op.how = reading
	}
	return g.run(op)
}

// ListSet gives the entries of one of the parser's live sets, in the order of their values.
func (t Target) ListSet(name string) ([]string, error) {
	s, err := t.openFor("list a set", operating, reading)
	if err != nil {
		return nil, err
	}
	defer s.close()
	set, err := s.liveSet(name)
	if err != nil {
		return nil, err
	}
	text, err := s.textOf(s.listOf(set))
	return strings.Fields(string(text)), err
}

// liveSet finds the current parser's set that has a name, or whose name ends in it.
func (s *session) liveSet(name string) (object.LiveSet, error) {
	if err := cmp.Or(s.checkKnown(), s.checkReach()); err != nil {
		return object.LiveSet{}, err
	}
	var names []string
	var ending []object.LiveSet
	for _, set := range s.Current.Sets {
		if set.Name == name {
			return set, nil
		}
		if strings.HasSuffix(set.Name, "."+name) {
			ending = append(ending, set)
		}
		names = append(names, set.Name)
	}
	switch {
	case len(ending) == 1:
		return ending[0], nil
	case len(names) == 0:
		return object.LiveSet{}, fmt.Errorf("%s on %s has no live set; deploy it with %s",
			s.Current.Source, s.Device, option.DeployLive.With(name))
	}
	return object.LiveSet{}, fmt.Errorf("%s on %s has no live set %s; it has %s",
		s.Current.Source, s.Device, name, strings.Join(names, ", "))
}

// editor is the work of ChangeSet.
type editor struct {
	SetEdit
	name       string
	mayDropSSH bool
	file       []byte
	// last is the latest result. Devices that begin with the same list share it, and its map.
	last *editedList
}

// editedList is what an edit makes of the list in one file.
type editedList struct {
	set      object.LiveSet
	from     listFile
	entries  *list.List
	text     []byte
	file     listFile
	warnings []string
	listMap  *ebpf.Map
}

func (e *editor) readFile() (err error) {
	if e.Replace == nil {
		return nil
	}
	e.FileName = cmp.Or(e.FileName, "the list")
	e.file, err = io.ReadAll(io.LimitReader(e.Replace, maxListFile+1))
	if err != nil {
		return fmt.Errorf("%s: %w", e.FileName, diag.WithoutPath(err))
	}
	if len(e.file) > maxListFile {
		return fmt.Errorf("%s: the file is larger than the limit of %d MiB", e.FileName, maxListFile>>20)
	}
	return nil
}

func (e *editor) apply(s *session, set object.LiveSet) (*editedList, error) {
	stored := s.listOf(set)
	if e.last != nil && reflect.DeepEqual(e.last.set, set) && e.last.from == stored.listFile {
		return e.last, nil
	}
	entries, err := e.start(s, set)
	if err != nil {
		return nil, err
	}
	warnings, err := entries.Edit(e.Remove, e.Add)
	if err != nil {
		return nil, err
	}
	e.last = &editedList{set: set, from: stored.listFile, entries: entries, text: entries.Text(), warnings: warnings}
	if entries.Len() > 0 {
		e.last.file = listFile{digest(e.last.text), entries.Len()}
	}
	return e.last, nil
}

// start gives the list that entries are removed from and added to.
func (e *editor) start(s *session, set object.LiveSet) (*list.List, error) {
	stored := s.listOf(set)
	isBlank := len(bytes.Trim(e.file, " \t\r\n\ufeff")) == 0
	if e.Replace != nil && isBlank && stored.Entries > 0 && !e.Clear {
		return nil, fmt.Errorf("%s is empty, as after a failed download; to empty %s, give %s",
			e.FileName, set.Name, option.SetClear)
	}
	if e.Replace != nil || e.Clear {
		return list.Read(set.Set, e.FileName, e.file)
	}
	text, err := s.textOf(stored)
	if err != nil {
		return nil, err
	}
	entries, misfit := list.Load(set.Set, text)
	if entries.Len() < stored.Entries {
		return nil, fmt.Errorf("the list of %s was made for another parser: %w; to write it anew, run: %s",
			set.Name, misfit, s.Command("set", set.Name, "--replace", "FILE"))
	}
	return entries, nil
}

func (e *editor) plan(p *plan) error {
	set, err := p.liveSet(e.name)
	if err != nil {
		return err
	}
	edited, err := e.apply(p.session, set)
	if err != nil {
		return err
	}
	old := p.listOf(set)
	p.warn(edited.warnings...)
	p.change.Sets = []SetChange{{set.Name, old.Entries, edited.file.Entries}}
	if old.Confirmed == nil {
		p.change.Deadline = time.Time{}
	}
	_, damage := p.store.getList(old.listFile)
	isRunning := p.attached() && p.holds(p.held)
	if edited.file == old.listFile && damage == nil && (!isRunning || p.inSlot(&p.setting, set)) {
		return nil
	}
	fresh := storedList{Set: old.Set, Widths: old.Widths, listFile: edited.file, Confirmed: old.Confirmed}
	if err := p.putOnTrial(&fresh, old, isRunning); err != nil {
		return err
	}
	p.change.Action = Edit
	p.next.putList(set, fresh)
	swap := listSwap{set: set, text: edited.text}
	if !isRunning {
		p.warn("the parser is not attached, so the list is only stored, for: " + p.Command("deploy", "--restore"))
		return p.addListSwap(swap)
	}
	if !e.mayDropSSH {
		if err := p.guardSSH(map[string]*list.List{set.Name: edited.entries}); err != nil {
			return err
		}
	}
	if edited.listMap == nil && !p.transaction.DryRun {
		edited.listMap, err = newListMap(set, edited.entries)
	}
	swap.listMap = edited.listMap
	return errors.Join(err, p.addListSwap(swap))
}

// putOnTrial gives a fresh list its deadline, if the options ask for one.
func (p *plan) putOnTrial(fresh *storedList, old storedList, isRunning bool) error {
	if strings.HasPrefix(p.Cause, listCause) {
		p.next.Cause = ""
	}
	within := p.transaction.ConfirmWithin
	switch {
	case within == 0:
		return nil
	case !isRunning:
		return diag.Machinef("the parser is not attached to %s, so no list can be tried; first run: %s",
			p.Device, p.Command("deploy", "--restore"))
	case p.onTrial():
		return fmt.Errorf("the parser on %s awaits confirmation, so a list cannot; first run %s or %s",
			p.Device, p.Command("confirm"), p.Command("rollback"))
	}
	fresh.Confirmed = new(old.confirmed().listFile)
	p.next.Deadline, p.needsTimer = time.Now().Add(within), true
	p.change.Deadline = p.next.Deadline
	return nil
}
