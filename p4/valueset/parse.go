package valueset

import (
	"errors"
	"fmt"
	"math/big"
	"net"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
)

// Style is a way to write a value.
type Style byte

const (
	Decimal Style = iota
	Hexadecimal
	Address // IPv4, a MAC address or IPv6, as the width has it
	Named
)

// addressKinds goes by their widths.
var addressKinds = map[int]string{32: "an IPv4 address", 48: "a MAC address", 128: "an IPv6 address"}

// Evaluator gives the value of text that is no literal, such as a constant of the spec.
type Evaluator func(text string) (*big.Int, error)

// errNoLiteral says that text is not even meant to be a number, an address or a name.
var errNoLiteral = errors.New("no literal")

// Parse reads a pattern. eval may be nil.
//
//	80   0x50   TCP   192.0.2.1   2001:db8::1   02:00:00:00:00:01    one value
//	10.0.0.0/8   10.0.0.0/255.0.0.0   0x0a000000/8                   a prefix
//	0x0a000000 &&& 0xff000000                                        a mask
//	1024..2047   1024-2047   10.0.0.5-10.0.0.9                       a range
//	_                                                                any value
func (f Field) Parse(text string, eval Evaluator) (Pattern, error) {
	text = strings.TrimSpace(text)
	if text == "_" || text == "default" {
		return Pattern{A: f.PrefixMask(0), B: f.PrefixMask(0)}, nil
	}
	for _, operator := range []string{"&&&", ".."} {
		if x, y, found := strings.Cut(text, operator); found {
			return f.parsePair(operator, x, y, eval)
		}
	}
	// In a P4 expression / and - are arithmetic, so they count only between literals.
	if x, y, found := strings.Cut(text, "/"); found {
		value, style, err := f.literal(x)
		switch {
		case errors.Is(err, errNoLiteral):
		case err != nil:
			return Pattern{}, err
		case style == Address || style == Hexadecimal:
			return f.parsePrefix(value, style, strings.TrimSpace(y))
		}
	}
	if x, y, found := strings.Cut(text, "-"); found && f.isRange(x, y, eval) {
		return f.parsePair("..", x, y, nil)
	}
	value, style, err := f.ParseValue(text, eval)
	return Pattern{A: value, B: f.Ones(), Style: style}, err
}

// isRange reports whether x-y is a range, and neither a difference nor a MAC address.
func (f Field) isRange(x, y string, eval Evaluator) bool {
	low, style, lowErr := f.literal(x)
	high, _, highErr := f.literal(y)
	switch {
	case errors.Is(lowErr, errNoLiteral) || errors.Is(highErr, errNoLiteral):
		return false
	case eval == nil || style == Address:
		return true
	}
	return lowErr == nil && highErr == nil && !f.Signed && low < high
}

func (f Field) parsePair(operator, x, y string, eval Evaluator) (Pattern, error) {
	if f.OnlyNames {
		return Pattern{}, errors.New("a member of a plain enum or an error has no mask and no range")
	}
	a, style, err := f.ParseValue(x, eval)
	if err != nil {
		return Pattern{}, err
	}
	b, otherStyle, err := f.ParseValue(y, eval)
	if err != nil {
		return Pattern{}, err
	}
	p := Masked(a, b)
	if operator == ".." {
		if (style == Address) != (otherStyle == Address) {
			return Pattern{}, errors.New("write both ends of the range as whole addresses")
		}
		if !f.inOrder(a, b) {
			return Pattern{}, errors.New("the range ends before it begins")
		}
		p = f.between(a, b)
	}
	p.Style = style
	return p, nil
}

// between gives a range. One that is a prefix becomes that, so that each has one form.
func (f Field) between(low, high Bits) Pattern {
	free := new(big.Int).Xor(low.Int(), high.Int())
	mask := f.PrefixMask(f.Width - free.BitLen())
	isAligned := Masked(low, mask).A == low && f.Bits(free.Not(free)) == mask
	if isAligned {
		return Pattern{A: low, B: mask}
	}
	return Pattern{IsRange: true, A: low, B: high}
}

// parsePrefix takes what follows the slash. Like nftables and ipset, it drops the bits beyond the prefix.
func (f Field) parsePrefix(value Bits, style Style, length string) (Pattern, error) {
	var mask Bits
	bits, err := strconv.ParseUint(length, 10, 31)
	if err == nil && int(bits) <= f.Width {
		mask = f.PrefixMask(int(bits))
	} else if written, maskStyle, err := f.literal(length); err == nil && maskStyle == Address {
		mask = written
	}
	if _, isPrefix := f.prefixLength(mask); !isPrefix {
		return Pattern{}, fmt.Errorf("after / comes a length from 0 to %d or a netmask; any other mask goes after &&&",
			f.Width)
	}
	p := Masked(value, mask)
	p.Style = style
	return p, nil
}

// ParseValue reads one value. eval may be nil.
func (f Field) ParseValue(text string, eval Evaluator) (Bits, Style, error) {
	value, style, err := f.literal(text)
	switch {
	case !errors.Is(err, errNoLiteral):
		return value, style, err
	case eval == nil:
		return "", 0, fmt.Errorf("expected %s", f.expected())
	}
	number, err := eval(text)
	if err != nil {
		return "", 0, err
	}
	return f.Bits(number), Decimal, nil
}

func (f Field) expected() string {
	switch {
	case f.OnlyNames:
		return "the name of a member"
	case len(f.Names) > 0:
		return "the name of a member or a number"
	case addressKinds[f.Width] != "":
		return addressKinds[f.Width] + " or a number"
	}
	return "a number"
}

var (
	integer = regexp.MustCompile(`^-?(\d+|0[xX][[:xdigit:]]+|0[bB][01]+)$`)
	// paddedIPv4 is how some lists align their addresses. With fewer zeros, a part could be octal.
	paddedIPv4 = regexp.MustCompile(`^\d{3}(\.\d{3}){3}$`)
	// likeAddress matches no P4 expression.
	likeAddress = regexp.MustCompile(`^(\d+\.[\d.]*|[[:xdigit:].]*:[[:xdigit:]:.]*(%.*)?)$`)
)

func (f Field) literal(text string) (Bits, Style, error) {
	text = strings.TrimSpace(text)
	if number, found := f.Names[text]; found {
		return f.Bits(new(big.Int).SetUint64(number)), Named, nil
	}
	if f.OnlyNames {
		return "", 0, errNoLiteral
	}
	if address, kind := parseAddress(text); address != nil {
		if 8*len(address) != f.Width {
			return "", 0, fmt.Errorf("%s has %d bits, and this is a %s", kind, 8*len(address), f)
		}
		return Bits(address), Address, nil
	}
	switch {
	case integer.MatchString(text):
		return f.parseInteger(text)
	case addressKinds[f.Width] != "" && likeAddress.MatchString(text):
		return "", 0, fmt.Errorf("%s is not a valid address", text)
	}
	return "", 0, errNoLiteral
}

// parseAddress gives nil if text is none.
func parseAddress(text string) (address []byte, kind string) {
	ip, err := netip.ParseAddr(text)
	switch {
	case err == nil && ip.Is4():
		return ip.AsSlice(), "an IPv4 address"
	case err == nil && ip.Zone() == "":
		return ip.AsSlice(), "an IPv6 address"
	case paddedIPv4.MatchString(text):
		for part := range strings.SplitSeq(text, ".") {
			number, err := strconv.ParseUint(part, 10, 8)
			if err != nil {
				return nil, ""
			}
			address = append(address, byte(number))
		}
		return address, "an IPv4 address"
	}
	// ParseMAC also takes twelve digits with nothing between them, and those are a number. It takes eight
	// bytes too, which Format would write as what reads back as IPv6.
	mac, err := net.ParseMAC(text)
	if err != nil || len(mac) == 8 || !strings.ContainsAny(text, ":-.") {
		return nil, ""
	}
	return mac, "a MAC address"
}

// parseInteger takes hexadecimal and binary digits as the bits themselves, whatever the sign.
func (f Field) parseInteger(text string) (Bits, Style, error) {
	style, base := Decimal, 10 // as in P4, a leading zero does not mean octal
	if strings.ContainsAny(text, "xXbB") {
		style, base = Hexadecimal, 0
	}
	number, _ := new(big.Int).SetString(text, base)
	value := f.Bits(number)
	areItsBits := style == Hexadecimal && value.Int().Cmp(number) == 0
	if !areItsBits && f.Number(value).Cmp(number) != 0 {
		return "", 0, fmt.Errorf("the value does not fit in %s", f)
	}
	return value, style, nil
}

// Split cuts text at the commas that are outside brackets.
func Split(text string) (parts []string) {
	depth, start := 0, 0
	for i, letter := range text {
		switch letter {
		case '(', '{', '[':
			depth++
		case ')', '}', ']':
			depth--
		case ',':
			if depth == 0 {
				parts, start = append(parts, text[start:i]), i+1
			}
		}
	}
	return append(parts, text[start:])
}

// Parts gives the text of each field of an entry such as (6, 80). The brackets may be left out.
func Parts(entry string) []string {
	entry = strings.TrimSpace(entry)
	for isBracketed(entry) {
		entry = strings.TrimSpace(entry[1 : len(entry)-1])
	}
	return Split(entry)
}

// isBracketed reports whether the first letter is a bracket that the last one closes.
func isBracketed(text string) bool {
	depth := 0
	for i, letter := range text {
		switch letter {
		case '(', '{':
			depth++
		case ')', '}':
			depth--
		}
		if depth <= 0 {
			return i > 0 && i == len(text)-1
		}
	}
	return false
}
