package bindings

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/cilium/ebpf/btf"

	"github.com/parsegate/parsegate/ebpf/object"
)

// cReserved has the keywords of C23, C++26 and their GNU dialects, and the macros that a program can
// hardly avoid. Keywords that start with an underscore are left to implementationName.
var cReserved = strings.Fields(`
	alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t char32_t class
	co_await co_return co_yield compl concept const const_cast consteval constexpr constinit continue
	contract_assert decltype default delete do double dynamic_cast else enum explicit export extern false float
	for friend goto if inline int long mutable namespace new noexcept not not_eq nullptr operator or or_eq
	private protected public register reinterpret_cast requires restrict return short signed sizeof static
	static_assert static_cast struct switch template this thread_local throw true try typedef typeid typename
	typeof typeof_unqual union unsigned using virtual void volatile wchar_t while xor xor_eq
	errno linux NULL unix`)

// implementationName matches the names that C leaves to compilers, any of which may be a keyword or a type.
var implementationName = regexp.MustCompile(`^_[A-Z_]`)

// IsReserved reports whether C or C++ may refuse a name.
func IsReserved(name string) bool {
	return slices.Contains(cReserved, name) || implementationName.MatchString(name)
}

// cNames adds underscores to reserved names, and nothing else: that is how deploy --next knows them again.
// A name that C allows is never changed, not even to make room for another.
func cNames(s *btf.Struct) (names []string) {
	taken := map[string]bool{}
	for _, member := range s.Members {
		taken[member.Name] = true
	}
	for _, member := range s.Members {
		name := member.Name
		if IsReserved(name) {
			for taken[name] || isSpeltAsKeyword(name) {
				name += "_"
			}
			taken[name] = true
		}
		names = append(names, name)
	}
	return names
}

// isSpeltAsKeyword is true of the form that GNU keywords such as __asm__ have.
func isSpeltAsKeyword(name string) bool {
	return strings.HasPrefix(name, "__") && strings.HasSuffix(name, "__") && !strings.HasSuffix(name, "___")
}

const cDeployed = `
/* What a deployed parser hands on, in that map and in XDP metadata. If accepted is 0, so is the rest. */
struct deployed_record %s;

/* Declares the map in a program for deploy --next. It needs <linux/bpf.h> and <bpf/bpf_helpers.h>. */
#define PARSEGATE_RECORD_MAP \
	struct { \
		__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY); \
		__uint(max_entries, 1); \
		__type(key, __u32); \
		__type(value, struct deployed_record); \
	} record SEC(".maps")
`

// CHeader declares the record for BPF programs, for C and for C++. It also declares a compiled function.
func CHeader(o *object.Object) ([]byte, error) {
	r, err := recordsOf(o)
	isFunction := o.Build != nil && o.Build.Function
	if err != nil && !isFunction {
		return nil, err
	}
	w := cWriter{names: map[string]bool{}}
	guard, purpose := "RECORD", `the built object leaves in slot 0 of its map "record" when it passes`
	var declarations, function string
	if isFunction {
		guard, purpose = o.Build.Symbol, o.Build.Symbol+" has written when it accepts"
		function = functionDeclarations(o) + "\n"
	}
	if r.built != nil {
		declarations = "/* What " + purpose + " a packet. */\nstruct record " + w.structBody(r.built, "") + ";\n"
	}
	if r.deployed != nil {
		declarations += fmt.Sprintf(cDeployed, w.structBody(r.deployed, ""))
	}
	hide, restore := w.macroGuards()
	return fmt.Appendf(nil, `/* Written by parsegate build. %s */
#ifndef PARSEGATE_%s_H
#define PARSEGATE_%[2]s_H

#include <linux/types.h>

/* Other headers may have macros with the names of these members. */
%s
%s
%s
%s#endif
`, layoutNote, guard, hide, declarations, restore, function), nil
}

// cWriter collects the names that it declares.
type cWriter struct{ names map[string]bool }

// macroGuards hides every member's name from the preprocessor, and restores it. No list of macros
// would do: system headers have thousands, such as EOF, s6_addr and icmp6_seq.
func (w cWriter) macroGuards() (hide, restore string) {
	var before, after strings.Builder
	for _, name := range slices.Sorted(maps.Keys(w.names)) {
		// This one cannot be a macro, and the preprocessor refuses to hear of it.
		if name == "defined" {
			continue
		}
		fmt.Fprintf(&before, "#pragma push_macro(%q)\n#undef %[1]s\n", name)
		fmt.Fprintf(&after, "#pragma pop_macro(%q)\n", name)
	}
	return before.String(), after.String()
}

func (w cWriter) structBody(s *btf.Struct, indent string) string {
	text := "{\n"
	for _, f := range fields(s, cNames(s)) {
		text += indent + "\t" + w.member(f, indent+"\t") + ";\n"
	}
	return text + indent + "}"
}

func (w cWriter) member(f field, indent string) string {
	if f.name == "" {
		// Bit-fields without names are no members, here or in BTF.
		size := int(f.typ.(*btf.Array).Nelems)
		return strings.TrimSuffix("__u8"+strings.Repeat(" :8,", size), ",")
	}
	w.names[f.name] = true
	declarator := f.name
	for typ := f.typ; ; {
		switch inner := btf.UnderlyingType(typ).(type) {
		case *btf.Array:
			declarator += fmt.Sprintf("[%d]", inner.Nelems)
			typ = inner.Type
		case *btf.Struct:
			return "struct " + w.structBody(inner, indent) + " " + declarator
		default:
			integer := inner.(*btf.Int) // the compiler has no other types
			return fmt.Sprintf("__%s%d %s", signOf(integer, "s", "u"), 8*integer.Size, declarator)
		}
	}
}
