package deploy

import (
	"cmp"
	"context"
	"slices"

	"github.com/parsegate/parsegate/ebpf/build"
	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/equiv"
	"github.com/parsegate/parsegate/equiv/cert"
	"github.com/parsegate/parsegate/equiv/check"
	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/internal/diag"
)

// DefaultSampleEvery keeps the cost of sampling out of sight even if every packet is rejected.
const DefaultSampleEvery = 64

// PrepareOptions say what to put on a device. The zero value observes, in native mode. A bundle stores
// them by the names of these fields.
type PrepareOptions struct {
	// Reference is a spec or an object that the parser must equal. An object needs one.
	Reference *check.Parser `json:"-"`
	// The next six adjust the comparison with Reference, as they do a check.
	Assume, Require []string
	Compare         claim.Level
	Errors          bool
	Pair            []string
	Ignore          []string
	// Export lists the outputs that go to the record, and narrows the comparison with Reference.
	// By default a spec exports all with Next, NextSlot or Metadata, and else nothing.
	Export []string
	// MaxFrame is the longest frame that the proof covers. The default is 9216 bytes.
	MaxFrame int

	// Enforce drops rejected packets. Otherwise they are counted and passed.
	Enforce bool
	// AllowDrop lists those of VitalKinds that an enforcing parser may drop, or says "all".
	AllowDrop []string
	Mode      Mode
	// Share joins or starts a libxdp dispatcher, so that other XDP programs can run after the parser.
	Share bool
	// Frags compiles a spec for frames in several buffers, though no device needs that yet.
	Frags bool

	// The next six describe the devices. Suit sets them, and Deploy calls it.
	//
	// Tagged says that vital traffic may carry an 802.1Q tag, and DoubleTagged an 802.1ad tag or two tags.
	Tagged, DoubleTagged bool
	// MTU is the longest vital packet. The default is what MaxFrame allows.
	MTU int
	// LongFrames asks for a proof about frames of any length too, as generic mode always does.
	LongFrames bool
	// NeedsFrags says that only a program for several buffers can run natively.
	NeedsFrags bool
	// FirstBuffer is nil unless such a program is handed split frames. It is then the least that the first holds.
	FirstBuffer *int

	// Next is an object whose XDP program gets each packet that is not dropped, with the record.
	Next *check.Parser `json:"-"`
	// NextSlot leaves an empty slot for such a program. Until it is filled, packets are passed.
	NextSlot bool
	// Metadata puts the record in front of each packet that is not dropped.
	Metadata bool
	// SampleEvery, a power of two, is how many rejects go by for each that is sampled. Zero means
	// DefaultSampleEvery.
	SampleEvery int
	NoSamples   bool
	// Live names value sets whose contents ChangeSet can change while the parser runs. The proof covers
	// every content. The search for vital traffic that is dropped takes them as empty.
	Live []string
	// CountBy names an output of up to 16 bits. Accepted packets and bytes are counted for each of its values.
	CountBy string

	Solver cert.Solver `json:"-"`
	// Progress, if set, is called often with the work done so far.
	Progress func(equiv.Stats) `json:"-"`

	// ledger and guarded are those of a bundle that is being made or deployed.
	ledger  *check.Ledger
	guarded []vitalLink
}

// Deployment is a parser that is proven and ready for any number of devices, or the reason why not.
type Deployment struct {
	// Result is the first claim that does not hold or, if all do, that about the object.
	*check.Result
	// Gate is the comparison of a spec with its reference, if there is one.
	Gate *check.Result
	// Lockouts are why the outcome is Fails, if there are any.
	Lockouts []Lockout

	candidate *Candidate
}

// Object gives the ELF file that Apply attaches, or nil unless the outcome is Holds.
func (d *Deployment) Object() []byte {
	if d.candidate == nil {
		return nil
	}
	return d.candidate.Proof.Object()
}

// Prepare does all of a deployment that needs neither a device nor privilege. It compiles a spec to
// the variant that the options ask for and proves the bytes, or it proves an object against its
// reference. If the parser is to enforce, it then looks for vital traffic that would be dropped.
func Prepare(ctx context.Context, parser *check.Parser, options PrepareOptions) (*Deployment, error) {
	if err := options.validate(parser); err != nil {
		return nil, err
	}
	p := &preparation{PrepareOptions: options, parser: parser, Deployment: &Deployment{}}
	steps := []func(context.Context) (*check.Result, error){p.gate, p.compile, p.demandInputs, p.lockouts}
	if parser.IsObject() {
		steps = []func(context.Context) (*check.Result, error){p.proveObject, p.lockouts}
	}
	for _, step := range append(steps, p.proveLongFrames, p.describe) {
		result, err := step(ctx)
		if err != nil {
			result, err = check.LimitAsResult(err)
		}
		if err != nil {
			return nil, err
		}
		if result != nil && result.Outcome != cert.Holds {
			p.Result = result
			break
		}
	}
	return p.Deployment, nil
}

// preparation is the work of Prepare. Each step gives the result of its claim, or nil if it has none.
type preparation struct {
	PrepareOptions
	*Deployment
	parser *check.Parser
}

func (o *PrepareOptions) checkOptions(claimed claim.ClaimOptions) check.Options {
	return check.Options{ClaimOptions: claimed, Solver: o.Solver, Progress: o.Progress, Ledger: o.ledger}
}

// comparison is what the options ask of the reference, but for the exports.
func (o *PrepareOptions) comparison() claim.ClaimOptions {
	claimed := claim.ClaimOptions{Compare: o.Compare, Errors: o.Errors, Pair: o.Pair, Ignore: o.Ignore}
	claimed.Assume, claimed.Require = o.Assume, o.Require
	if o.Reference.IsObject() {
		claimed.MaxFrame = o.MaxFrame
	}
	return claimed
}

func (p *preparation) gate(ctx context.Context) (result *check.Result, err error) {
	if p.Reference == nil {
		return nil, nil
	}
	claimed := p.comparison()
	// Having no record is no reason to compare less.
	if p.Compare == claim.CompareFields && claim.ExportsAny(p.Export) {
		claimed.Export = p.Export
	}
	p.Gate, err = check.Compare(ctx, p.Reference, p.parser, p.checkOptions(claimed))
	return p.Gate, err
}

func (p *preparation) exports() []string {
	if len(p.Export) == 0 && !p.handsOn() {
		return []string{claim.ExportNone}
	}
	return p.Export
}

func (p *preparation) compile(ctx context.Context) (*check.Result, error) {
	variant := &object.Variant{
		Enforce:  p.Enforce,
		Next:     p.Next != nil || p.NextSlot,
		Metadata: p.Metadata,
		Offload:  p.Mode == Offload,
	}
	if !p.NoSamples && !variant.Offload {
		variant.SampleEvery = cmp.Or(p.SampleEvery, DefaultSampleEvery)
	}
	if p.CountBy != "" {
		var err error
		variant.CountBy, err = build.ClassesBy(p.parser, p.CountBy)
		if err != nil {
			return nil, err
		}
	}
	options := build.Options{
		Name:     "the deployed object",
		Export:   p.exports(),
		Live:     p.Live,
		MaxFrame: p.MaxFrame,
		Frags:    p.compilesFrags(),
		Hook:     p.Mode.hook(),
		Solver:   p.Solver,
		Progress: p.Progress,
		Ledger:   p.ledger,
	}
	if variant.Offload {
		options.Target = build.NFP // the only NIC whose driver offloads XDP
	}
	built, err := build.Variant(ctx, p.parser, variant, options)
	if err != nil {
		return nil, err
	}
	p.Result = built.Result
	return p.Result, nil
}

func (p *preparation) proveObject(ctx context.Context) (*check.Result, error) {
	variant := p.variantOf(p.parser)
	claimed := p.comparison()
	claimed.Export, claimed.MaxFrame, claimed.Deployed = p.Export, p.MaxFrame, variant != nil
	if variant == nil {
		claimed.FirstBuffer = p.assumedFirstBuffer(p.parser)
	}
	if variant != nil && variant.Offload && len(p.Export) == 0 {
		claimed.Export = []string{claim.ExportNone}
	}
	var err error
	p.Result, err = check.Compare(ctx, p.Reference, p.parser, p.checkOptions(claimed))
	return p.Result, err
}

func (p *preparation) lockouts(ctx context.Context) (result *check.Result, err error) {
	if !p.Enforce {
		return nil, nil
	}
	// A bundle's proofs serve if they are about this link or a wider one.
	wider := slices.IndexFunc(p.guarded, func(link vitalLink) bool { return link.covers(p.link()) })
	if wider >= 0 {
		result, _, err = findLockouts(ctx, p.parser, p.PrepareOptions, p.guarded[wider])
		if result == nil && err == nil {
			return nil, nil
		}
	}
	options := p.PrepareOptions
	if p.guarded != nil {
		options.ledger = nil
	}
	result, p.Lockouts, err = findLockouts(ctx, p.parser, options, p.link())
	return result, err
}

// limitOf is nil while ctx is not done.
func limitOf(ctx context.Context) error {
	if ctx.Err() == nil {
		return nil
	}
	return &diag.LimitError{Message: context.Cause(ctx).Error()}
}
