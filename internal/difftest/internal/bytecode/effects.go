package bytecode

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"

	"github.com/parsegate/parsegate"
	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/equiv"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/internal/confirm"
	"github.com/parsegate/parsegate/internal/difftest/internal/executors"
	"github.com/parsegate/parsegate/internal/difftest/shrink"
	"github.com/parsegate/parsegate/internal/difftest/trial"
	"github.com/parsegate/parsegate/xdp"
)

var (
	// EffectsFamily runs XDP and TC programs that change packets, maps and more, lifted and in the kernel.
	EffectsFamily = trial.Family{Name: "effects", Weight: 8, Random: randomEffects, Decode: trial.DecodeAs[Effects]}
	// ChangesFamily checks such a program against a copy that is rearranged or has a slip.
	ChangesFamily = trial.Family{
		Name: "changes", Weight: 2, Random: randomChange, Pairs: pairsOfKin, PairShare: 1,
		Decode: trial.DecodeAs[Effects],
	}
)

// Effects are one program with effects, or two to compare.
type Effects struct {
	Hook  hook      `json:"hook"`
	Sides []Program `json:"sides"`
	// Scene is run if it is set, and otherwise scenes drawn from Seed.
	Scene *Scene `json:"scene,omitempty"`
	Seed  uint64 `json:"seed,omitempty"`
}

func randomEffects(r *rand.Rand) trial.Case {
	s := newScript(r, 2+r.IntN(5))
	return &Effects{Hook: s.hook, Sides: []Program{s.program()}, Seed: r.Uint64()}
}

func randomChange(r *rand.Rand) trial.Case {
	s := newScript(r, 2+r.IntN(3))
	return &Effects{Hook: s.hook, Sides: []Program{s.program(), s.variant(r).program()}, Seed: r.Uint64()}
}

// played is one side, and what it did in the kernel.
type played struct {
	file    []byte
	scenes  []Scene
	endings []ending
}

// Check skips a program that the kernel refuses, as an older one does newer helpers.
func (c *Effects) Check(ctx context.Context, lab *trial.Lab) trial.Outcome {
	if !lab.Kernel {
		return trial.Skip("random bytecode needs the kernel")
	}
	var sides []*played
	for _, program := range c.Sides {
		side, outcome := c.play(lab, program)
		if outcome.Verdict != trial.Agreed || len(c.Sides) == 1 {
			return outcome
		}
		sides = append(sides, side)
	}
	return c.judge(ctx, lab, sides)
}

// judge holds the checker's answer against what the sides did in the kernel.
func (c *Effects) judge(ctx context.Context, lab *trial.Lab, sides []*played) trial.Outcome {
	var parsers []*parsegate.Parser
	for i, side := range sides {
		parser, err := parsegate.LoadBytes(sideNames[i]+".o", side.file, parsegate.LoadOptions{})
		if err != nil {
			return executors.Refusal("the object reader", err)
		}
		parsers = append(parsers, parser)
	}
	result, outcome := executors.Judge(ctx, lab, parsers[0], parsers[1], parsegate.ClaimOptions{}, c.oracle(sides))
	if result != nil && slices.Contains(result.Replays, [2]string{confirm.InKernel, confirm.InKernel}) {
		lab.Count("witnesses shown in the kernel", 1)
	}
	return outcome
}

func (c *Effects) load(file []byte) (loaded, error) {
	kind := object.XDP
	if c.Hook == tcHook {
		kind = object.TC
	}
	sandbox, err := xdp.NewSandbox(file, xdp.SandboxOptions{})
	return loaded{sandbox, kind, tablesOf(c.Sides...)}, err
}

// play holds a lifted program against the kernel in each scene. The maps of a scene are as the run before
// has left them, so two sides meet the same scenes until they end differently.
func (c *Effects) play(lab *trial.Lab, program Program) (*played, trial.Outcome) {
	tables := tablesOf(c.Sides...)
	file, err := program.onClearStack().object(c.Hook, tables...)
	if err != nil {
		return nil, trial.Skip("the program cannot be encoded")
	}
	kernel, err := c.load(file)
	if err != nil {
		return nil, whyNotLoaded(err)
	}
	defer func() { _ = kernel.Close() }()
	read, err := object.Read("program.o", file)
	if err != nil {
		return nil, executors.Refusal("the object reader", err)
	}
	side := &played{file: file}
	lifted, err := liftWhole(read, c.Hook)
	if err != nil {
		return nil, executors.Refusal("the lifter", err)
	}
	r := rand.New(rand.NewPCG(c.Seed, 0))
	entries := randomEntries(r, tables)
	for range samples {
		scene := Scene{randomInput(r, c.Hook, takesMetadata(c.Hook, c.Sides...)), entries}
		scene = scene.with(dataMap, recordEntry(randomBytes(r, recordTable.valueSize)))
		if c.Scene != nil {
			scene = c.Scene.within(tables)
		}
		var real ending
		real, entries, err = kernel.run(scene)
		if err != nil {
			return nil, trial.Disagree("the kernel's test run fails", "%v", err)
		}
		lab.Count("kernel runs", 1)
		if outcome := c.compare(lab, lifted, scene, real, entries); outcome.Verdict != trial.Agreed {
			outcome.Pinned = c.pin(scene)
			return nil, outcome
		}
		side.scenes, side.endings = append(side.scenes, scene), append(side.endings, real)
		if c.Scene != nil {
			break
		}
	}
	countEffects(lab, lifted)
	return side, trial.Outcome{}
}

func countEffects(lab *trial.Lab, a *ir.Automaton) {
	kinds := map[ir.EffectKind]bool{}
	for _, effect := range a.Effects {
		kinds[effect.Kind] = true
	}
	for kind := range kinds {
		lab.Count("programs with effects: "+kind.String(), 1)
	}
}

func whyNotLoaded(err error) trial.Outcome {
	if _, refused := errors.AsType[*xdp.VerifierError](err); refused {
		return trial.Skip("the kernel's verifier refuses a random program")
	}
	return trial.Outcome{Verdict: trial.Skipped, Kind: "a random program does not load", Detail: err.Error()}
}

// within leaves out the maps that a cut has taken from the object.
func (s Scene) within(tables []table) Scene {
	kept := Scene{Input: s.Input}.with(dataMap, s.Entries[dataMap])
	for _, t := range tables {
		kept.Entries[t.name] = s.Entries[t.name]
	}
	return kept
}

// compare takes the kernel's ending, and the entries that its maps have ended with.
func (c *Effects) compare(
	lab *trial.Lab, a *ir.Automaton, scene Scene, real ending, entries map[string][]xdp.Entry,
) trial.Outcome {
	run := func(v *viewing) (ending, trial.Outcome) {
		lab.Count("lifted runs", 1)
		return liftedEnding(v, c.Hook, tablesOf(c.Sides...), entries)
	}
	plain := newViewing(a, scene, false)
	modelled, outcome := run(plain)
	if outcome.Verdict != trial.Agreed {
		return outcome
	}
	if plain.readArbitrary {
		// A cut may leave a pointer where a number was. If its value matters, the kernel is no oracle.
		other, _ := run(newViewing(a, scene, true))
		if modelled.differenceFrom(other) != "" {
			return trial.Skip(executors.Indeterminate)
		}
	}
	if difference := modelled.differenceFrom(real); difference != "" {
		return trial.Disagree(executors.LiftedAgainstKernel, "on packet %x: %s", scene.Frame, difference)
	}
	return trial.Outcome{}
}

func (c *Effects) oracle(sides []*played) executors.Oracle {
	var refuting Scene
	return executors.Oracle{
		Refute: func() ([]byte, string) {
			for i, scene := range sides[0].scenes {
				if difference := sides[0].endings[i].differenceFrom(sides[1].endings[i]); difference != "" {
					refuting = scene
					return scene.Frame, difference
				}
			}
			return nil, ""
		},
		Pin: func([]byte) trial.Case { return c.pin(refuting) },
		// The checker sets a witness up in the kernel itself. If that contradicts it, Judge hears so.
		Confirms: func(*equiv.Witness) bool { return true },
	}
}

func (c *Effects) pin(scene Scene) trial.Case {
	if c.Scene != nil {
		return nil
	}
	return &Effects{Hook: c.Hook, Sides: c.Sides, Scene: &scene}
}

// Cuts remove a side, instructions, or entries of the scene. The frame stays, since its length and type
// decide whether a test run takes it.
func (c *Effects) Cuts() []shrink.Cut[trial.Case] {
	cuts := codeCuts(c.Sides, func(sides []Program) trial.Case { return &Effects{c.Hook, sides, c.Scene, c.Seed} })
	var scene Scene
	if c.Scene != nil {
		scene = *c.Scene
	}
	for _, t := range allTables {
		cuts = append(cuts, shrink.Elements(scene.Entries[t.name], func(entries []xdp.Entry) trial.Case {
			smaller := scene.with(t.name, entries)
			return &Effects{Hook: c.Hook, Sides: c.Sides, Scene: &smaller}
		}))
	}
	return cuts
}

// Files gives each program as an object and as a listing.
func (c *Effects) Files() map[string][]byte {
	var frame []byte
	if c.Scene != nil {
		frame = c.Scene.Frame
	}
	var whole []Program
	for _, side := range c.Sides {
		whole = append(whole, side.onClearStack())
	}
	return filesOf(whole, frame, c.Hook, tablesOf(c.Sides...)...)
}

// Size counts the instructions of one side.
func (c *Effects) Size() map[string]int { return map[string]int{"instructions": len(c.Sides[0])} }
