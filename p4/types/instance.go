package types

import (
	"slices"

	"github.com/parsegate/parsegate/internal/diag"
	"github.com/parsegate/parsegate/p4/syntax"
)

// instance is an extern object or an instantiated parser.
type instance struct {
	typ   *Type
	name  string // qualified by the instances around it; empty for the chosen parser
	scope *scope // binds its type parameters and a parser's constructor parameters
	args  []value
	// locals holds a parser's instances and value sets, which all its invocations share.
	locals map[syntax.Decl]value
	// state is the running sum of a checksum, or the value of a parser counter.
	state Ref
	// isSwapped belongs to Tofino's checksum; see byteSum.
	isSwapped Ref
}

func (o *instance) value(pos diag.Pos) value { return value{typ: o.typ, pos: pos, object: o} }

// suppliedObject is the extern, such as the packet, that the architecture passes for a parameter.
func suppliedObject(param *syntax.Param, t *Type) value {
	types := bindTypes(t.origin.scope, typeParams(t.origin.node), t.args)
	o := &instance{typ: t, name: param.Name.Text, scope: types}
	return o.value(param.Name.Pos())
}

// qualify returns the full name of something that o, which may be nil, declares.
func (o *instance) qualify(name string) string {
	if o == nil || o.name == "" {
		return name
	}
	return o.name + "." + name
}

// keep returns the object that d declares in o, which may be nil, and makes it the first time.
func (o *instance) keep(d syntax.Decl, create func() value) value {
	if o == nil {
		return create()
	}
	if _, ok := o.locals[d]; !ok {
		o.locals[d] = create()
	}
	return o.locals[d]
}

func (c *checker) globalInstance(sym *symbol) *instance {
	if c.instances[sym] == nil {
		d := sym.decl.node.(*syntax.InstanceDecl)
		c.within(sym.decl.scope, func() {
			c.instances[sym] = c.instantiate(d.Pos(), c.typeOf(d.Type), d.Args, d.Name.Text)
		})
	}
	return c.instances[sym]
}

func (c *checker) instantiate(pos diag.Pos, t *Type, args []*syntax.Arg, name string) *instance {
	if t.Kind != object {
		fail(pos, "%s cannot be instantiated; write a cast as (%s)x", t, t)
	}
	o := &instance{typ: t, name: name, locals: map[syntax.Decl]value{}}
	switch d := t.origin.node.(type) {
	case *syntax.ParserDecl:
		// Type parameters that the instantiation leaves open are inferred at each apply.
		types := bindTypes(t.origin.scope, d.TypeParams, t.args)
		call := c.invoke(pos, &syntax.Signature{Name: d.Name, Params: d.CtorParams}, types, nil, args)
		o.scope, o.args = call.scope, call.args
		for i, p := range d.CtorParams {
			o.scope.bind(p.Name, call.args[i])
		}
	case *syntax.ControlDecl:
		c.instantiateControl(pos, o, d, args)
	case *syntax.ExternDecl:
		constructors := methodsNamed(d, d.Name.Text)
		if len(constructors) == 0 {
			fail(pos, "%s has no constructor", t)
		}
		constructor := *constructors[overload(pos, constructors, args)]
		constructor.TypeParams = d.TypeParams
		call := c.invoke(pos, &constructor, t.origin.scope, t.args, args)
		o.scope, o.args = call.scope, call.args
		c.startExtern(pos, o)
	default:
		fail(pos, "a parser can instantiate only parsers and externs, and %s is neither", t)
	}
	return o
}

func methodsNamed(d *syntax.ExternDecl, name string) []*syntax.Signature {
	var found []*syntax.Signature
	for _, m := range d.Methods {
		if m.Name.Text == name {
			found = append(found, &m.Signature)
		}
	}
	return found
}

func (c *checker) objectCall(e *syntax.Call, o *instance, method *syntax.Name) value {
	d := declared[*syntax.ExternDecl](o.typ.origin)
	if d == nil {
		if method.Text != "apply" {
			fail(method.Pos(), "the only method of %s is apply", o.typ)
		}
		if c.inControl() {
			return c.applyInControl(e, o)
		}
		c.applyParser(e, o)
		return nothing(e.Pos())
	}
	overloads := methodsNamed(d, method.Text)
	if len(overloads) == 0 || method.Text == d.Name.Text {
		var names []string
		for _, m := range d.Methods {
			names = append(names, m.Name.Text)
		}
		fail(method.Pos(), "%s has no method named %s%s", o.typ, method.Text, suggest(method.Text, slices.Values(names)))
	}
	sig := overloads[overload(e.Pos(), overloads, e.Args)]
	return c.externMethod(c.invoke(e.Pos(), sig, o.scope, c.typesOf(e.TypeArgs), e.Args), o)
}
