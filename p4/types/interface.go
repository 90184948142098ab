package types

import (
	"regexp"
	"slices"
	"strconv"

	"github.com/parsegate/parsegate/p4/syntax"
)

// program writes out the chosen parser.
func (c *checker) program(chosen candidate) *Program {
	parser := c.instanceOf(chosen)
	d := parser.typ.origin.node.(*syntax.ParserDecl)
	if len(parser.typ.args) < len(d.TypeParams) {
		fail(d.Name.Pos(), "parser %s is generic, and main does not give its type arguments", d.Name.Text)
	}
	p := &Program{Parser: d.Name.Text, Pos: d.Pos(), Errors: c.globals.errorType.Members, globals: c.globals}
	p.Sources, p.Includes = c.globals.file.Sources, c.globals.file.Includes
	for _, source := range p.Sources {
		if !source.Builtin {
			p.Files = append(p.Files, source.Name)
		}
	}
	params := parser.scope.child()
	var start *State
	prologue := c.capture(func() {
		c.within(parser.scope, func() { c.declareParams(p, d.Params, params) })
		start = c.parserAndControls(p, parser, params)
	})
	p.Start = c.withPrologue(append(c.startup, prologue...), start)
	p.preamble = c.findPreamble(p, chosen)
	if p.preamble != nil {
		c.readPreamble(p, p.preamble)
	}
	c.followDeposits(p)
	c.countParsedBytes(p)
	c.catchRejects(p.Start)
	p.States = reachableStates(p.Start)
	isReachable := func(s *State) bool { return s.Index < len(p.States) && p.States[s.Index] == s }
	p.Orphans = slices.DeleteFunc(c.declaredStates, isReachable)
	p.ValueSets = c.valueSets
	used := p.findUses()
	p.listLeaves(used)
	if p.preamble != nil {
		p.preamble.relabel(p, used)
	}
	return p
}

func (c *checker) declareParams(p *Program, params []*syntax.Param, into *scope) {
	packets := 0
	for _, param := range params {
		t, pos := c.typeOf(param.Type), param.Name.Pos()
		if t.Kind == object {
			if t.Name == packetType {
				packets++
				if packets > 1 {
					exceed(pos, "a parser of two packets is not supported")
				}
			}
			into.bind(param.Name, suppliedObject(param, t))
			continue
		}
		role := Input
		switch {
		case param.Direction == syntax.Out:
			role = Out
		case param.Direction == syntax.InOut && !isMetadata(t):
			role = InOut
		}
		// v is what the parser names, and outer what the Program lists.
		var v, outer value
		if role == Input && !isWritten(param) && t.containsKind(Header) {
			outer = c.variable(pos, param.Name.Text, withValidityFields(t))
			v = c.variable(pos, param.Name.Text, t)
			c.receive(v, outer)
		} else {
			v = c.variable(pos, param.Name.Text, t)
			outer = v
		}
		if outer.ref != nil {
			p.Params = append(p.Params, Param{Var: rootOf(outer.ref), Role: role})
		}
		v.writable = isWritten(param)
		into.bind(param.Name, v)
	}
}

// The names of architecture metadata. Those that no user would choose count wherever they are declared, as
// a program that was saved after preprocessing holds its own copy.
var (
	standardMetadata = regexp.MustCompile(`^(standard_metadata(_t)?|p[sn]a_\w+put_metadata_t)$`)
	otherMetadata    = regexp.MustCompile(`^(xdp_(in|out)put|\w+_intrinsic_metadata_\w+)$`)
)

func isMetadata(t *Type) bool {
	return t.isAggregate() &&
		(standardMetadata.MatchString(t.Name) || t.origin.isArchitecture() && otherMetadata.MatchString(t.Name))
}

// withValidityFields turns each header in t into a struct that ends in a field isValid, since the validity of
// a header that the architecture supplies is an input too.
func withValidityFields(t *Type) *Type {
	switch {
	case t.Kind == Stack:
		return stackType(withValidityFields(t.Elem), t.Size)
	case !t.isAggregate():
		return t
	}
	fields := make([]Field, len(t.declared))
	for i, f := range t.declared {
		fields[i] = Field{Name: f.Name, Type: withValidityFields(f.Type)}
	}
	if t.Kind == Header {
		fields = append(fields, Field{Name: "isValid", Type: boolType})
	}
	return withFields(&Type{Kind: Struct, Name: t.Name, origin: t.origin, tuple: t.tuple}, fields)
}

// receive fills dst from src, whose type is that of dst withValidityFields.
func (c *checker) receive(dst, src value) {
	if dst.typ.IsScalar() {
		c.write(dst, src)
		return
	}
	var valid Expr
	if dst.typ.Kind == Header {
		valid = c.read(c.part(src, dst.typ.arity()))
	}
	c.when(valid, func() {
		if valid != nil {
			c.setValid(dst, true)
		}
		for i := range dst.typ.arity() {
			c.receive(c.part(dst, i), c.part(src, i))
		}
	})
}

// listLeaves fills in Headers, Outputs and Inputs.
func (p *Program) listLeaves(u *uses) {
	keyed := map[string]bool{}
	for _, param := range p.Params {
		v := param.Var
		// Metadata goes by its type, unless an earlier parameter has that type too.
		key := v.Name
		if isMetadata(v.Type) && !keyed[v.Type.Name] {
			key, keyed[v.Type.Name] = v.Type.Name, true
		}
		alwaysOutput := param.Role != Input && !isMetadata(v.Type)
		root := Leaf{Path: v.Name, Ref: &VarRef{node{v.Type, v.Pos}, v}}
		walkLeaves(root, func(leaf Leaf) {
			t := leaf.Ref.Type()
			if param.Role == Input && t.IsScalar() {
				below := leaf.Path[len(v.Name):]
				p.Inputs = append(p.Inputs, InputLeaf{Leaf: leaf, Key: key + below, Read: u.read.covers(leaf.Ref)})
			}
			switch {
			case !alwaysOutput && !u.written.covers(leaf.Ref):
			case t.Kind == Header:
				p.Headers = append(p.Headers, leaf)
			default:
				p.Outputs = append(p.Outputs, leaf)
			}
		})
	}
}

// walkLeaves visits every header, scalar and varbit within leaf.
func walkLeaves(leaf Leaf, visit func(Leaf)) {
	t, pos := leaf.Ref.Type(), leaf.Ref.Pos()
	if !t.isAggregate() || t.Kind == Header {
		visit(leaf)
	}
	inner := leaf
	if t.Kind == Header {
		inner.Header, inner.HeaderPath = leaf.Ref, leaf.Path
	}
	for i := range t.Size {
		inner.Path = childPath(leaf.Path, t, strconv.Itoa(i))
		inner.Ref = &IndexRef{node{t.Elem, pos}, leaf.Ref, small(pos, bit32, i)}
		walkLeaves(inner, visit)
	}
	for i, f := range t.Fields {
		inner.Path = childPath(leaf.Path, t, f.Name)
		inner.Ref = &FieldRef{node{f.Type, pos}, leaf.Ref, i}
		walkLeaves(inner, visit)
	}
}

// childPath is the path of the field or element called name of the t at path.
func childPath(path string, t *Type, name string) string {
	if t.Kind == Stack || t.tuple {
		return path + "[" + name + "]"
	}
	return path + "." + name
}
