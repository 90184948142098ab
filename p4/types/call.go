package types

import (
	"slices"

	"github.com/parsegate/parsegate/internal/diag"
	"github.com/parsegate/parsegate/p4/syntax"
)

func (c *checker) call(e *syntax.Call) value {
	if method, ok := e.Func.(*syntax.Member); ok {
		return c.methodCall(e, method)
	}
	if t := c.constructed(e); t != nil {
		return c.instantiate(e.Pos(), t, e.Args, t.Name).value(e.Pos())
	}
	name, ok := e.Func.(*syntax.Name)
	if !ok {
		fail(e.Pos(), "this cannot be called")
	}
	if c.inControl() {
		if action := c.actionNamed(name); action != nil {
			return c.callAction(e.Pos(), action, e.Args)
		}
	}
	var decls []*declaration
	var overloads []*syntax.Signature
	for sym := c.scope.lookup(name, "function"); sym != nil; sym = sym.previous {
		if f := declared[*syntax.FuncDecl](sym.decl); f != nil {
			decls = append(decls, sym.decl)
			overloads = append(overloads, &f.Signature)
		}
	}
	if len(overloads) == 0 {
		fail(e.Pos(), "%s is not a function; a parser can call no action", name.Text)
	}
	origin := decls[overload(e.Pos(), overloads, e.Args)]
	f := origin.node.(*syntax.FuncDecl)
	call := c.invoke(e.Pos(), &f.Signature, origin.scope, c.typesOf(e.TypeArgs), e.Args)
	if f.Body == nil {
		return c.externFunction(call, origin)
	}
	return c.inline(call, f)
}

// constructed returns the type that e constructs, or nil if e is another kind of call.
func (c *checker) constructed(e *syntax.Call) *Type {
	t := c.asType(e.Func)
	if name, ok := e.Func.(*syntax.Name); ok && t != nil {
		return c.namedType(name, c.typesOf(e.TypeArgs))
	}
	return t
}

// invocation is a call whose arguments have been evaluated.
type invocation struct {
	pos    diag.Pos
	name   string
	params []*syntax.Param
	args   []value // one for each of params, of its type; of type dontCare for an omitted @optional
	order  []int   // indices in args, as the call lists them
	scope  *scope  // the callee's, with its type parameters bound
	result *Type
	// seesCaller marks an action, which can also reach its arguments by their own names.
	seesCaller bool
}

func isWritten(p *syntax.Param) bool { return p.Direction == syntax.Out || p.Direction == syntax.InOut }

// isFor reports whether arg names p.
func isFor(arg *syntax.Arg, p *syntax.Param) bool {
	return arg.Name != nil && arg.Name.Text == p.Name.Text
}

// matchArgs returns the index of the parameter that each argument is for, or else what is wrong.
func matchArgs(params []*syntax.Param, args []*syntax.Arg) (targets []int, problem string) {
	if len(args) > len(params) {
		return nil, "there are too many arguments"
	}
	index := make(map[string]int, len(params))
	for i, p := range params {
		index[p.Name.Text] = i
	}
	given := make([]bool, len(params))
	for i, arg := range args {
		if (arg.Name == nil) != (args[0].Name == nil) {
			return nil, "either all arguments have names or none"
		}
		if arg.Name != nil {
			var ok bool
			i, ok = index[arg.Name.Text]
			if !ok {
				return nil, "it has no parameter named " + arg.Name.Text
			}
		}
		if given[i] {
			return nil, params[i].Name.Text + " is given twice"
		}
		given[i] = true
		targets = append(targets, i)
	}
	for i, p := range params {
		if !given[i] && p.Default == nil && !p.HasAnnotation("optional") {
			return nil, "no argument is given for " + p.Name.Text
		}
	}
	return targets, ""
}

// overload returns the index of the signature that args fit, by their number and names.
func overload(pos diag.Pos, signatures []*syntax.Signature, args []*syntax.Arg) int {
	found := -1
	for i, s := range signatures {
		if _, problem := matchArgs(s.Params, args); problem != "" {
			continue
		}
		if found < 0 {
			found = i
		} else if !isBuiltin(s.Name.Pos()) {
			fail(pos, "this call fits more than one declaration of %s", s.Name.Text)
		}
	}
	if found < 0 && len(signatures) > 1 {
		fail(pos, "no declaration of %s takes these %d arguments", signatures[0].Name.Text, len(args))
	}
	return max(found, 0)
}

// invoke evaluates the arguments of a call of sig, which is declared in outer, and infers its type parameters.
func (c *checker) invoke(
	pos diag.Pos, sig *syntax.Signature, outer *scope, typeArgs []*Type, args []*syntax.Arg,
) invocation {
	c.spend(pos, heavyStep)
	name := sig.Name.Text
	targets, problem := matchArgs(sig.Params, args)
	if problem != "" {
		fail(pos, "cannot call %s: %s", name, problem)
	}
	if len(typeArgs) > 0 && len(typeArgs) != len(sig.TypeParams) {
		fail(pos, "%s takes %d type arguments, not %d", name, len(sig.TypeParams), len(typeArgs))
	}
	call := invocation{
		pos: pos, name: name, params: sig.Params, args: make([]value, len(sig.Params)), order: targets,
		scope: bindTypes(outer, sig.TypeParams, typeArgs), result: voidType,
	}
	exprs := make([]syntax.Expr, len(args))
	directions := make([]syntax.Direction, len(args))
	for i, arg := range args {
		exprs[i], directions[i] = arg.Value, sig.Params[targets[i]].Direction
	}
	for i, v := range c.sequence(exprs, directions...) {
		call.args[targets[i]] = v
	}
	c.inferTypes(call, sig.TypeParams)
	c.within(call.scope, func() {
		for i, p := range sig.Params {
			call.args[i] = c.argument(pos, p, call.args[i])
		}
		if sig.Result != nil {
			call.result = c.typeOf(sig.Result)
		}
	})
	return call
}

// inferTypes binds the type parameters that the call leaves open to the types of its arguments.
func (c *checker) inferTypes(call invocation, params []*syntax.Name) {
	var infer func(written syntax.Type, actual *Type)
	inferAll := func(written []syntax.Type, actual []*Type) {
		for i := range min(len(written), len(actual)) {
			infer(written[i], actual[i])
		}
	}
	infer = func(written syntax.Type, actual *Type) {
		switch w := written.(type) {
		case *syntax.NamedType:
			i := slices.IndexFunc(params, func(p *syntax.Name) bool { return p.Text == w.Name.Text })
			if i >= 0 && call.scope.names[w.Name.Text] == nil {
				call.scope.declare(params[i], &symbol{typ: actual})
			}
			inferAll(w.Args, actual.args)
		case *syntax.StackType:
			if actual.Kind == Stack {
				infer(w.Elem, actual.Elem)
			}
		case *syntax.TupleType:
			inferAll(w.Elems, fieldTypes(actual.declared))
		}
	}
	// Arguments with a type of their own decide before those that could take one from the context.
	for _, flexible := range []bool{false, true} {
		for i, arg := range call.args {
			if len(params) == 0 || arg.typ == nil || flexible != (arg.typ == integerType || arg.typ.Kind == literal) {
				continue
			}
			if attempt(func() { arg = c.typed(arg) }) == nil {
				infer(call.params[i].Type, arg.typ)
			}
		}
	}
	for _, p := range params {
		if call.scope.names[p.Text] == nil {
			fail(call.pos, "cannot infer the type %s of %s; give it, as in %s<ethernet_t>(...)", p.Text, call.name, call.name)
		}
	}
}

// argument checks arg, which has no type if it was omitted, against p.
func (c *checker) argument(pos diag.Pos, p *syntax.Param, arg value) value {
	t := c.typeOf(p.Type)
	switch {
	case arg.typ == nil && p.Default == nil:
		return value{typ: dontCare, pos: pos}
	case arg.typ == nil:
		return c.constantOf(p.Default, t, "a default value")
	case arg.typ == dontCare && p.Direction == syntax.Out:
		return c.variable(arg.pos, "_", t)
	case t.Kind == object:
		if arg.object == nil || !implements(arg.typ, t) {
			fail(arg.pos, "expected an instance of %s, not a value of type %s", t, arg.typ)
		}
		return arg
	case isWritten(p):
		if !identical(arg.typ, t) {
			fail(arg.pos, "expected a value of type %s, not %s", t, arg.typ)
		}
		requireWritable(arg)
		return arg
	case p.Direction == syntax.Directionless && !arg.isConstant():
		fail(arg.pos, "%s has no direction, so its argument must be known at compile time", p.Name.Text)
	}
	if arg.typ.Kind == literal && t.contains(func(part *Type) bool { return !part.isData() }) && t.isAggregate() {
		return c.typed(arg) // t was inferred from arg, and holds an int or a string
	}
	return c.convert(arg, t)
}

// implements reports whether an object of type actual can be passed as a wanted.
func implements(actual, wanted *Type) bool {
	if block := declared[*syntax.BlockTypeDecl](wanted.origin); block != nil && block.Kind == syntax.ParserBlock {
		return declared[*syntax.ParserDecl](actual.origin) != nil
	} else if block != nil && block.Kind == syntax.ControlBlock {
		return declared[*syntax.ControlDecl](actual.origin) != nil
	}
	return actual.origin == wanted.origin
}

// passArguments declares the parameters of call in a new scope and emits the copy-in. The function that it
// returns emits the copy-out. Where a copy could not change the result of a call that returns, the parameter
// is the argument's own storage.
func (c *checker) passArguments(call invocation) (params *scope, copyOut func()) {
	params = call.scope.child()
	c.spend(call.pos, len(call.args)*len(call.args))
	inner := slices.Clone(call.args)
	copied := make([]bool, len(call.args))
	for i, p := range call.params {
		arg := call.args[i]
		switch {
		case !arg.typ.isData() && !arg.isConstant():
			fail(arg.pos, "an argument of type %s must be known at compile time", arg.typ)
		case p.Direction == syntax.Directionless || !arg.typ.isData() || arg.typ.isEmpty():
		case !call.needsCopy(i):
			inner[i].next = nil // an extract in the callee must not move the caller's stack
			if call.mayConsumeWhileReading(i) {
				c.lent = append(c.lent, arg.ref)
			}
		default:
			inner[i] = c.variable(p.Name.Pos(), p.Name.Text, arg.typ)
			if isWritten(p) {
				call.args[i] = c.pin(arg)
				copied[i] = true
			}
			if p.Direction != syntax.Out {
				c.transfer(inner[i].usedAt(arg.pos), arg.contents())
			}
		}
	}
	for i, p := range call.params {
		if p.Direction == syntax.Out {
			c.reset(inner[i].usedAt(call.pos))
		}
		inner[i].writable = isWritten(p)
		// The callee may change what it can write, and the state of any extern that it is given.
		if inner[i].writable || inner[i].object != nil {
			c.effects++
		}
		params.bind(p.Name, inner[i])
	}
	return params, func() {
		for _, i := range call.order {
			if copied[i] {
				c.transfer(call.args[i], inner[i])
			}
		}
	}
}

// mayConsumeWhileReading reports whether the callee gets the packet, and argument i only to read it.
func (call invocation) mayConsumeWhileReading(i int) bool {
	isPacket := func(arg value) bool { return arg.typ.Kind == object && arg.typ.Name == packetType }
	return !isWritten(call.params[i]) && slices.ContainsFunc(call.args, isPacket)
}

// needsCopy reports whether the callee could tell argument i from a copy of it.
func (call invocation) needsCopy(i int) bool {
	ref := call.args[i].ref
	if ref == nil || call.args[i].earlier != nil || call.args[i].inRange != nil || call.seesCaller {
		return true
	}
	if call.mayConsumeWhileReading(i) && holdsParsedBytes(ref) {
		return true
	}
	for r := ref; parentOf(r) != nil; r = parentOf(r) {
		element, isElement := r.(*IndexRef)
		owner := parentOf(r).Type()
		// A run-time index may change during the call. A part of a header, a union or a scalar obeys
		// rules of its owner that a parameter of its own does not.
		if isElement && !isConst(element.Index) || owner.Kind != Struct && owner.Kind != Stack {
			return true
		}
	}
	for j, other := range call.args {
		if j != i && isWritten(call.params[j]) && other.ref != nil && mayOverlap(ref, other.ref) {
			return true
		}
	}
	return false
}

// mayOverlap reports whether a and b can share storage.
func mayOverlap(a, b Ref) bool {
	stepsA, stepsB := steps(a), steps(b)
	n := min(len(stepsA), len(stepsB))
	return rootOf(a) == rootOf(b) && slices.Equal(stepsA[:n], stepsB[:n])
}

// steps lists the field and element numbers that lead to ref, as far as they are known at compile time.
func steps(ref Ref) []int {
	var path []int
	for ; ref != nil; ref = parentOf(ref) {
		switch r := ref.(type) {
		case *FieldRef:
			path = append(path, r.Index)
		case *IndexRef:
			if k, ok := r.Index.(*Const); ok {
				path = append(path, int(k.Value.Int64()))
			} else {
				path = nil
			}
		}
	}
	slices.Reverse(path)
	return path
}

// inline writes out a call of the function f.
func (c *checker) inline(call invocation, f *syntax.FuncDecl) value {
	callee := &frame{decl: f, result: value{typ: call.result, pos: call.pos}}
	if call.result != voidType && !alwaysReturns(f.Body) {
		fail(f.Name.Pos(), "%s does not return a value on every path", f.Name.Text)
	}
	if call.result.isData() {
		callee.result = c.variable(call.pos, "$result", call.result)
	}
	params, copyOut := c.passArguments(call)
	caller, callerLoop := c.frame, c.loop
	c.frame, c.loop = callee, nil
	body := c.capture(func() { c.within(params, func() { c.block(f.Body.Stmts) }) })
	c.frame, c.loop = caller, callerLoop
	// Only the body tells whether the flag is needed, so the body is held back until it is cleared.
	if callee.returned != nil {
		c.emitAssign(call.pos, callee.returned, truth(call.pos, false))
	}
	c.out = append(c.out, body...)
	copyOut()
	return callee.result.readOnly()
}
