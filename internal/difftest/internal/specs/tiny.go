package specs

import (
	"fmt"

	"github.com/parsegate/parsegate/internal/difftest/internal/model"
)

// tiny is a parser of the exhaustive phase. It has two headers of one field each, and is read with
// unspecified values as zero, so that it may test a header that it has not extracted.
type tiny []tinyState

// tinyState extracts a header. It then goes to then if the header called key is odd, or else to
// otherwise. A plain transition has the two equal.
type tinyState struct{ extracts, key, then, otherwise int }

// Targets that are no states.
const (
	tinyAccept = -1
	tinyReject = -2
)

// tinyBytes gives the length of each header. A select tests only a header's last bit.
var tinyBytes = [2]int{1, 1}

// allTiny lists the parsers of up to size states, all of which transitions reach.
func allTiny(size int) (all []tiny) {
	for states := 1; states <= size; states++ {
		var forms []tinyState
		for extracts := range tinyBytes {
			for then := tinyReject; then < states; then++ {
				for otherwise := tinyReject; otherwise < states; otherwise++ {
					forms = append(forms, tinyState{extracts, 0, then, otherwise})
					if then != otherwise {
						forms = append(forms, tinyState{extracts, 1, then, otherwise})
					}
				}
			}
		}
		var extend func(tiny)
		extend = func(t tiny) {
			if len(t) == states {
				if t.connected() {
					all = append(all, t)
				}
				return
			}
			for _, form := range forms {
				extend(append(t[:len(t):len(t)], form))
			}
		}
		extend(nil)
	}
	return all
}

func (t tiny) connected() bool {
	reached := map[int]bool{}
	var visit func(int)
	visit = func(state int) {
		if state >= 0 && !reached[state] {
			reached[state] = true
			visit(t[state].then)
			visit(t[state].otherwise)
		}
	}
	visit(0)
	return len(reached) == len(t)
}

// loops reports whether some path has more states than the parser.
func (t tiny) loops() bool {
	var goesOn func(state, steps int) bool
	goesOn = func(state, steps int) bool {
		return state >= 0 && (steps == 0 || goesOn(t[state].then, steps-1) || goesOn(t[state].otherwise, steps-1))
	}
	return goesOn(0, len(t))
}

// tinyResult can be compared with ==. Only an accept has more than its first two fields.
type tinyResult struct {
	accepted, tooShort bool
	consumed           int
	valid              [2]bool
	values             [2]int
}

// at keeps what a level compares.
func (r tinyResult) at(level model.Level) tinyResult {
	switch level {
	case model.Verdict:
		return tinyResult{accepted: r.accepted}
	case model.Length:
		return tinyResult{accepted: r.accepted, consumed: r.consumed}
	case model.Fields:
		r.tooShort = false
	}
	return r
}

// run is the whole meaning of a tiny parser.
func (t tiny) run(packet []byte) tinyResult {
	r, at := tinyResult{accepted: true}, 0
	for at >= 0 {
		state := t[at]
		end := r.consumed + tinyBytes[state.extracts]
		if end > len(packet) {
			return tinyResult{tooShort: true}
		}
		value := 0
		for _, b := range packet[r.consumed:end] {
			value = value<<8 | int(b)
		}
		r.consumed = end
		r.valid[state.extracts], r.values[state.extracts] = true, value
		at = state.otherwise
		if r.values[state.key]%2 == 1 {
			at = state.then
		}
	}
	if at == tinyReject {
		return tinyResult{}
	}
	return r
}

// tinyLength is the longest packet enumerated. It takes a parser through four to eight states.
const tinyLength = 8

// distinguish goes through all packets that begin with prefix, for one on which two parsers differ.
// A packet on which both end stands for all its continuations. The bits that no select tests can only
// be copied, so they hold the byte's offset, which shows any difference that other values would.
func distinguish(left, right tiny, level model.Level, prefix []byte) (packet []byte, found bool) {
	x, y := left.run(prefix), right.run(prefix)
	if x.at(level) != y.at(level) {
		return prefix, true
	}
	if len(prefix) == tinyLength || !x.tooShort && !y.tooShort {
		return nil, false
	}
	for bit := range 2 {
		next := byte(2*(len(prefix)+1) + bit)
		packet, found = distinguish(left, right, level, append(prefix, next))
		if found {
			break
		}
	}
	return packet, found
}

func (t tiny) spec() *model.Spec {
	outputs := model.Composite{Type: model.Type{Kind: model.Struct, Name: "Headers"}}
	param := model.Field{Name: "hdr", Type: outputs.Type, Direction: "out"}
	spec := &model.Spec{}
	for i, name := range []string{"a", "b"} {
		header := model.Composite{Type: model.Type{Kind: model.Header, Name: fmt.Sprint("H", i)},
			Fields: []model.Field{{Name: fmt.Sprint("f", i), Type: model.Bits(8 * tinyBytes[i])}}}
		spec.Types = append(spec.Types, header)
		outputs.Fields = append(outputs.Fields, model.Field{Name: name, Type: header.Type})
	}
	name := func(state int) string {
		if state > 0 {
			return fmt.Sprint("s", state)
		}
		return []string{model.Start, model.Accept, model.Reject}[-state]
	}
	parser := &model.Routine{Name: "Main", Params: []model.Field{param}}
	for i, form := range t {
		extracted := model.Variable(param).Member(outputs.Fields[form.extracts])
		state := &model.State{Name: name(i), Body: []*model.Node{model.Do("extract", extracted)}}
		if form.then != form.otherwise {
			field := spec.Types[form.key].Fields[0]
			state.Keys = []*model.Node{model.Variable(param).Member(outputs.Fields[form.key]).Member(field)}
			odd := model.Do("&&&", model.Number(field.Type, 1), model.Number(field.Type, 1))
			state.Cases = []*model.Node{model.Case(name(form.then), odd)}
		}
		state.Cases = append(state.Cases, model.Case(name(form.otherwise)))
		parser.States = append(parser.States, state)
	}
	spec.Types = append(spec.Types, outputs)
	spec.Routines = []*model.Routine{parser}
	spec.Identify()
	return spec
}
