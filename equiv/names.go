package equiv

// bitNames gives each bit its name by its digest, for one generalisation at a time. A state names thousands of bits,
// so this is a table by open addressing that is emptied in constant time, and that keeps its room.
type bitNames struct {
	// slots has a length that is a power of two, and is at most half full.
	slots []namedBit
	count int
	// epoch is that of the slots in use. It is not zero after the first reset.
	epoch int
	// signatures has the room for those of all generalisations so far, and used counts the present one's.
	signatures []*signature
	used       int
}

type namedBit struct {
	digest uint64
	epoch  int
	name   bitName
}

func (n *bitNames) reset() {
	n.epoch++
	n.count, n.used = 0, 0
	if n.slots == nil {
		n.slots = make([]namedBit, 1<<9)
	}
}

// slot gives the one that has a digest, or else the free one where it belongs.
func (n *bitNames) slot(digest uint64) *namedBit {
	for at := digest; ; at++ {
		slot := &n.slots[at&uint64(len(n.slots)-1)]
		if slot.epoch != n.epoch || slot.digest == digest {
			return slot
		}
	}
}

func (n *bitNames) of(digest uint64) (name bitName, isNamed bool) {
	slot := n.slot(digest)
	return slot.name, slot.epoch == n.epoch
}

// add names a bit, unless it has a name.
func (n *bitNames) add(digest uint64, name bitName) {
	slot := n.slot(digest)
	if slot.epoch == n.epoch {
		return
	}
	*slot = namedBit{digest, n.epoch, name}
	n.count++
	if 2*n.count <= len(n.slots) {
		return
	}
	old := n.slots
	n.slots = make([]namedBit, 4*len(old))
	for _, named := range old {
		if named.epoch == n.epoch {
			*n.slot(named.digest) = named
		}
	}
}

// newSignature gives that of a value in no sample. It is good until the next reset.
func (n *bitNames) newSignature() *signature {
	if n.used == len(n.signatures) {
		n.signatures = append(n.signatures, new(signature))
	}
	sig := n.signatures[n.used]
	n.used++
	*sig = signature{zeros: ^uint64(0), ones: ^uint64(0)}
	return sig
}
