package types

// uses records the storage that a program's states mention.
type uses struct {
	program       *Program
	numbered      map[*Var]bool
	read, written storageSet
}

// storageSet holds, for each variable, a tree of the steps to the parts that are in the set.
type storageSet map[*Var]*storageNode

type storageNode struct {
	whole bool
	parts map[int]*storageNode
}

func (s storageSet) add(ref Ref) {
	v := rootOf(ref)
	if s[v] == nil {
		s[v] = &storageNode{}
	}
	n := s[v]
	for _, step := range steps(ref) {
		if n.parts == nil {
			n.parts = map[int]*storageNode{}
		}
		if n.parts[step] == nil {
			n.parts[step] = &storageNode{}
		}
		n = n.parts[step]
	}
	n.whole = true
}

// covers reports whether ref overlaps anything in the set.
func (s storageSet) covers(ref Ref) bool {
	n := s[rootOf(ref)]
	for _, step := range steps(ref) {
		if n == nil || n.whole {
			break
		}
		n = n.parts[step]
	}
	return n != nil
}

// findUses also fills in Vars: the parameters, and then the variables that the states mention.
func (p *Program) findUses() *uses {
	u := &uses{program: p, numbered: map[*Var]bool{}, read: storageSet{}, written: storageSet{}}
	for _, param := range p.Params {
		u.number(param.Var)
	}
	for _, s := range p.States {
		u.stmts(s.Body)
		u.exprs(s.Keys...)
		for _, k := range s.Cases {
			for _, m := range k.Matches {
				u.exprs(m.A, m.B)
			}
		}
	}
	return u
}

func (u *uses) number(v *Var) {
	if !u.numbered[v] {
		u.numbered[v], v.Index = true, len(u.program.Vars)
		u.program.Vars = append(u.program.Vars, v)
	}
}

func (u *uses) ref(ref Ref, set storageSet) {
	u.number(rootOf(ref))
	set.add(ref)
	for ; ref != nil; ref = parentOf(ref) {
		if element, ok := ref.(*IndexRef); ok {
			u.exprs(element.Index)
		}
	}
}

func (u *uses) stmts(stmts []Stmt) {
	for _, s := range stmts {
		switch s := s.(type) {
		case *Assign:
			u.exprs(s.Src)
			u.ref(s.Dst, u.written)
		case *Copy:
			u.ref(s.Src, u.read)
			u.ref(s.Dst, u.written)
		case *Reset:
			u.ref(s.Dst, u.written)
		case *SetValid:
			u.ref(s.Header, u.written)
		case *Extract:
			u.exprs(s.Size)
			u.ref(s.Header, u.written)
		case *Lookahead:
			u.ref(s.Dst, u.written)
		case *Advance:
			u.exprs(s.Bits)
		case *Verify:
			u.exprs(s.Cond)
		case *If:
			u.exprs(s.Cond)
			u.stmts(s.Then)
			u.stmts(s.Else)
		}
	}
}

// destinationOf gives the storage that a statement other than an If writes, or nil.
func destinationOf(s Stmt) Ref {
	switch s := s.(type) {
	case *Assign:
		return s.Dst
	case *Copy:
		return s.Dst
	case *Reset:
		return s.Dst
	case *SetValid:
		return s.Header
	case *Extract:
		return s.Header
	case *Lookahead:
		return s.Dst
	}
	return nil
}

// exprs passes over those that are nil.
func (u *uses) exprs(exprs ...Expr) {
	for _, e := range exprs {
		switch e := e.(type) {
		case Ref:
			u.ref(e, u.read)
		case *Slice:
			u.exprs(e.X)
		case *Cast:
			u.exprs(e.X)
		case *Unary:
			u.exprs(e.X)
		case *Binary:
			u.exprs(e.X, e.Y)
		case *Cond:
			u.exprs(e.If, e.Then, e.Else)
		case *VarbitWords:
			u.ref(e.X, u.read)
		case *IsValid:
			u.ref(e.Header, u.read)
		}
	}
}
