// Package specs has the cases that are made of P4: random pairs, all tiny pairs, and users' own specs.
package specs

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/parsegate/parsegate"
	"github.com/parsegate/parsegate/ebpf/compile"
	"github.com/parsegate/parsegate/equiv"
	"github.com/parsegate/parsegate/equiv/cert"
	"github.com/parsegate/parsegate/internal/difftest/internal/executors"
	"github.com/parsegate/parsegate/internal/difftest/internal/model"
	"github.com/parsegate/parsegate/internal/difftest/trial"
)

// Family compares pairs of generated specs.
var Family = trial.Family{
	Name: "specs", Weight: 50, Random: randomPair, Exhaustive: tinyPairs, Pairs: quickPairs, PairShare: 24,
	Decode: trial.DecodeAs[Pair],
}

// Pair is two specs and a claim about them. It does not say whether the claim is true: the model
// decides that, so a pair stays a test however it is cut.
type Pair struct {
	Sides [2]*model.Spec `json:"sides"`
	World model.World    `json:"world"`
	Level model.Level    `json:"level"`
	// Compile runs the right side as an object too. AgainstObject also makes that object the right
	// side of the claim.
	Compile       bool          `json:"compile,omitempty"`
	Style         compile.Style `json:"style,omitempty"`
	MaxFrame      int           `json:"max_frame,omitempty"`
	AgainstObject bool          `json:"against_object,omitempty"`
	// OpenInputs leaves the port and the value set unknown to the checker.
	OpenInputs bool `json:"open_inputs,omitempty"`
	// Condition, if set, is assumed or required.
	Condition *Condition `json:"condition,omitempty"`
	// Forge tries forged certificates if the claim is false.
	Forge bool `json:"forge,omitempty"`
	// Packets are always run, and others are drawn from Seed unless it is zero.
	Packets [][]byte `json:"packets,omitempty"`
	Seed    uint64   `json:"seed,omitempty"`
	// Mutated only decides how hard a proof is doubted.
	Mutated bool `json:"mutated,omitempty"`
}

// redraws bounds the tries for a lively spec or mutant. The last is kept, since subtle ones are wanted too.
const redraws = 3

// shortFrame spares the verifier thousands of turns of a loop over single bytes.
const shortFrame = 128

// pick draws evenly, so a choice is weighted by listing it several times.
func pick[T any](random *rand.Rand, list ...T) T { return list[random.IntN(len(list))] }

func randomPair(random *rand.Rand) trial.Case {
	p := randomClaim(random)
	// Most of a spec that hardly ever accepts is hidden, and so is most of what a slip does to it.
	left := model.Generate(random)
	for tries := 1; !left.Sound() || tries < redraws && !p.oftenAccepts(left, random); tries++ {
		left = model.Generate(random)
	}
	// A forgery starts from the certificate of left against itself, which fits only the same states.
	right := left
	if !p.Forge {
		right = left.Restructure(random, 1+random.IntN(4))
	}
	if p.Mutated {
		same := right
		right = same.Mutate(random)
		for tries := 1; tries < redraws && !p.oftenDiffer(same, right, random); tries++ {
			right = same.Mutate(random)
		}
	}
	p.Sides = [2]*model.Spec{left, right}
	if random.IntN(2) == 0 {
		slices.Reverse(p.Sides[:])
	}
	paths := left.Bytes()
	allowsCondition := paths != nil && p.World.Reading == model.Zero && !p.OpenInputs && !p.Forge
	if allowsCondition && random.IntN(2) == 0 {
		p.Condition = &Condition{Path: pick(random, paths...), Most: model.Byte(random), Required: random.IntN(3) == 0}
	}
	return p
}

// randomClaim gives a pair with all but its sides and its condition.
func randomClaim(random *rand.Rand) *Pair {
	p := &Pair{Seed: random.Uint64() | 1} // zero would draw no packets
	p.Mutated = random.IntN(2) == 0
	p.Compile = random.IntN(2) == 0
	p.Level = pick(random, model.Verdict, model.Length, model.Fields, model.Errors, model.Errors, model.Errors)
	p.World.Reading = pick(random, model.Any, model.Any, model.Any, model.Zero, model.Zero, model.Zero, model.Stale)
	p.World.Port = model.Byte(random)
	p.World.Members = slices.Compact([]int{int(model.Byte(random)), int(model.Byte(random))})
	p.Style = pick(random, append(compile.Styles(), compile.Fast, compile.Fast)...)
	p.MaxFrame = pick(random, shortFrame, shortFrame, shortFrame, 64, 1514)
	p.AgainstObject = p.Compile && random.IntN(2) == 0
	p.OpenInputs = !p.AgainstObject && random.IntN(2) == 0
	p.Forge = p.Mutated && !p.AgainstObject && random.IntN(3) == 0
	return p
}

var sideNames = [2]string{"left.p4", "right.p4"}

var readings = map[model.Reading]parsegate.Unspecified{
	model.Any: parsegate.Any, model.Stale: parsegate.Stale, model.Zero: parsegate.Zero,
}

func (p *Pair) loadOptions(side int, open bool) (options parsegate.LoadOptions) {
	options.Parser = p.Sides[side].Parser()
	options.Unspecified = readings[p.World.Reading]
	if !open && p.Sides[side].Uses(model.PortName) {
		options.Set = append(options.Set, fmt.Sprint(model.PortName, "=", p.World.Port))
	}
	if !open && p.Sides[side].Uses(model.SetName) {
		var members []string
		for _, member := range p.World.Members {
			members = append(members, fmt.Sprint(member))
		}
		options.Set = append(options.Set, model.SetName+"="+strings.Join(members, ","))
	}
	return options
}

func (p *Pair) load(side int, open bool) (*parsegate.Parser, error) {
	return parsegate.LoadBytes(sideNames[side], p.Sides[side].Source(), p.loadOptions(side, open))
}

func claimAt(level model.Level) parsegate.ClaimOptions {
	switch level {
	case model.Verdict:
		return parsegate.ClaimOptions{Compare: parsegate.CompareVerdict}
	case model.Length:
		return parsegate.ClaimOptions{Compare: parsegate.CompareLength}
	}
	return parsegate.ClaimOptions{Errors: level == model.Errors}
}

func (p *Pair) claim() parsegate.ClaimOptions {
	switch {
	case !p.AgainstObject:
		return claimAt(p.Level)
	case p.Level < model.Fields:
		return parsegate.ClaimOptions{Compare: parsegate.CompareVerdict, MaxFrame: p.MaxFrame}
	}
	return parsegate.ClaimOptions{MaxFrame: p.MaxFrame}
}

// bout is one check of a Pair.
type bout struct {
	*Pair
	lab       *trial.Lab
	parsers   [2]*parsegate.Parser
	executors [2]*executors.Spec
}

// Check runs both sides through every executor and the model, and then judges the checker.
func (p *Pair) Check(ctx context.Context, lab *trial.Lab) trial.Outcome {
	if !p.Sides[0].Sound() || !p.Sides[1].Sound() {
		return trial.Skip("the spec is not valid P4")
	}
	b := &bout{Pair: p, lab: lab}
	for side := range p.Sides {
		var err error
		b.parsers[side], err = p.load(side, false)
		if err != nil {
			return executors.Refusal("the front end", err)
		}
		var outcome trial.Outcome
		b.executors[side], outcome = executors.OpenSpec(lab, b.parsers[side])
		if outcome.Verdict != trial.Agreed {
			return outcome
		}
		defer b.executors[side].Close()
	}
	if p.Compile {
		if outcome := b.executors[1].Compile(p.Style, p.MaxFrame); outcome.Verdict != trial.Agreed {
			return outcome
		}
	}
	packets := p.packets(runSamples)
	for _, packet := range packets {
		if outcome := b.run(packet); outcome.Verdict != trial.Agreed {
			outcome.Pinned = p.pin(packet)
			return outcome
		}
	}
	return b.prove(ctx, packets)
}

func (b *bout) run(packet []byte) trial.Outcome {
	for side, spec := range b.Sides {
		got, outcome := b.executors[side].Run(packet)
		if outcome.Verdict != trial.Agreed {
			outcome.Detail = sideNames[side] + ": " + outcome.Detail
			return outcome
		}
		want := spec.Run(b.World, packet)
		if want.Vague {
			continue
		}
		b.lab.Count("model runs", 1)
		// The interpreter cannot tell a stale read from any other.
		got.Open = got.Open && b.World.Reading != model.Stale
		difference := want.Difference(got, model.Errors)
		if difference == "" && got.Open && !want.Open {
			difference = "only the interpreter reads an unspecified value"
		}
		if difference != "" {
			return trial.Disagree("model against interpreter",
				"%s: on packet %x: %s", sideNames[side], packet, difference)
		}
	}
	return trial.Outcome{}
}

func (b *bout) prove(ctx context.Context, packets [][]byte) trial.Outcome {
	sides := b.parsers
	var err error
	for side := range sides {
		if b.OpenInputs && len(sides[side].Options().Set) > 0 {
			sides[side], err = b.load(side, true)
		} else if b.AgainstObject && side == 1 {
			sides[side], err = parsegate.LoadBytes("right.o", b.executors[side].Code, parsegate.LoadOptions{})
		}
		if err != nil {
			return executors.Refusal("the front end", err)
		}
	}
	result, outcome := executors.Judge(ctx, b.lab, sides[0], sides[1], b.Condition.addTo(b.claim()), executors.Oracle{
		Refute: func() ([]byte, string) { return b.refute(ctx, packets) }, Confirms: b.confirms, Pin: b.pin,
		Example: func() ([]byte, bool) { return b.example(packets) }})
	if !b.Forge || result == nil || outcome.Verdict != trial.Agreed || result.Outcome != parsegate.Fails {
		return outcome
	}
	bounded, cancel := b.lab.Bound(ctx)
	defer cancel()
	var honest *cert.Certificate
	options := parsegate.CheckOptions{ClaimOptions: b.claim()}
	if same, err := parsegate.Check(bounded, sides[0], sides[0], options); err == nil {
		honest = same.Certificate
	}
	return executors.Forge(ctx, b.lab, result, honest)
}

// difference compares two results as the claim does.
func (p *Pair) difference(left, right *model.Result) string {
	if !p.AgainstObject {
		return left.Difference(right, p.Level)
	}
	if verdict := left.Difference(right, model.Verdict); verdict != "" || !left.Accepted || p.Level < model.Fields {
		return verdict
	}
	return left.OutputDifference(right, false)
}

// refute tries the packets already run and, if a difference is likely, many more.
func (b *bout) refute(ctx context.Context, packets [][]byte) (packet []byte, difference string) {
	if b.Mutated && b.Seed != 0 {
		packets = slices.Concat(packets, b.packets(doubtSamples),
			covering(ctx, b.executors[0].Lowered), covering(ctx, b.executors[1].Lowered))
	}
	for _, packet := range packets {
		if !b.covers(packet) {
			continue
		}
		left, right := b.Sides[0].Run(b.World, packet), b.Sides[1].Run(b.World, packet)
		if !left.Vague && !right.Vague {
			difference = cmp.Or(b.difference(left, right), b.Condition.unmet(left, right))
		}
		if difference == "" && isUncertain(left, right) {
			difference = b.openDifference(packet)
		}
		if difference != "" {
			return packet, difference
		}
	}
	return nil, ""
}

// openDifference fills the unspecified values of each side in its own way.
func (b *bout) openDifference(packet []byte) string {
	const zeros, ones = executors.Zeros, executors.Ones
	for _, fills := range [][2]executors.Fill{{zeros, zeros}, {ones, zeros}, {zeros, ones}} {
		if b.AgainstObject && fills[1] == ones {
			continue // compiled code takes zeros
		}
		left, leftErr := b.executors[0].Interpret(packet, fills[0])
		right, rightErr := b.executors[1].Interpret(packet, fills[1])
		if leftErr != nil || rightErr != nil {
			continue
		}
		if difference := b.difference(left, right); difference != "" {
			return fmt.Sprintf("with unspecified bits %d and %d, %s", fills[0], fills[1], difference)
		}
	}
	return ""
}

// confirms takes a witness on trust only if it reads something unspecified.
func (b *bout) confirms(witness *equiv.Witness) bool {
	world := b.World
	if b.OpenInputs {
		world.Port, world.Members = 0, nil
		for _, unknown := range witness.Unknowns {
			if len(unknown.Args) == 0 {
				world.Port = uint8(unknown.Value)
			} else if unknown.Value != 0 {
				world.Members = append(world.Members, int(unknown.Args[0]))
			}
		}
	}
	left, right := b.Sides[0].Run(world, witness.Packet), b.Sides[1].Run(world, witness.Packet)
	return b.covers(witness.Packet) &&
		(isUncertain(left, right) || b.difference(left, right) != "" || b.Condition.unmet(left, right) != "")
}

// isUncertain reports whether two runs might have ended otherwise, for all that the model says.
func isUncertain(left, right *model.Result) bool {
	return left.Open || right.Open || left.Vague || right.Vague
}
