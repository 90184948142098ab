package list

import (
	"fmt"
	"slices"
	"strings"

	"github.com/parsegate/parsegate/internal/option"
	"github.com/parsegate/parsegate/p4/valueset"
)

// given is an entry of an edit, with its text.
type given struct {
	text  string
	entry valueset.Entry
}

// parseAll takes each text as a list with commas, like that of a setting, or as one entry without brackets.
func (l *List) parseAll(flag option.Name, texts []string) (all []given, err error) {
	for _, text := range texts {
		entries := valueset.Split(text)
		if len(l.set.Fields) > 1 && !strings.ContainsAny(text, "({") {
			entries = []string{text}
		}
		for _, one := range entries {
			one = strings.TrimSpace(one)
			entry, err := l.parse(l.partsOf(one))
			if err != nil {
				return nil, fmt.Errorf("%s: %w", flag.With(one), err)
			}
			all = append(all, given{one, entry})
		}
	}
	return all, nil
}

// Edit takes entries out, and then puts others in. To remove what is not listed, or add what is, changes
// nothing. After an error the list is of no more use.
func (l *List) Edit(remove, add []string) (warnings []string, err error) {
	removed, err := l.parseAll(option.SetRemove, remove)
	if err != nil {
		return nil, err
	}
	added, err := l.parseAll(option.SetAdd, add)
	if err != nil {
		return nil, err
	}
	warnings, err = l.remove(removed)
	if err != nil || len(added) == 0 {
		return warnings, err
	}
	for i := range l.items {
		l.items[i].origin = 0
	}
	for i, one := range added {
		l.add(one.entry, i+1)
	}
	l.settle()
	if origin, full := l.overflow(); full != nil {
		return nil, fmt.Errorf("%s: %w", option.SetAdd.With(added[max(origin, 1)-1].text), full)
	}
	return warnings, nil
}

// remove makes sure that nobody takes a value for gone while another entry still has it.
func (l *List) remove(removed []given) (warnings []string, err error) {
	if len(removed) == 0 {
		return nil, nil
	}
	meaningOf := func(one given) string { return string(appendMeaning(nil, one.entry)) }
	wasListed := map[string]bool{}
	for _, one := range removed {
		wasListed[meaningOf(one)] = false
	}
	l.items = slices.DeleteFunc(l.items, func(it item) bool {
		_, goes := wasListed[l.meaning(it)]
		if goes {
			wasListed[l.meaning(it)] = true
		}
		return goes
	})
	for _, one := range removed {
		other := l.overlapping(one.entry)
		switch {
		case other == "":
		case wasListed[meaningOf(one)]:
			warnings = append(warnings, fmt.Sprintf("%s overlaps %s, which stays in %s", one.text, other, l.set.Name))
		default:
			return nil, fmt.Errorf("%s: %s has no such entry, but it has %s, which overlaps it; remove that, "+
				"and add what is to stay", option.SetRemove.With(one.text), l.set.Name, other)
		}
	}
	return warnings, nil
}

// overlapping gives the first entry that has a member in common with one, or "".
func (l *List) overlapping(one valueset.Entry) string {
	for _, entry := range l.all() {
		meets := true
		for i := 0; meets && i < len(entry); i++ {
			meets = overlap(l.set.Fields[i], one[i], entry[i])
		}
		if meets {
			return l.set.Format(entry)
		}
	}
	return ""
}

func overlap(f valueset.Field, x, y valueset.Pattern) bool {
	if x.IsRange && y.IsRange {
		return f.Matches(x, y.A) || f.Matches(y, x.A)
	}
	if y.IsRange {
		x, y = y, x
	}
	if x.IsRange {
		return slices.ContainsFunc(prefixesOf(f, x), func(prefix valueset.Pattern) bool { return overlap(f, prefix, y) })
	}
	for i := range len(x.A) {
		if (x.A[i]^y.A[i])&x.B[i]&y.B[i] != 0 {
			return false
		}
	}
	return true
}
