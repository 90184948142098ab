package generate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/hw/rtl"
	"github.com/parsegate/parsegate/internal/option"
)

// varbitWidth is that of a varbit's offset and of its length, as in an object's record.
const varbitWidth = 32

// member is an output port.
type member struct {
	path, port string
	inHeader   bool
	// value is over the spec's registers.
	value term.Wide
}

// chooseMembers gives a port to each leaf that the exports take in. A field brings its header's validity along.
func chooseMembers(spec *ir.Automaton, exports []string) (chosen []member, err error) {
	var all []member
	for _, output := range spec.Outputs {
		isWanted := len(exports) == 0 || slices.ContainsFunc(exports, func(export string) bool {
			bringsAlong := output.Kind == ir.Validity && claim.Within(export, output.Path)
			return export != claim.ExportNone && (claim.Within(output.Path, export) || bringsAlong)
		})
		for i, path := range claim.LeafPaths(output) {
			leaf := member{path: path, inHeader: output.Header != "", value: output.Value}
			if output.Kind == ir.Varbit {
				leaf.value = term.Wide{spec.Terms.Resize(output.Value[i], varbitWidth)}
			}
			all = append(all, leaf)
			if isWanted {
				chosen = append(chosen, leaf)
			}
		}
	}
	root := commonRoot(chosen, all)
	owners := map[string]string{rtl.ResultPort: "the interface", rtl.AcceptedPort: "the interface"}
	for i, leaf := range chosen {
		port := rtl.MemberPrefix + claim.PortMember(strings.TrimPrefix(leaf.path, root))
		if owners[port] != "" {
			return nil, fmt.Errorf("%s and %s both need the port %s; rename it, or leave it out with %s",
				owners[port], leaf.path, port, option.BuildExport)
		}
		chosen[i].port, owners[port] = port, leaf.path
	}
	return chosen, nil
}

// commonRoot gives the struct that holds all the members, with its dot, if their names are plain without it.
func commonRoot(chosen, all []member) string {
	if len(chosen) == 0 {
		return ""
	}
	root := claim.ParamOf(chosen[0].path) + "."
	for _, leaf := range chosen {
		name, isBelow := strings.CutPrefix(leaf.path, root)
		port := rtl.MemberPrefix + name
		isNamesake := func(other member) bool {
			return other.path != leaf.path && !other.inHeader && strings.HasSuffix("."+other.path, "."+name)
		}
		if !isBelow || leaf.inHeader || port == rtl.ResultPort || port == rtl.AcceptedPort ||
			slices.ContainsFunc(all, isNamesake) {
			return ""
		}
	}
	return root
}
