package parsegate_test

import (
	"bytes"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/parsegate/parsegate/internal/testenv"
)

func TestDocsListTheTrustedCodeWithItsSize(t *testing.T) {
	trusted := slices.Concat(trustedBase, interopBase, auditBase, reachBase)
	page := string(testenv.ReadFile(t, "docs/proof.md"))
	var listed []string
	for _, row := range regexp.MustCompile("(?m)^\\| [^|]+ \\| `(.+)` \\| ([\\d,]+) \\|").FindAllStringSubmatch(page, -1) {
		lines := 0
		for name := range strings.SplitSeq(row[1], "`, `") {
			listed = append(listed, name)
			files, _ := filepath.Glob(name + "/*.go")
			for _, file := range files {
				if !strings.HasSuffix(file, "_test.go") {
					lines += bytes.Count(testenv.ReadFile(t, file), []byte("\n"))
				}
			}
		}
		// A fifth either way spares each small change an edit of the page.
		if stated, _ := strconv.Atoi(strings.ReplaceAll(row[2], ",", "")); 5*lines > 6*stated || 5*lines < 4*stated {
			t.Errorf("%s: docs/proof.md says %d lines, but there are %d", row[1], stated, lines)
		}
	}
	slices.Sort(listed)
	if !slices.Equal(listed, slices.Sorted(slices.Values(trusted))) {
		t.Errorf("docs/proof.md lists %q, but the trusted packages are %q", listed, trusted)
	}
}
