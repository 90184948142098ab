package types

import (
	"fmt"
	"math/big"
	"slices"
	"strings"

	"github.com/parsegate/parsegate/internal/option"
	"github.com/parsegate/parsegate/p4/syntax"
	"github.com/parsegate/parsegate/p4/valueset"
)

// ParseSettings resolves NAME=VALUE assignments. Each must name an input or a value set of at least one program.
//
// NAME is a value set's name or an input's Path or Key, or the end of one if that is unambiguous. VALUE is a
// constant P4 expression, an address or the name of an enum's member. For a value set it is a list of entries,
// such as 80,443 or (6,80),(17,1024..2047), which may be empty. See valueset.Field.Parse.
func ParseSettings(assignments []string, programs ...*Program) (Settings, error) {
	s := Settings{Inputs: map[string]*big.Int{}, ValueSets: map[string][]valueset.Entry{}}
	var all []setting
	for _, p := range programs {
		if p != nil {
			all = append(all, p.settings()...)
		}
	}
	for _, assignment := range assignments {
		if err := s.apply(assignment, all); err != nil {
			return Settings{}, fmt.Errorf("%s: %w", option.Set.With(assignment), err)
		}
	}
	return s, nil
}

// setting is an input or a value set of one program.
type setting struct {
	program   *Program
	key, path string
	input     *Type
	set       *ValueSet
}

// FindValueSet gives the value set that a name stands for, as in ParseSettings.
func (p *Program) FindValueSet(name string) (*ValueSet, error) {
	key, err := findSetting(name, p.settings())
	if err != nil {
		return nil, err
	}
	for _, set := range p.ValueSets {
		if set.Name == key {
			return set, nil
		}
	}
	return nil, fmt.Errorf("%s is an input, not a value_set", name)
}

func (p *Program) settings() []setting {
	var all []setting
	for _, in := range p.Inputs {
		all = append(all, setting{program: p, key: in.Key, path: in.Path, input: in.Ref.Type()})
	}
	for _, set := range p.ValueSets {
		all = append(all, setting{program: p, key: set.Name, path: set.Name, set: set})
	}
	return all
}

// findSetting returns the key that name stands for.
func findSetting(name string, all []setting) (string, error) {
	var exact, partial, known []string
	for _, s := range all {
		if s.key == name || s.path == name {
			exact = append(exact, s.key)
		} else if strings.HasSuffix(s.path, "."+name) {
			partial = append(partial, s.key)
		}
		known = append(known, s.path, s.path[strings.LastIndex(s.path, ".")+1:])
	}
	if len(exact) == 0 {
		exact = partial
	}
	slices.Sort(exact)
	exact = slices.Compact(exact)
	switch len(exact) {
	case 0:
		return "", fmt.Errorf("no input or value_set is named %s%s", name, suggest(name, slices.Values(known)))
	case 1:
		return exact[0], nil
	}
	return "", fmt.Errorf("%s could be %s", name, strings.Join(exact, " or "))
}

func (s Settings) apply(assignment string, all []setting) error {
	name, text, ok := strings.Cut(assignment, "=")
	if !ok {
		return fmt.Errorf("expected NAME=VALUE")
	}
	key, err := findSetting(strings.TrimSpace(name), all)
	if err != nil {
		return err
	}
	if s.Inputs[key] != nil || s.ValueSets[key] != nil {
		return fmt.Errorf("%s is already set", key)
	}
	var first []valueset.Entry
	for _, target := range all {
		if target.key != key {
			continue
		}
		members, err := target.parse(text)
		if err != nil {
			return err
		}
		if first == nil {
			first = members
		} else if !slices.EqualFunc(first, members, slices.Equal) {
			return fmt.Errorf("the value is not the same in both programs")
		}
		if target.set != nil {
			s.ValueSets[key] = members
		} else {
			s.Inputs[key] = members[0][0].A.Int()
		}
	}
	return nil
}

// parse returns the entries that text gives; an input is like a set of exactly one value.
func (s setting) parse(text string) ([]valueset.Entry, error) {
	entries := []valueset.Entry{}
	texts, fields := valueset.Split(text), []SetField{{Type: s.input}}
	switch {
	case s.set == nil && (len(texts) != 1 || strings.TrimSpace(text) == ""):
		return nil, fmt.Errorf("%s takes one value", s.path)
	case s.set == nil:
	case strings.TrimSpace(text) == "":
		return entries, nil
	case len(texts) > s.set.Size:
		return nil, fmt.Errorf("%s holds at most %d members", s.path, s.set.Size)
	default:
		fields = s.set.Fields
	}
	c := newChecker(s.program.globals)
	for _, text := range texts {
		parts := valueset.Parts(text)
		if len(parts) != len(fields) {
			return nil, fmt.Errorf("a value of %s has %d parts, not %d", s.path, len(fields), len(parts))
		}
		entry := make(valueset.Entry, len(fields))
		for i, part := range parts {
			var err error
			entry[i], err = s.parsePart(c, part, fields[i])
			if err != nil {
				return nil, err
			}
			entry[i].Style = valueset.Decimal // so that equal settings have one spelling
		}
		entries = append(entries, entry)
	}
	return entries, nil
}

func (s setting) parsePart(c *checker, text string, field SetField) (valueset.Pattern, error) {
	eval := func(text string) (number *big.Int, err error) {
		e, err := syntax.ParseExpr("", text, s.program.globals.file)
		if err != nil {
			return nil, err
		}
		err = attempt(func() { number = c.settingValue(e, field.Type) })
		return number, err
	}
	if s.set != nil {
		return field.Declared().Parse(text, eval)
	}
	value, _, err := field.Declared().ParseValue(text, eval)
	return valueset.Pattern{A: value}, err
}

func (c *checker) settingValue(e syntax.Expr, t *Type) *big.Int {
	if name, ok := e.(*syntax.Name); ok && t.values[name.Text] != nil {
		return t.values[name.Text]
	}
	v := c.constantOf(e, nil, "the value")
	if v.typ != integerType && v.typ.Kind != Bits || t.Kind != Bits && t.Kind != Bool {
		return c.convert(v, t).expr.(*Const).Value
	}
	k := constant(v.pos, t, v.number())
	if k.number().Cmp(v.number()) != 0 {
		fail(v.pos, "the value does not fit in %s", t)
	}
	return k.Value
}
