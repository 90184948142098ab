package bytecode

import (
	"context"
	"encoding/json"
	"hash/fnv"
	"math"
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/internal/difftest/internal/executors"
	"github.com/parsegate/parsegate/internal/difftest/shrink"
	"github.com/parsegate/parsegate/internal/difftest/trial"
)

const (
	// kinSize programs make kinPairs pairs, so the kernel's runs are a small part of a pair's cost.
	kinSize  = 16
	kinPairs = kinSize * (kinSize - 1) / 2
	// maxVariants bounds the draws for the programs of one script. Some steps have few choices.
	maxVariants = 2 * kinSize
	// maxTerms bounds a lifted program, so that a pair takes some milliseconds. The random phase has larger ones.
	maxTerms = 300
)

// kin are distinct programs of two steps, which differ in the order of those or by slips.
type kin struct {
	Effects
	// members are made on first use, since that needs a lab.
	once    sync.Once
	members []member
}

type member struct {
	*played
	input   *claim.Input
	outcome trial.Outcome
}

func newKin(r *rand.Rand) *kin {
	k := &kin{Effects: Effects{Seed: r.Uint64()}}
	// Scripts with loops are rare, so every third kin waits for one.
	wantsLoop := r.IntN(3) == 0
	for len(k.Sides) < kinSize {
		s := newScript(r, 2)
		k.Hook, k.Sides = s.hook, nil
		if wantsLoop && !s.program().loops() || !k.isLight(s.program()) {
			continue
		}
		for tries := 0; tries < maxVariants && len(k.Sides) < kinSize; tries++ {
			k.add(s.program())
			slices.Reverse(s.steps)
			k.add(s.program())
			s = s.variant(r)
		}
	}
	return k
}

func (k *kin) add(p Program) {
	isKnown := slices.ContainsFunc(k.Sides, func(old Program) bool { return slices.Equal(old, p) })
	if len(k.Sides) < kinSize && !isKnown && k.isLight(p) {
		k.Sides = append(k.Sides, p)
	}
}

// isLight reports whether a program is quick to lift and to prove. One that does not lift is, since its
// check will end at once.
func (k *kin) isLight(p Program) bool {
	file, err := p.onClearStack().object(k.Hook, tablesOf(p)...)
	if err != nil {
		return true
	}
	read, err := object.Read("program.o", file)
	if err != nil {
		return true
	}
	lifted, err := liftWhole(read, k.Hook)
	return err != nil || lifted.Terms.Count() <= maxTerms
}

// loops reports whether a program jumps backwards or has a callback.
func (p Program) loops() bool {
	return slices.ContainsFunc(p, func(ins Instruction) bool {
		return ins.Symbol == functionName || ins.Target != 0 && ins.Target <= ins.Label
	})
}

// prepare runs each program in the kernel, in the same scenes.
func (k *kin) prepare(lab *trial.Lab) {
	for _, program := range k.Sides {
		var m member
		m.played, m.outcome = k.play(lab, program)
		if m.outcome.Verdict == trial.Agreed {
			var err error
			m.input, err = claim.LoadBytes("program.o", m.file, claim.LoadOptions{})
			if err != nil {
				m.outcome = executors.Refusal("the object reader", err)
			}
		}
		k.members = append(k.members, m)
	}
}

// kinPair is checked quickly here, and becomes an Effects to be shrunk or stored.
type kinPair struct {
	kin   *kin
	sides [2]int
}

// pairsOfKin numbers the pairs kin by kin, and keeps the latest kin that was asked for.
func pairsOfKin(_ int, seed uint64) (uint64, func(uint64) trial.Case) {
	var mutex sync.Mutex
	var latest *kin
	var number uint64
	return math.MaxUint64, func(index uint64) trial.Case {
		mutex.Lock()
		defer mutex.Unlock()
		if latest == nil || number != index/kinPairs {
			number = index / kinPairs
			latest = newKin(rand.New(rand.NewPCG(seed, number)))
		}
		return kinPair{latest, trial.NthPair(index % kinPairs)}
	}
}

func (p kinPair) general() *Effects {
	return &Effects{Hook: p.kin.Hook, Sides: []Program{p.kin.Sides[p.sides[0]], p.kin.Sides[p.sides[1]]}, Seed: p.kin.Seed}
}

// Check asks the checker alone if it answers as the kernel's runs suggest. Any other answer gets the
// whole check, which runs a witness in the kernel.
func (p kinPair) Check(ctx context.Context, lab *trial.Lab) trial.Outcome {
	if !lab.Kernel {
		return trial.Skip("random bytecode needs the kernel")
	}
	p.kin.once.Do(func() { p.kin.prepare(lab) })
	left, right := p.kin.members[p.sides[0]], p.kin.members[p.sides[1]]
	outcome := left.outcome.Or(right.outcome)
	if outcome.Verdict != trial.Agreed {
		return outcome
	}
	general := p.general()
	oracle := general.oracle([]*played{left.played, right.played})
	_, difference := oracle.Refute()
	found, err := executors.Ask(ctx, lab, left.input, right.input, claim.ClaimOptions{})
	switch {
	case err != nil:
		return executors.Refusal("the checker", err)
	case found.Proof != nil && difference != "":
		outcome = trial.Disagree(`a false "holds"`, "%s", difference)
		outcome.Pinned = oracle.Pin(nil)
	case found.Proof != nil:
		lab.Count("proofs about programs", 1)
	case len(found.Witnesses) > 0 && difference != "":
		lab.Count("differences that the kernel showed first", 1)
	default:
		outcome = general.judge(ctx, lab, []*played{left.played, right.played})
		outcome.Pinned = general
	}
	outcome.Pair = &trial.Pair{
		Sides:    [2]uint64{digest(left.file), digest(right.file)},
		Loops:    slices.ContainsFunc(general.Sides, Program.loops),
		Programs: true,
	}
	return outcome
}

func digest(file []byte) uint64 {
	hash := fnv.New64a()
	_, _ = hash.Write(file)
	return hash.Sum64()
}

func (p kinPair) Cuts() []shrink.Cut[trial.Case] { return nil }

func (p kinPair) Files() map[string][]byte { return p.general().Files() }

func (p kinPair) Size() map[string]int { return p.general().Size() }

func (p kinPair) MarshalJSON() ([]byte, error) { return json.Marshal(p.general()) }
