package valueset

import "encoding/binary"

// A live set lies in a hash if all its fields are exact, and else in a prefix trie. The data of a key
// is the fields in KeyOrder, as they would be on the wire, and then zeros up to a whole byte. A trie's
// key has the length of its prefix in front, which in a look-up is KeyBits.

// LengthSize is the size of prefixlen in struct bpf_lpm_trie_key.
const LengthSize = 4

// MaxKeyBits has room for a flow of IPv6 and more, and leaves most of eBPF's stack to the parser.
const MaxKeyBits = 512

// IsTrie tells a set that lies in a prefix trie from one in a hash.
func (s Set) IsTrie() bool {
	for _, field := range s.Fields {
		if !field.Exact {
			return true
		}
	}
	return false
}

// KeyOrder lists the indices of the fields. The exact ones come first, since only the end of a
// prefix is free.
func (s Set) KeyOrder() []int {
	order := make([]int, 0, len(s.Fields))
	for _, exact := range []bool{true, false} {
		for i, field := range s.Fields {
			if field.Exact == exact {
				order = append(order, i)
			}
		}
	}
	return order
}

// KeyBits is the width of all fields together.
func (s Set) KeyBits() (bits int) {
	for _, field := range s.Fields {
		bits += field.Width
	}
	return bits
}

// DataOffset is where in a key its data begins.
func (s Set) DataOffset() int {
	if s.IsTrie() {
		return LengthSize
	}
	return 0
}

// KeySize counts the bytes of a key.
func (s Set) KeySize() int { return s.DataOffset() + (s.KeyBits()+7)/8 }

// Key gives the key that a member is looked up by.
func (s Set) Key(member []Bits) []byte {
	key := make([]byte, s.KeySize())
	if s.IsTrie() {
		binary.LittleEndian.PutUint32(key, uint32(s.KeyBits()))
	}
	at := 8 * s.DataOffset()
	for _, i := range s.KeyOrder() {
		s.Fields[i].Put(key, at, member[i])
		at += s.Fields[i].Width
	}
	return key
}

// Put writes a value over the bits of data that begin at a place, counting from the first byte's top bit.
func (f Field) Put(data []byte, at int, value Bits) {
	if at%8 == 0 && f.Width%8 == 0 {
		copy(data[at/8:], value)
		return
	}
	padding := 8*len(value) - f.Width
	for i := range f.Width {
		from, to := padding+i, at+i
		data[to/8] &^= 0x80 >> (to % 8)
		data[to/8] |= value[from/8] << (from % 8) & 0x80 >> (to % 8)
	}
}
