package object

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/parsegate/parsegate/internal/option"
)

// Leaf is a spec's output as a record would hold it. A header's validity is the header's path and
// ValidMember, joined by a dot; a varbit is two leaves, ending in VarbitOffset and VarbitLength.
type Leaf struct {
	Path string
	// InHeader marks the fields and the validity of headers.
	InHeader bool
}

// Override is a user's choice of the member that holds an output.
type Override struct {
	Output, Member string
	// BigEndian says that the member's first bytes hold the output in wire order.
	BigEndian bool
}

// ParseOverride reads OUTPUT=MEMBER or OUTPUT=MEMBER:be.
func ParseOverride(text string) (Override, error) {
	output, rest, _ := strings.Cut(text, "=")
	member, order, ordered := strings.Cut(rest, ":")
	override := Override{strings.TrimSpace(output), strings.TrimSpace(member), ordered}
	if override.Output == "" || override.Member == "" || ordered && order != "be" {
		return Override{}, fmt.Errorf("%s: write OUTPUT=MEMBER, or OUTPUT=MEMBER:be for a member in network byte order",
			option.Pair.With(text))
	}
	return override, nil
}

// PairOptions adjust Pair.
type PairOptions struct {
	// Overrides come before any pairing by name.
	Overrides []Override
	// Root is Build.Root. A member whose path below Root is exactly a leaf's pairs with that leaf.
	Root string
	// Partial leaves out members that match no leaf, where otherwise they are an error.
	Partial bool
}

// Pairing joins a member to a leaf, each by its index.
type Pairing struct {
	Member, Leaf int
	BigEndian    bool
}

// Pair matches each member with the one leaf whose path ends in its name, leaves outside headers
// first. A member needs no leaf if it shares its bits with one that has, as in a union. The result
// is in the order of the members. The caller decides which leaves must be covered.
func (l *Layout) Pair(leaves []Leaf, options PairOptions) ([]Pairing, error) {
	var pairs []Pairing
	for _, override := range options.Overrides {
		pair, err := l.resolve(override, leaves)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", option.Pair.With(override.Output+"="+override.Member), err)
		}
		pairs = append(pairs, pair)
	}
	covered := func(member Member, by []Pairing) bool {
		return slices.ContainsFunc(by, func(pair Pairing) bool { return l.Members[pair.Member].overlaps(member) })
	}
	overridden := slices.Clone(pairs)
	var unpaired []Member
	for i, member := range l.Members {
		if covered(member, overridden) {
			continue
		}
		switch found := matches(leaves, options.Root, l.name(member)); len(found) {
		case 0:
			unpaired = append(unpaired, member)
		case 1:
			pairs = append(pairs, Pairing{Member: i, Leaf: found[0]})
		default:
			return nil, fmt.Errorf("member %s could be any of %s; choose with %s",
				member.Path, list(leaves, found), overrideFor(member))
		}
	}
	for _, member := range unpaired {
		if !options.Partial && !covered(member, pairs) {
			return nil, fmt.Errorf("member %s matches no output of the spec; name one with %s",
				member.Path, overrideFor(member))
		}
	}
	slices.SortStableFunc(pairs, func(x, y Pairing) int { return x.Member - y.Member })
	return pairs, nil
}

// overrideFor words the option that pairs a member by hand.
func overrideFor(member Member) string { return option.Pair.With("OUTPUT=" + member.Path) }

// name is a member's path without the layout's prefix.
func (l *Layout) name(member Member) string { return strings.TrimPrefix(member.Path, l.Prefix+".") }

func (l *Layout) resolve(override Override, leaves []Leaf) (Pairing, error) {
	member := -1
	for _, path := range []string{override.Member, l.Prefix + "." + override.Member,
		strings.TrimPrefix(override.Member, RecordMap+"."), strings.TrimPrefix(override.Member, "key.")} {
		if member < 0 {
			member = slices.IndexFunc(l.Members, func(m Member) bool { return m.Path == path })
		}
	}
	if len(l.Members) == 0 {
		return Pairing{}, errors.New("no such member; the record has none")
	}
	if member < 0 {
		paths := make([]string, len(l.Members))
		for i, m := range l.Members {
			paths[i] = m.Path
		}
		return Pairing{}, fmt.Errorf("no such member; the members are %s", strings.Join(paths, ", "))
	}
	switch found := matches(leaves, "", override.Output); len(found) {
	case 0:
		return Pairing{}, fmt.Errorf("the spec has no output %s", override.Output)
	case 1:
		return Pairing{member, found[0], override.BigEndian}, nil
	default:
		return Pairing{}, fmt.Errorf("%s could be any of %s", override.Output, list(leaves, found))
	}
}

// matches gives the best leaves for a name: the exact path, or else those outside headers that end
// in it, or else those inside.
func matches(leaves []Leaf, root, name string) []int {
	exact, suffix := strings.TrimPrefix(root+"."+name, "."), "."+name
	var plain, inHeaders []int
	for i, leaf := range leaves {
		switch {
		case leaf.Path == exact:
			return []int{i}
		case !strings.HasSuffix(leaf.Path, suffix):
		case leaf.InHeader:
			inHeaders = append(inHeaders, i)
		default:
			plain = append(plain, i)
		}
	}
	if len(plain) > 0 {
		return plain
	}
	if indexed := elementName.ReplaceAllString(name, "[$1]"); len(inHeaders) == 0 && indexed != name {
		return matches(leaves, root, indexed)
	}
	return inHeaders
}

// elementName is how a struct names an element of a tuple or of an array of scalars.
var elementName = regexp.MustCompile(`\._(\d+)\b`)

func list(leaves []Leaf, chosen []int) string {
	paths := make([]string, len(chosen))
	for i, leaf := range chosen {
		paths[i] = leaves[leaf].Path
	}
	return strings.Join(paths, ", ")
}
