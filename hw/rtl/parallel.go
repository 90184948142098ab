package rtl

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// bitPattern is a constant of RTLIL, with its width.
var bitPattern = regexp.MustCompile(`^(\d+)'s?([01xzm-]+)$`)

// caseStatement is a switch of RTLIL, as far as it has been read.
type caseStatement struct {
	isParallel bool
	place      string
	// patterns are those of the items so far, from patternOf.
	patterns []string
}

// overlappingCase finds, in processes as RTLIL, a case that was declared parallel though two items may match. A
// simulator then takes the first, and synthesis what it likes. Yosys keeps too little of such a case to say when that
// happens: it drops each item that leaves a signal as it was. place is the statement's src attribute.
func overlappingCase(processes string) (place string, found bool) {
	var open []caseStatement
	// next gathers the attributes that come before a statement.
	var next caseStatement
	for line := range strings.Lines(processes) {
		keyword, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
		switch {
		case keyword == "attribute":
			name, value, _ := strings.Cut(rest, " ")
			next.isParallel = next.isParallel || name == `\parallel_case`
			if name == `\src` {
				next.place = value
			}
			continue
		case keyword == "switch":
			open = append(open, next)
		case len(open) == 0:
		case keyword == "end":
			open = open[:len(open)-1]
		case keyword == "case" && rest != "":
			inner := &open[len(open)-1]
			if inner.isParallel && !inner.add(strings.Split(rest, " , ")) {
				return inner.place, true
			}
		}
		next = caseStatement{}
	}
	return "", false
}

// add takes the values of one item, and reports whether they exclude all earlier items.
func (c *caseStatement) add(values []string) bool {
	earlier := c.patterns
	for _, value := range values {
		pattern := patternOf(value)
		if slices.ContainsFunc(earlier, func(other string) bool { return !excludes(pattern, other) }) {
			return false
		}
		c.patterns = append(c.patterns, pattern)
	}
	return true
}

// patternOf gives a constant's bits, the highest first, or "" for any other value.
func patternOf(value string) string {
	if number, err := strconv.ParseInt(value, 10, 32); err == nil {
		return fmt.Sprintf("%032b", uint32(number))
	}
	if found := bitPattern.FindStringSubmatch(value); found != nil && found[1] == strconv.Itoa(len(found[2])) {
		return found[2]
	}
	return ""
}

// excludes reports whether one pattern has a 0 where the other has a 1.
func excludes(a, b string) bool {
	if len(a) != len(b) {
		return false
	}
	for i := range len(a) {
		if a[i] == '0' && b[i] == '1' || a[i] == '1' && b[i] == '0' {
			return true
		}
	}
	return false
}
