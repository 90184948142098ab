package deploy

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// mirror is a copy of the state among the pins. It is written before the file, and it lasts as long
// as the link does. So the way back needs neither a disk that can be written nor a sound file.
type mirror struct {
	// Dir is the store that this is about.
	Dir   string `json:"dir"`
	State state  `json:"state"`
	// Digest is that of a file that holds State. Over is that of the file before, or empty if there
	// was none. So a file with neither digest was not written by parsegate.
	Digest string `json:"digest"`
	Over   string `json:"over"`
}

// readMirror gives nil if there is none, as for a deployment of format 1.
func readMirror(pins string) *mirror {
	m := new(mirror)
	if readNote(filepath.Join(pins, mirrorPin), m) != nil || !m.State.wellFormed() {
		return nil
	}
	return m
}

// record is what the file, the mirror and the link say of one deployment, put together.
type record struct {
	store store
	state
	// filed is what the file has, and so all that a boot would leave. It is nil if the file is
	// missing or damaged.
	filed      *state
	fileDigest string
	// damage is why the file cannot be believed. The state is then the mirror's, or else empty.
	damage error
	// unsettled says that the file is behind the state.
	unsettled bool
	// link is nil unless it is pinned and attached.
	link attachment
	// held is the ID of the program in the pinned link, even if the link's device has gone.
	held uint32
}

// readRecord leaves a staged change open. The caller must close the record.
func readRecord(at store) (*record, error) {
	r := &record{store: at}
	if err := r.readStateFile(); err != nil {
		return nil, err
	}
	pins := r.findPins()
	if pins != "" {
		if err := r.openLink(pins); err != nil {
			return nil, err
		}
		r.heed(readMirror(pins))
	}
	r.Pins = pins
	r.Identity.Name = cmp.Or(r.Identity.Name, at.firstName())
	return r, nil
}

func (r *record) readStateFile() error {
	path := r.store.statePath()
	data, err := readFile(path)
	if err == nil {
		r.fileDigest = digest(data)
		r.filed, err = decodeState(data)
	}
	switch {
	case err == nil:
		r.state = *r.filed
	case errors.Is(err, fs.ErrNotExist):
		// The state is the first file to come and the last to go.
		if r.store.hasObjects() {
			r.setDamage(errMissing)
		}
	case errors.Is(err, fs.ErrPermission):
		return storageError(err)
	case errors.Is(err, errNewerFormat):
		return fmt.Errorf("%s: %w", path, err)
	default:
		r.setDamage(err)
	}
	return nil
}

var errMissing = errors.New("it is missing")

func (r *record) setDamage(cause error) {
	r.filed = nil
	r.damage = fmt.Errorf("%s is damaged: %w", r.store.statePath(), cause)
}

// heed takes the mirror's state wherever that knows better than the file.
func (r *record) heed(m *mirror) {
	switch {
	case m == nil:
		return
	case r.damage != nil:
	case m.Digest == r.fileDigest:
		return
	case m.Over == r.fileDigest:
		r.unsettled = true
	case r.filed == nil:
		r.setDamage(errMissing)
	case r.link != nil && m.State.accountsFor(r.held):
		r.setDamage(errors.New("it has been altered"))
	default:
		return
	}
	r.state = m.State
}

// findPins gives the deployment's directory of pins, which need not exist, or "" if it never had one.
func (r *record) findPins() string {
	if r.Pins != "" && anchoredIn(r.Pins) != nil {
		return r.Pins
	}
	// The file is damaged, or could not be written when the parser was attached.
	ours := slices.DeleteFunc(allPins(), func(pins string) bool {
		if m := readMirror(pins); m != nil {
			return !sameStore(m.Dir, r.store.dir)
		}
		return filepath.Base(pins) != r.store.pinsName()
	})
	for _, pins := range ours {
		if anchoredIn(pins) != nil {
			return pins
		}
	}
	return cmp.Or(append(ours, r.Pins)...)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// sameStore sees through symbolic links to the state directory. Neither store need exist.
func sameStore(x, y string) bool {
	return filepath.Base(x) == filepath.Base(y) && samePlace(filepath.Dir(x), filepath.Dir(y))
}

func samePlace(x, y string) bool {
	first, _ := os.Stat(x)
	second, _ := os.Stat(y)
	return x == y || os.SameFile(first, second)
}

func (r *record) openLink(pins string) (err error) {
	if h := anchoredIn(pins); h != nil {
		r.link, r.held, err = h.open(pins)
	}
	return err
}

func (r *record) close() {
	if r.link != nil {
		r.link.close()
	}
	r.link = nil
}

// writeMirror does nothing if there are no pins, as after a boot.
func (r *record) writeMirror(st state) error {
	if !exists(r.Pins) {
		return nil
	}
	st.Version = stateVersion
	data, err := st.encode()
	if err != nil {
		return err
	}
	m := mirror{Dir: r.store.dir, State: st, Digest: digest(data), Over: r.fileDigest}
	return writeNote(filepath.Join(r.Pins, mirrorPin), m)
}

// save writes the state to the mirror and then to the file.
func (r *record) save() error {
	data, err := r.encode()
	if err != nil {
		return err
	}
	r.unsettled = digest(data) != r.fileDigest
	if err := r.writeMirror(r.state); err != nil {
		return err
	}
	if r.unsettled {
		if err := r.store.replaceState(data); err != nil {
			return err
		}
	}
	r.filed, r.fileDigest = new(r.state), digest(data)
	r.damage, r.unsettled = nil, false
	return nil
}

// saveStaged writes down a change that is about to be made. It fails unless the disk also has room
// to record the way back.
func (r *record) saveStaged(staged state) error {
	data, err := staged.encode()
	if err != nil {
		return err
	}
	if staged.Staged.needsSpare() {
		if err := r.store.reserve(len(data)); err != nil {
			return err
		}
	}
	if err := r.writeMirror(staged); err != nil {
		return err
	}
	if err := r.store.replace(stateFile, data); err != nil {
		return err
	}
	r.fileDigest = digest(data)
	return nil
}
