package deploy

import (
	"fmt"
	"path/filepath"
	"slices"

	"github.com/parsegate/parsegate/ebpf/object"
)

// A live set's list belongs to the deployment, not to one parser. Its entries are a file of text in the
// store, and its map is made from that file and then frozen. To change a list is to put another map in the
// set's slot, so the ID of the map in the slot tells whether a staged change was made.

const listSuffix = ".list"

// listFile names the entries of a list.
type listFile struct {
	// Digest is empty if there are no entries, and so no file.
	Digest  string `json:"digest,omitempty"`
	Entries int    `json:"entries"`
}

func (f listFile) name() string { return f.Digest + listSuffix }

// storedList is what a deployment has for the sets of one name whose fields have certain widths.
type storedList struct {
	Set    string `json:"set"`
	Widths []int  `json:"widths"`
	listFile
	// MapID is that of the map in the slot, in the setting's boot. It is zero if there is none.
	MapID uint32 `json:"map_id,omitempty"`
	// Confirmed, if set, comes back unless the list is confirmed by the setting's deadline.
	Confirmed *listFile `json:"confirmed,omitempty"`
}

func widthsOf(set object.LiveSet) (widths []int) {
	for _, field := range set.Fields {
		widths = append(widths, field.Width)
	}
	return widths
}

func (l storedList) isFor(set object.LiveSet) bool {
	return l.Set == set.Name && slices.Equal(l.Widths, widthsOf(set))
}

// confirmed gives the list as a rollback or a boot would leave it.
func (l storedList) confirmed() storedList {
	if l.Confirmed == nil {
		return l
	}
	return storedList{Set: l.Set, Widths: l.Widths, listFile: *l.Confirmed}
}

// listOf gives a set's list, which is empty if the setting has none.
func (s *setting) listOf(set object.LiveSet) storedList {
	for _, l := range s.Lists {
		if l.isFor(set) {
			return l
		}
	}
	return storedList{Set: set.Name, Widths: widthsOf(set)}
}

// putList leaves the setting's earlier slice as it was, for copies of the setting share it.
func (s *setting) putList(set object.LiveSet, l storedList) {
	isOutdated := func(old storedList) bool { return old.isFor(set) }
	s.Lists = append(slices.DeleteFunc(slices.Clone(s.Lists), isOutdated), l)
}

// listsOnTrial reports whether it is lists that await confirmation. They and a parser never do at once.
func (s *setting) listsOnTrial() bool {
	return slices.ContainsFunc(s.Lists, func(l storedList) bool { return l.Confirmed != nil })
}

// confirmedLists gives the lists without what awaits confirmation.
func (s *setting) confirmedLists() (lists []storedList) {
	for _, l := range s.Lists {
		lists = append(lists, l.confirmed())
	}
	return lists
}

// listsAfterBoot names the files that a restore would read.
func (s *setting) listsAfterBoot() (names []string) {
	for _, l := range s.confirmedLists() {
		names = append(names, l.name())
	}
	return slices.Sorted(slices.Values(names))
}

// listFiles names all the files that the setting's lists need.
func (s *setting) listFiles() []string {
	names := s.listsAfterBoot()
	for _, l := range s.Lists {
		names = append(names, l.name())
	}
	return names
}

func (s store) getList(f listFile) ([]byte, error) {
	if f.Digest == "" {
		return nil, nil
	}
	if !isDigest.MatchString(f.Digest) {
		return nil, fmt.Errorf("%s %w", s.statePath(), ErrAltered)
	}
	path := filepath.Join(s.dir, f.name())
	text, err := readFile(path)
	if err != nil {
		return nil, storageError(err)
	}
	if digest(text) != f.Digest {
		return nil, fmt.Errorf("%s has been altered", path)
	}
	return text, nil
}

// textOf reads a list, and says what to do if it cannot.
func (s *session) textOf(l storedList) ([]byte, error) {
	text, err := s.store.getList(l.listFile)
	if err != nil {
		return nil, fmt.Errorf("the stored list of %s cannot be read: %w; to write it anew, run: %s",
			l.Set, err, s.Command("set", l.Set, "--replace", "FILE"))
	}
	return text, nil
}

// SetStatus is a live set of the current parser.
type SetStatus struct {
	Name string `json:"name"`
	// Entries counts those that it has, and Size those that it has room for.
	Entries int `json:"entries"`
	Size    int `json:"size"`
	// Map is "hash" or "trie".
	Map string `json:"map"`
	// Unconfirmed says that the list is rolled back at the status's deadline.
	Unconfirmed bool `json:"unconfirmed,omitempty"`
}

func (s *session) setStatuses() (all []SetStatus) {
	for _, set := range s.Current.Sets {
		l := s.listOf(set)
		kind := "hash"
		if set.IsTrie() {
			kind = "trie"
		}
		all = append(all, SetStatus{set.Name, l.Entries, set.Size, kind, l.Confirmed != nil})
	}
	return all
}

// damagedLists says which of the current parser's lists a boot or a rollback could not bring back.
func (s *session) damagedLists() (problems []string) {
	for _, set := range s.Current.Sets {
		l := s.listOf(set)
		_, err := s.textOf(l)
		if err == nil && l.Confirmed != nil {
			_, err = s.textOf(l.confirmed())
		}
		if err != nil {
			problems = append(problems, err.Error())
		}
	}
	return problems
}
