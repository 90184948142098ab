package valueset

import (
	"encoding/hex"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestParseAndFormat(t *testing.T) {
	ipv4, ipv6, mac, port := Field{Width: 32}, Field{Width: 128}, Field{Width: 48}, Field{Width: 16}
	signed := Field{Width: 9, Signed: true}
	protocol := Field{Width: 8, Names: map[string]uint64{"TCP": 6, "UDP": 17}}
	colour := Field{Width: 32, Names: map[string]uint64{"Red": 0, "Green": 1}, OnlyNames: true}
	for _, test := range []struct {
		field      Field
		text, want string
	}{
		{ipv4, "192.0.2.1", "192.0.2.1"},
		{ipv4, "192.0.2.1/32", "192.0.2.1"},
		{ipv4, "10.1.2.3/8", "10.0.0.0/8"},
		{ipv4, "0.0.0.0/0", "0.0.0.0/0"},
		{ipv4, "10.0.0.0/255.255.0.0", "10.0.0.0/16"},
		{ipv4, "10.0.0.0 - 10.0.0.255", "10.0.0.0/24"},
		{ipv4, "10.0.0.5-10.0.0.9", "10.0.0.5..10.0.0.9"},
		{ipv4, "010.000.002.017", "10.0.2.17"},
		{ipv4, "0x0a000000 &&& 0xff000000", "0xa000000/8"},
		{ipv4, "10.0.0.1 &&& 255.0.0.255", "10.0.0.1&&&255.0.0.255"},
		{ipv4, "010.0.0.1", "error: not a valid address"},
		{ipv4, "10.0.0", "error: not a valid address"},
		{ipv4, "10.0.0.256/24", "error: not a valid address"},
		{ipv4, "10.0.0.0/33", "error: a length from 0 to 32"},
		{ipv4, "10.0.0.0/", "error: a length from 0 to 32"},
		{ipv4, "10.0.0.0/0.0.0.255", "error: or a netmask"},
		{ipv4, "0.0.0.5-9", "error: whole addresses"},
		{ipv4, "5-10.0.0.9", "error: whole addresses"},
		{ipv4, "10.0.0.9-10.0.0.5", "error: ends before it begins"},
		{ipv4, "10/8", "error: expected an IPv4 address"},
		{ipv4, "2001:db8::/32", "error: an IPv6 address has 128 bits"},
		{ipv6, "2001:DB8:0::1/32", "2001:db8::/32"},
		{ipv6, "::ffff:192.0.2.0/120", "::ffff:192.0.2.0/120"},
		{ipv6, "::1..::6", "::1..::6"},
		{ipv6, "fe80::1%eth0", "error: not a valid address"},
		{ipv6, "192.0.2.1", "error: an IPv4 address has 32 bits"},
		{mac, "02-00-5E-00-00-01", "02:00:5e:00:00:01"},
		{mac, "02:00:5e:00:00:00/24", "02:00:5e:00:00:00/24"},
		{mac, "100000000000", "100000000000"},
		{Field{Width: 64}, "02-00-5E-00-00-00-00-01", "error: expected a number"},
		{port, "010", "10"},
		{port, "1024-2047", "1024..2047"},
		{port, "0..65535", "_"},
		{port, "65536", "error: does not fit in bit<16>"},
		{port, "-1", "error: does not fit in bit<16>"},
		{port, "", "error: expected a number"},
		{signed, "-3..4", "-3..4"},
		{signed, "-4..-1", "-4..-1"},
		{signed, "256", "error: does not fit in int<9>"},
		{protocol, "UDP", "UDP"},
		{protocol, "TCP..UDP", "TCP..UDP"},
		{colour, "Green", "Green"},
		{colour, "1", "error: expected the name of a member"},
	} {
		p, err := test.field.Parse(test.text, nil)
		if want, isError := strings.CutPrefix(test.want, "error: "); isError {
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%s: got %v, want %s", test.text, err, test.want)
			}
		} else if err != nil || test.field.Format(p) != test.want {
			t.Errorf("%s: got %#v, %v, want %s", test.text, p, err, test.want)
		}
	}
}

// A range keeps its values when it becomes a prefix, and when it is written and read again.
func TestRangesMeanWhatTheySay(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		f := Field{Width: 1 + random.IntN(5), Signed: random.IntN(2) == 0}
		least := int64(0)
		if f.Signed {
			least = -1 << (f.Width - 1)
		}
		x, y := least+random.Int64N(1<<f.Width), least+random.Int64N(1<<f.Width)
		low, high := min(x, y), max(x, y)
		first, err := f.Parse(big.NewInt(low).String()+".."+big.NewInt(high).String(), nil)
		again, againErr := f.Parse(f.Format(first), nil)
		if err != nil || againErr != nil || again != first {
			t.Fatalf("%s %d..%d: %#v, %v, and then %#v, %v", f, low, high, first, err, again, againErr)
		}
		for value := least; value < least+1<<f.Width; value++ {
			if f.Matches(first, f.Bits(big.NewInt(value))) != (low <= value && value <= high) {
				t.Fatalf("%s %d..%d is wrong about %d", f, low, high, value)
			}
		}
	}
}

func TestKeyHasTheExactFieldsFirst(t *testing.T) {
	set := Set{Fields: []Field{{Width: 9}, {Width: 3, Exact: true}}}
	// 101, then 1 0000 0011, then padding.
	if got := hex.EncodeToString(set.Key(set.Member([]uint64{0x103, 5}))); got != "0c000000b030" {
		t.Error(got)
	}
}
