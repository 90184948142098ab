package deploy

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

const (
	stateFile = "state.json"
	// spareFile holds room on the disk for the next stateFile.
	spareFile = "spare"
	// spareMargin is room for what a rollback adds to the state: its cause and a former name.
	spareMargin = 1 << 10
	// devicePrefix keeps a device's directory apart from the mount point "bpf".
	devicePrefix = "dev-"
	// namesakeMark, which no device's name has, sets off the number in dev-eth0:2.
	namesakeMark = ":"
)

// store is a device's directory. Objects and proofs in it are named by their digests. The directory
// keeps its name when the device is renamed, so that following a device needs no writable disk.
type store struct{ dir string }

func (s store) statePath() string { return filepath.Join(s.dir, stateFile) }

// firstName is the name that the device had when the directory was made.
func (s store) firstName() string {
	name, _, _ := strings.Cut(strings.TrimPrefix(filepath.Base(s.dir), devicePrefix), namesakeMark)
	return name
}

func (s store) hasObjects() bool {
	objects, _ := fs.Glob(os.DirFS(s.dir), "*.o")
	return len(objects) > 0
}

// readFile refuses what is not a plain file, since a pipe in its place would block for ever.
func readFile(path string) ([]byte, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a plain file", path)
	}
	return os.ReadFile(path)
}

// replace writes a file that only its owner can read. Even a loss of power leaves the old or the new.
func (s store) replace(name string, data []byte) error {
	err := os.MkdirAll(s.dir, 0o700)
	if err != nil {
		return storageError(err)
	}
	file, err := os.CreateTemp(s.dir, "partial-")
	if err != nil {
		return storageError(err)
	}
	err = s.putInPlace(file, name, data)
	if err != nil {
		_ = os.Remove(file.Name())
	}
	return err
}

// putInPlace fills an open file, closes it and gives it the name.
func (s store) putInPlace(file *os.File, name string, data []byte) error {
	_, err := file.Write(data)
	err = errors.Join(err, file.Truncate(int64(len(data))), file.Sync(), file.Close())
	if err != nil {
		return storageError(err)
	}
	path := filepath.Join(s.dir, name)
	if info, err := os.Lstat(path); err == nil && info.IsDir() {
		_ = os.RemoveAll(path) // if it stays, the rename says so
	}
	if err := os.Rename(file.Name(), path); err != nil {
		return storageError(err)
	}
	dir, err := os.Open(s.dir)
	if err != nil {
		return storageError(err)
	}
	return storageError(errors.Join(dir.Sync(), dir.Close()))
}

// reserve makes sure that the spare file has room for a state that follows one of this size.
func (s store) reserve(size int) error {
	info, err := os.Stat(filepath.Join(s.dir, spareFile))
	if err == nil && info.Size() >= int64(size+spareMargin) {
		return nil
	}
	// A file system may store zeros as a hole.
	return s.replace(spareFile, bytes.Repeat([]byte{' '}, size+2*spareMargin))
}

// replaceState uses up the spare file if it must. Writing over that takes no new block or inode,
// except on a file system that copies on write.
func (s store) replaceState(data []byte) error {
	err := s.replace(stateFile, data)
	if err == nil {
		return nil
	}
	spare, spareErr := os.OpenFile(filepath.Join(s.dir, spareFile), os.O_WRONLY, 0)
	if spareErr != nil {
		return err
	}
	return s.putInPlace(spare, stateFile, data)
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// files are the contents that a revision names.
type files struct{ object, evidence, next []byte }

type storedFile struct {
	digest, suffix string
	data           *[]byte
}

func (f storedFile) name() string { return f.digest + f.suffix }

func (f *files) of(r *Revision) []storedFile {
	list := []storedFile{{r.Object, ".o", &f.object}, {r.Evidence, ".proof", &f.evidence}}
	if r.Next != "" {
		list = append(list, storedFile{r.Next, ".o", &f.next})
	}
	return list
}

func (s store) put(r *Revision, contents files) error {
	for _, file := range contents.of(r) {
		data, err := readFile(filepath.Join(s.dir, file.name()))
		if err == nil && digest(data) == file.digest {
			continue
		}
		if err := s.replace(file.name(), *file.data); err != nil {
			return err
		}
	}
	return nil
}

// ErrAltered is wrapped by the error for a stored file that is no longer what was proven.
var ErrAltered = errors.New("has been altered since it was proven")

var isDigest = regexp.MustCompile(`^[0-9a-f]{64}$`)

func (s store) get(r *Revision) (files, error) {
	var contents files
	for _, file := range contents.of(r) {
		if !isDigest.MatchString(file.digest) {
			return files{}, fmt.Errorf("%s %w", s.statePath(), ErrAltered)
		}
		path := filepath.Join(s.dir, file.name())
		data, err := readFile(path)
		if err != nil {
			return files{}, storageError(err)
		}
		if digest(data) != file.digest {
			return files{}, fmt.Errorf("%s %w; deploy %s again", path, ErrAltered, r.Source)
		}
		*file.data = data
	}
	return contents, nil
}

// sweep removes every file that the setting does not need.
func (s store) sweep(keep setting) error {
	needed := map[string]bool{stateFile: true, spareFile: keep.needsSpare()}
	for _, r := range keep.revisions() {
		for _, file := range new(files).of(r) {
			needed[file.name()] = true
		}
	}
	for _, name := range keep.listFiles() {
		needed[name] = true
	}
	return storageError(removeAllBut(s.dir, needed))
}

// needsSpare reports whether a rollback or a confirmation can follow.
func (s *setting) needsSpare() bool { return len(s.History) > 0 || s.awaitsConfirmation() }

func removeAllBut(dir string, keep map[string]bool) error {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		if !keep[entry.Name()] {
			err = errors.Join(err, os.RemoveAll(filepath.Join(dir, entry.Name())))
		}
	}
	return err
}
