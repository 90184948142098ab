package rtl

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/internal/diag"
)

// dependency is a path in a rule for make, as Yosys writes one. It escapes nothing but spaces.
var dependency = regexp.MustCompile(`(?:\\ |[^ \n])+`)

// readIncluded gives the user's files that Yosys opened by itself, for `include or $readmemh. Their order does not
// depend on where they lie.
func readIncluded(w *Workshop, name string) (files []ir.Source, err error) {
	rule, err := w.Read(yosysRule)
	if err != nil {
		return nil, err
	}
	_, inputs, _ := strings.Cut(rule, ":")
	for _, escaped := range dependency.FindAllString(inputs, -1) {
		path := strings.ReplaceAll(escaped, `\ `, " ")
		place := path
		switch {
		case filepath.IsAbs(path):
		case strings.HasPrefix(path, includePrefix):
			// filepath.Join would take a ".." back through the link.
			place = w.Dir + "/" + path
		case slices.Contains(w.Sources, path), isYosysOwn(path):
			continue
		default:
			return nil, diag.Limitf(diag.Pos{File: name},
				"Yosys found %s in its scratch directory, and not beside the design; give it another path", path)
		}
		data, err := os.ReadFile(place)
		if err != nil {
			return nil, err
		}
		file := ir.Source{Name: w.Reword(path), Data: data}
		if err := refuseEarlyEnd(file); err != nil {
			return nil, err
		}
		files = append(files, file)
	}
	slices.SortFunc(files, func(x, y ir.Source) int {
		return cmp.Or(cmp.Compare(filepath.Base(x.Name), filepath.Base(y.Name)), slices.Compare(x.Data, y.Data))
	})
	return files, nil
}

// isYosysOwn reports whether the script names a file. Yosys 0.23 lists some of its outputs as inputs too.
func isYosysOwn(path string) bool {
	return path == yosysScript || slices.Contains(strings.Fields(lowering), path)
}
