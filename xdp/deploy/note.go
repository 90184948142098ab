package deploy

import (
	"encoding/json"
	"errors"
	"os"

	"github.com/cilium/ebpf"

	"github.com/parsegate/parsegate/xdp"
)

// A note is JSON among the pins. A BPF file system has no plain files, so it is the only value of an array.
type note interface {
	mirror | inventory | seat | filterNote
}

// writeNote replaces a note in one step.
func writeNote[T note](path string, contents T) error {
	data, err := json.Marshal(contents)
	if err != nil {
		return err
	}
	m, err := ebpf.NewMap(&ebpf.MapSpec{
		Name:       "parsegate_note",
		Type:       ebpf.Array,
		KeySize:    4,
		ValueSize:  uint32(len(data)),
		MaxEntries: 1,
		Contents:   []ebpf.MapKV{{Key: uint32(0), Value: data}},
	})
	if err != nil {
		return xdp.KernelError("write "+path, err)
	}
	defer func() { _ = m.Close() }()
	return replacePin(path, m.Pin)
}

func readNote[T note](path string, into *T) error {
	m, err := ebpf.LoadPinnedMap(path, nil)
	if err != nil {
		return err
	}
	data, err := m.LookupBytes(uint32(0))
	return errors.Join(err, m.Close(), json.Unmarshal(data, into))
}

// replacePin has create make a pin or a symbolic link, and puts that in the place of path in one step.
func replacePin(path string, create func(path string) error) error {
	fresh := path + "-new"
	_ = os.Remove(fresh) // a process that was killed may have left one
	if err := create(fresh); err != nil {
		return xdp.KernelError("write "+path, err)
	}
	return storageError(os.Rename(fresh, path))
}
