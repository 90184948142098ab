package list

import (
	"encoding/binary"
	"fmt"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/parsegate/parsegate/p4/valueset"
)

var (
	prefixes = valueset.Set{Name: "s", Size: 3, Fields: []valueset.Field{{Width: 32}}}
	hosts    = valueset.Set{Name: "s", Size: 100, Fields: []valueset.Field{{Width: 32, Exact: true}}}
	services = valueset.Set{Name: "s", Size: 3, Fields: []valueset.Field{{Width: 8, Exact: true}, {Width: 16}}}
)

func words(l *List) string { return strings.Join(strings.Fields(string(l.Text())), " ") }

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const want = "10.0.0.0/8 192.0.2.1"
	for name, file := range map[string]string{
		"plain":              "192.0.2.1\n10.0.0.0/8\n",
		"CRLF, no last":      "192.0.2.1\r\n\r\n10.0.0.0/8",
		"CR":                 "# head\r192.0.2.1\r10.0.0.0/8\r",
		"comments":           "; head\n// more\n192.0.2.1 # caf\xe9\n10.0.0.0/8 ; SBL1\n10.0.0.0/8 ; 2024\n",
		"duplicates":         strings.Repeat("192.0.2.1\n192.0.2.1/32\n10.0.0.0 - 10.255.255.255\n", 5),
		"white space":        "\t192.0.2.1\u00a0\n  \n 10.0.0.0 / 8 \n",
		"joined, with marks": "\ufeff192.0.2.1\n\ufeff10.0.0.0/8\n\x1a",
		"spreadsheet":        "\"192.0.2.1\",,\n,,\n10.0.0.0/8;;\n",
		"remarks":            "192.0.2.1,a scanner\n10.0.0.0/8\tprivate range\n",
		"UTF-16":             "\xff\xfe" + strings.Join(strings.Split("192.0.2.1\r\n10.0.0.0/8\r\n", ""), "\x00") + "\x00",
	} {
		l, err := Read(prefixes, "f", []byte(file))
		if err != nil || words(l) != want {
			t.Errorf("%s: got %v, %v", name, l, err)
		}
	}
	l, err := Read(services, "f", []byte("(6, 80)\n17\t1000 .. 2000\n6;80;web\n\"1\",_\n"))
	if err != nil || words(l) != "(1,_) (6,80) (17,1000..2000)" {
		t.Errorf("got %v, %v", l, err)
	}
}

func TestBadFilesNameTheLine(t *testing.T) {
	for file, want := range map[string]string{
		"# a\r\n10.0.0.1\r\n10.0.0.300\r\n": `f:3: "10.0.0.300": 10.0.0.300 is not a valid address`,
		"10.0.0.0\t24\n":                    "number 1, not 2",
		"10.0.0.1 to 10.0.0.9\n":            "number 1, not 3",
		"10.0.0.1\n#N/A\n":                  "f:2: \"#N/A\": this is a spreadsheet's error",
		"<!DOCTYPE html>\n":                 "f:1: ",
		"10.0.0.1 10.0.0.2\n":               "the values in an entry of s number 1, not 2",
		"10.0.0.1;10.0.0.2\n":               "what follows it is a value",
		"10.0.0.1\n2001:db8::1\n":           "f:2: \"2001:db8::1\": an IPv6 address has 128 bits",
		"10.0.0.1\n19":                      "f:2: this is a number, and line 1 has an address",
		"10.0.0.9\n10.0.0.9\n10.0.0.8\n10.0.0.7\n\n10.0.0.1\n": "f:6: s is full",
		"0.0.0.1 &&& 0.0.0.1\n":                                "leaves bits free before others",
	} {
		if _, err := Read(prefixes, "f", []byte(file)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", file, err, want)
		}
	}
	var wide strings.Builder
	for i := range 17 {
		fmt.Fprintf(&wide, "10.%d.0.0/16\n", 100-i)
	}
	for file, want := range map[string]string{"10.0.0.0/8": "@match(lpm) bit<32>", wide.String(): "f:17: s is full"} {
		if _, err := Read(hosts, "f", []byte(file)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", file, err, want)
		}
	}
}

func TestEdit(t *testing.T) {
	for _, test := range []struct{ remove, add, want string }{
		{"10.1.0.0/16", "", "10.0.0.0/8 [10.1.0.0/16 overlaps 10.0.0.0/8, which stays in s]"},
		{"192.0.2.1", "10.0.0.0/8", "10.0.0.0/8 10.1.0.0/16 []"},
		{"10.0.0.0/8 10.1.0.0/16", "192.0.2.2,192.0.2.1", "192.0.2.1 192.0.2.2 []"},
		{"10.2.0.1..10.2.0.9", "", "no such entry, but it has 10.0.0.0/8"},
		{"", "192.0.2.2 192.0.2.1", "SetEdit.Add=192.0.2.1: s is full"},
		{"", "192.0.2", "SetEdit.Add=192.0.2: 192.0.2 is not a valid address"},
	} {
		l, _ := Load(prefixes, []byte("10.0.0.0/8\n10.1.0.0/16\n"))
		warnings, err := l.Edit(strings.Fields(test.remove), strings.Fields(test.add))
		if err == nil && fmt.Sprint(words(l), " ", warnings) != test.want || err != nil && !strings.Contains(err.Error(), test.want) {
			t.Errorf("%+v: got %s, %v, %v", test, words(l), warnings, err)
		}
	}
}

// finds is a look-up in a hash or a trie with these keys.
func finds(set valueset.Set, keys [][]byte, wanted []byte) bool {
	return slices.ContainsFunc(keys, func(key []byte) bool {
		if !set.IsTrie() {
			return string(key) == string(wanted)
		}
		free := uint(8*(len(key)-valueset.LengthSize)) - uint(binary.LittleEndian.Uint32(key))
		prefix := func(key []byte) *big.Int {
			return new(big.Int).Rsh(new(big.Int).SetBytes(key[valueset.LengthSize:]), free)
		}
		return prefix(key).Cmp(prefix(wanted)) == 0
	})
}

func TestKeysFindJustTheMembers(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		set := valueset.Set{Name: "s", Size: 2}
		for range 2 {
			field := valueset.Field{Width: 1 + random.IntN(5), Signed: random.IntN(3) == 0, Exact: random.IntN(2) == 0}
			set.Fields = append(set.Fields, field)
		}
		var entries []string
		for range 2 {
			entries = append(entries, randomPattern(random, set.Fields[0])+","+randomPattern(random, set.Fields[1]))
		}
		l := New(set)
		if _, err := l.Edit(nil, entries); err != nil {
			t.Fatal(err)
		}
		stored, misfit := Load(set, l.Text())
		var keys [][]byte
		for key := range stored.Keys() {
			keys = append(keys, slices.Clone(key))
		}
		if misfit != nil || len(keys) != l.KeyCount() {
			t.Fatalf("%v: %v, %d keys and not %d", entries, misfit, len(keys), l.KeyCount())
		}
		for number := range uint64(1) << set.KeyBits() {
			member := set.Member([]uint64{number, number >> set.Fields[0].Width})
			if finds(set, keys, set.Key(member)) != l.Contains(member) {
				t.Fatalf("%+v with %v: the keys %x are wrong about %x", set, entries, keys, member)
			}
		}
	}
}

func randomPattern(random *rand.Rand, f valueset.Field) string {
	x, y := f.Bits(big.NewInt(random.Int64())), f.Bits(big.NewInt(random.Int64()))
	if f.Number(x).Cmp(f.Number(y)) > 0 {
		x, y = y, x
	}
	return []string{
		f.Number(x).String(), fmt.Sprint(f.Number(x), "..", f.Number(y)), fmt.Sprintf("%#x&&&%#x", x.Int(), y.Int()),
	}[random.IntN(3)]
}
