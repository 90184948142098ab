package bench

import (
	"io"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"
)

// mappable is BPF_F_MMAPABLE.
const mappable = 1 << 10

// resources closes everything that was added to it.
type resources []io.Closer

func (r resources) close() {
	for _, resource := range r {
		_ = resource.Close()
	}
}

// mapping is a map's memory.
type mapping []byte

func (m mapping) Close() error { return unix.Munmap(m) }

// array creates an array map that this process reads and writes without system calls, until r is
// closed. Unlike an ebpf.Memory, it can be read without a copy.
func (r *resources) array(valueSize, entries int) (*ebpf.Map, []byte, error) {
	m, err := ebpf.NewMap(&ebpf.MapSpec{
		Type: ebpf.Array, KeySize: 4, ValueSize: uint32(valueSize), MaxEntries: uint32(entries), Flags: mappable,
	})
	if err != nil {
		return nil, nil, err
	}
	*r = append(*r, m)
	memory, err := unix.Mmap(m.FD(), 0, entries*stride(valueSize), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return nil, nil, err
	}
	*r = append(*r, mapping(memory))
	return m, memory, nil
}

// stride allows for the kernel rounding array values up to 8 bytes.
func stride(valueSize int) int { return (valueSize + 7) &^ 7 }
