package types

import (
	"strconv"

	"github.com/parsegate/parsegate/internal/diag"
)

// The limits lie far above real programs. Each refusal is a *diag.LimitError.
const (
	// MaxWidth bounds a scalar, a varbit, a lookahead and an int constant, in bits: twice the longest IP packet.
	MaxWidth = 1 << 20
	// MaxStackSize bounds a header stack or an array, and MaxValueSetSize a value set.
	MaxStackSize    = 1 << 12
	MaxValueSetSize = 1 << 24
	// MaxParts bounds the scalars, headers and structs in one type and in all variables together, and
	// MaxStorageBits their width: nested types grow exponentially with the source.
	MaxParts       = 1 << 19
	MaxStorageBits = 1 << 26
	// MaxDepth bounds the nesting of types, and that of expressions, statements and calls together,
	// which everything that walks a Program follows on its stack.
	MaxDepth = 2000
	// MaxIterations bounds a for statement, which is unrolled.
	MaxIterations = 1 << 12
	// MaxSteps bounds the work of writing out calls, generics and aggregates, which can also grow exponentially.
	MaxSteps = 1 << 22
)

// heavyStep is the cost in steps of a call, a state or a struct type, which take much longer than an expression.
const heavyStep = 16

// checker checks source and emits the core statements for it in one pass.
type checker struct {
	globals *globals
	scope   *scope
	frame   *frame // the function being written out, if any
	loop    *loop  // the for statement being unrolled, if any
	out     []Stmt // where statements go

	// effects counts the calls that may have changed a variable; see sequence.
	effects int
	// counterReads counts the uses of the counter of a for statement; see value.unrolled.
	counterReads int
	// startup runs before all else. It sets up the state of extern instances.
	startup        []Stmt
	instances      map[*symbol]*instance // top-level instances, made at their first use
	valueSets      []*ValueSet
	deposits       []deposit
	declaredStates []*State
	// lent holds the in arguments that were passed, without a copy, to a callee that may consume the packet.
	lent []Ref
	// metadataRead holds, by name, those of Tofino's headers that the parser reads from the packet.
	metadataRead map[string]*Type

	varNames, stateNames, setNames namer
	steps, depth, parts, bits      int

	sides    *sides    // set while checking a condition
	pipeline *pipeline // set if the controls are written out too
}

func newChecker(g *globals) *checker {
	return &checker{
		globals: g, scope: g.scopeAt(len(g.file.Decls)), instances: map[*symbol]*instance{},
		varNames: namer{}, stateNames: namer{}, setNames: namer{}, metadataRead: map[string]*Type{},
	}
}

// failure carries the first error up to attempt.
type failure struct{ err error }

func fail(pos diag.Pos, format string, args ...any) {
	panic(failure{diag.Errorf(pos, format, args...)})
}

func exceed(pos diag.Pos, format string, args ...any) {
	panic(failure{diag.Limitf(pos, format, args...)})
}

// attempt runs f and returns the error with which it gave up, if any.
func attempt(f func()) (err error) {
	defer func() {
		switch r := recover().(type) {
		case nil:
		case failure:
			err = r.err
		default:
			panic(r)
		}
	}()
	f()
	return nil
}

func (c *checker) spend(pos diag.Pos, steps int) {
	c.steps += steps
	if c.steps > MaxSteps {
		exceed(pos, "writing out the parser's calls and aggregates takes more than the limit of %d steps", MaxSteps)
	}
}

// descend accounts for one level of nesting; the caller defers ascend.
func (c *checker) descend(pos diag.Pos) {
	c.spend(pos, 1)
	if c.depth >= MaxDepth {
		exceed(pos, "expressions, statements and calls nest deeper than the limit of %d", MaxDepth)
	}
	c.depth++
}

func (c *checker) ascend() { c.depth-- }

// within runs f with s as the scope.
func (c *checker) within(s *scope, f func()) {
	outer := c.scope
	defer func() { c.scope = outer }()
	c.scope = s
	f()
}

func (c *checker) emit(s Stmt) {
	c.spend(s.Pos(), 1)
	c.out = append(c.out, s)
}

// capture returns what f emits, in place of emitting it.
func (c *checker) capture(f func()) []Stmt {
	outer := c.out
	c.out = nil
	f()
	inner := c.out
	c.out = outer
	return inner
}

func (c *checker) emitIf(pos diag.Pos, cond Expr, then, otherwise []Stmt) {
	known, ok := cond.(*Const)
	switch {
	case !ok:
		c.emit(&If{at{pos}, cond, then, otherwise})
	case known.Value.Sign() != 0:
		c.out = append(c.out, then...)
	default:
		c.out = append(c.out, otherwise...)
	}
}

// when emits what f does under cond; a nil cond is true.
func (c *checker) when(cond Expr, f func()) {
	if cond == nil {
		f()
	} else if body := c.capture(f); len(body) > 0 {
		c.emitIf(cond.Pos(), cond, body, nil)
	}
}

func (c *checker) emitAssign(pos diag.Pos, dst Ref, src Expr) { c.emit(&Assign{at{pos}, dst, src}) }

func (c *checker) emitVerify(pos diag.Pos, cond Expr, name string) {
	if known, ok := cond.(*Const); !ok || known.Value.Sign() == 0 {
		c.emit(&Verify{at{pos}, cond, name})
	}
}

// unsupported emits the refusal of a construct, and returns a stand-in for its result.
func (c *checker) unsupported(pos diag.Pos, result *Type, message string) value {
	if c.sides != nil {
		exceed(pos, "%s", message)
	}
	c.emit(&Unsupported{at{pos}, message})
	if result == voidType {
		return nothing(pos)
	}
	return c.variable(pos, "$unsupported", result).readOnly()
}

// variable makes new storage and returns it as a writable value.
func (c *checker) variable(pos diag.Pos, name string, t *Type) value {
	if c.sides != nil {
		fail(pos, notInCondition)
	}
	if t.contains(func(part *Type) bool { return !part.isData() }) {
		fail(pos, "a value of type %s cannot be stored; it needs a type of fixed size, such as bit<32>", t)
	}
	if t.isEmpty() {
		return c.emptyValue(pos, t, true)
	}
	c.parts += t.parts
	c.bits += t.bits
	if c.parts > MaxParts || c.bits > MaxStorageBits {
		exceed(pos, "the parser's variables hold more than the limit of %d parts or %d bits", MaxParts, MaxStorageBits)
	}
	v := &Var{Name: c.varNames.unique(name), Type: t, Pos: pos}
	return value{typ: t, pos: pos, ref: &VarRef{node{t, pos}, v}, writable: true}
}

// namer hands out names that differ. No identifier has a $ in it.
type namer map[string]int

func (n namer) unique(name string) string {
	n[name]++
	if n[name] > 1 {
		return name + "$" + strconv.Itoa(n[name])
	}
	return name
}
