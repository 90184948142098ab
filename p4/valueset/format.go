package valueset

import (
	"math/bits"
	"net"
	"net/netip"
	"strconv"
	"strings"
)

// Format writes an entry so that Parts and Parse read it back.
func (s Set) Format(entry Entry) string {
	if len(entry) == 1 {
		return s.Fields[0].Format(entry[0])
	}
	parts := make([]string, len(entry))
	for i, p := range entry {
		parts[i] = s.Fields[i].Format(p)
	}
	return "(" + strings.Join(parts, ",") + ")"
}

// Format writes a pattern in its style.
func (f Field) Format(p Pattern) string {
	if p.IsRange {
		return f.formatValue(p.A, p.Style) + ".." + f.formatValue(p.B, p.Style)
	}
	style := Hexadecimal
	if p.Style == Address {
		style = Address
	}
	length, isPrefix := f.prefixLength(p.B)
	switch {
	case !isPrefix:
		return f.formatValue(p.A, style) + "&&&" + f.formatValue(p.B, style)
	case length == f.Width:
		return f.formatValue(p.A, p.Style)
	case p.Style == Address || p.Style == Hexadecimal:
		return f.formatValue(p.A, style) + "/" + strconv.Itoa(length)
	case length == 0:
		return "_"
	}
	last := p.B.Int()
	last.Not(last).Or(last, p.A.Int())
	return f.formatValue(p.A, Decimal) + ".." + f.formatValue(f.Bits(last), Decimal)
}

// prefixLength counts the ones of a mask, and reports whether they all come first.
func (f Field) prefixLength(mask Bits) (length int, isPrefix bool) {
	for i := range len(mask) {
		length += bits.OnesCount8(mask[i])
	}
	return length, mask == f.PrefixMask(length)
}

func (f Field) formatValue(value Bits, style Style) string {
	switch {
	case style == Named || f.OnlyNames:
		if name := f.NameOf(value); name != "" {
			return name
		}
	case style == Hexadecimal:
		return "0x" + value.Int().Text(16)
	case style == Address:
		if ip, isIP := netip.AddrFromSlice([]byte(value)); isIP {
			return ip.String()
		}
		return net.HardwareAddr(value).String()
	}
	return f.Number(value).String()
}

// NameOf gives the first by the alphabet of the names that a value has, or "".
func (f Field) NameOf(value Bits) (first string) {
	wanted := value.Int().Uint64()
	for name, number := range f.Names {
		if number == wanted && (first == "" || name < first) {
			first = name
		}
	}
	return first
}
