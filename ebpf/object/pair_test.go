package object_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/parsegate/parsegate/ebpf/object"
)

func TestPair(t *testing.T) {
	var leaves []object.Leaf
	for _, path := range strings.Fields("hdr.ipv4._valid hdr.ipv4.src hdr.ipv4.ttl hdr.inner.ipv4.ttl hdr.tcp.port hdr.udp.port key.src key.wide key.pair[1]") {
		leaves = append(leaves, object.Leaf{Path: path, InHeader: strings.HasPrefix(path, "hdr.")})
	}
	for _, test := range []struct {
		members, override string
		options           object.PairOptions
		want              string
	}{
		{members: "src", want: "src=key.src"},
		{members: "ipv4.src ipv4._valid", want: "ipv4.src=hdr.ipv4.src ipv4._valid=hdr.ipv4._valid"},
		{members: "pair._1", want: "pair._1=key.pair[1]"},
		{members: "rc", want: "member rc matches no output of the spec; name one with ClaimOptions.Pair=OUTPUT=rc"},
		{members: "rc src", options: object.PairOptions{Partial: true}, want: "src=key.src"},
		{members: "port", want: "member port could be any of hdr.tcp.port, hdr.udp.port; choose with ClaimOptions.Pair=OUTPUT=port"},
		{members: "port", override: "udp.port=key.port:be", want: "port=hdr.udp.port:be"},
		{members: "ipv4.ttl", options: object.PairOptions{Root: "hdr"}, want: "ipv4.ttl=hdr.ipv4.ttl"},
		{members: "src|alias", want: "src=key.src"},
		{members: "src|alias", override: "key.wide=alias", want: "alias=key.wide"},
		{members: "src", override: "key.src=dst", want: "ClaimOptions.Pair=key.src=dst: no such member; the members are src"},
		{override: "key.src=dst", want: "ClaimOptions.Pair=key.src=dst: no such member; the record has none"},
		{members: "src", override: "key.dst=src", want: "ClaimOptions.Pair=key.dst=src: the spec has no output key.dst"},
		{members: "src", override: "key.src=src:le", want: "ClaimOptions.Pair=key.src=src:le: write OUTPUT=MEMBER, or OUTPUT=MEMBER:be for a member in network byte order"},
	} {
		var layout object.Layout
		for offset, union := range strings.Fields(test.members) {
			for path := range strings.SplitSeq(union, "|") {
				layout.Members = append(layout.Members, object.Member{Path: path, Offset: offset, Size: 1, Width: 8})
			}
		}
		if got := describePairs(&layout, leaves, test.override, test.options); got != test.want {
			t.Errorf("%s with %q:\n got %s\nwant %s", test.members, test.override, got, test.want)
		}
	}
}

func describePairs(layout *object.Layout, leaves []object.Leaf, text string, options object.PairOptions) string {
	if text != "" {
		override, err := object.ParseOverride(text)
		if err != nil {
			return err.Error()
		}
		options.Overrides = []object.Override{override}
	}
	pairs, err := layout.Pair(leaves, options)
	if err != nil {
		return err.Error()
	}
	var words []string
	for _, pair := range pairs {
		words = append(words, fmt.Sprintf("%s=%s%s", layout.Members[pair.Member].Path, leaves[pair.Leaf].Path, map[bool]string{true: ":be"}[pair.BigEndian]))
	}
	return strings.Join(words, " ")
}
