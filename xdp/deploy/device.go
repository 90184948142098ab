package deploy

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/parsegate/parsegate/equiv"
	"github.com/parsegate/parsegate/equiv/cert"
	"github.com/parsegate/parsegate/equiv/check"
	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/equiv/claim/tags"
	"github.com/parsegate/parsegate/hw"
)

// This file is the part of Prepare that looks ahead to the device. delivery.go holds its results
// against a device.

// Suit widens the options to take in what a device delivers. Call it for each device, once Mode is set.
func (o *PrepareOptions) Suit(nic *hw.NIC) {
	o.Tagged = o.Tagged || nic.HasVLANs
	o.DoubleTagged = o.DoubleTagged || nic.HasStackedVLANs
	o.MTU = max(o.MTU, nic.MTU)
	o.suitBuffers(nic)
	if len(mergers(nic, o.Mode)) > 0 {
		o.LongFrames = true
		o.MTU = math.MaxUint16
	}
}

// longestPacket is the longest IP packet that vital traffic can have.
func (o *PrepareOptions) longestPacket() int {
	// RFC 8200 lets no link have less, and every kind fits.
	const leastMTU = 1280
	mtu := cmp.Or(o.MTU, cmp.Or(o.MaxFrame, claim.DefaultMaxFrame)-frameOverhead)
	return min(max(mtu, leastMTU), math.MaxUint16)
}

func (o *PrepareOptions) mostTags() int {
	switch {
	case o.DoubleTagged:
		return 2
	case o.Tagged:
		return 1
	default:
		return 0
	}
}

// proveLongFrames tries to extend the proof about the object to every frame that the kernel can
// make. If that fails the first proof stands, and preflight refuses a device that delivers such frames.
func (p *preparation) proveLongFrames(ctx context.Context) (*check.Result, error) {
	if p.Mode != Generic && !p.Mode.IsTC() && !p.LongFrames {
		return nil, nil
	}
	if terms, err := claim.ParseTerms(p.Statement.Terms()); err != nil || terms.MaxFrame >= claim.LongestFrame {
		return nil, err
	}
	mayCompileAgain := !p.parser.IsObject() && p.MaxFrame == 0
	retries := retriesForLongFrames
	if mayCompileAgain {
		retries = 0
	}
	result, err := checkLongFrames(ctx, p.Proof, retries, p.checkOptions(claim.ClaimOptions{}))
	if err != nil {
		return nil, err
	}
	if result.Outcome != cert.Holds && mayCompileAgain {
		result = p.compileFarReaching(ctx)
	}
	if result == nil || result.Outcome != cert.Holds {
		return nil, limitOf(ctx)
	}
	p.Result, p.MaxFrame = result, claim.LongestFrame
	return nil, nil
}

// compileFarReaching tries code that reads as far into a frame as the verifier lets it. That is right
// for every frame if the spec never reads further. The result is nil if there is no such code.
func (p *preparation) compileFarReaching(ctx context.Context) *check.Result {
	const farthest = math.MaxInt16
	far := *p
	far.Deployment, far.MaxFrame = &Deployment{}, farthest
	built, err := far.compile(ctx)
	if err != nil || built.Outcome != cert.Holds {
		return nil
	}
	result, err := checkLongFrames(ctx, built.Proof, retriesForLongFrames, p.checkOptions(claim.ClaimOptions{}))
	if err != nil {
		return nil
	}
	return result
}

// retriesForLongFrames lets the search get to its second strategy, which counts the turns of a bounded
// loop.
const retriesForLongFrames = 1

// leastRetrySteps is a second or two. The retries get as many steps as the first strategy took, and at least these.
const leastRetrySteps = 50_000

// checkLongFrames asks what is proven of an object again, for frames of up to claim.LongestFrame. Only a
// proof is of use, and a frame of tens of kilobytes is slow to find, so it looks for none. It gives up after
// a count of retries or of steps, so the answer does not depend on how busy the host is.
func checkLongFrames(
	ctx context.Context, proof *cert.Proof, retries int, options check.Options,
) (*check.Result, error) {
	proven := proof.Statement()
	terms, err := claim.ParseTerms(proven.Terms())
	if err != nil {
		return nil, err
	}
	options.ClaimOptions = terms.ClaimOptions
	options.MaxFrame = claim.LongestFrame
	options.ProofOnly = true
	spec, code := check.NewParser(proven.Input(claim.Left)), check.NewParser(proven.Input(claim.Right))

	ctx, giveUp := context.WithCancel(ctx)
	defer giveUp()
	progress := options.Progress
	firstSteps := 0
	options.Progress = func(stats equiv.Stats) {
		if stats.FailedStrategies == 0 {
			firstSteps = stats.Steps
		}
		if stats.FailedStrategies > retries || stats.Steps-firstSteps > max(firstSteps, leastRetrySteps) {
			giveUp()
		}
		if progress != nil {
			progress(stats)
		}
	}
	return check.Compare(ctx, spec, code, options)
}

// tagsThatMatter gives the EtherTypes of the tags whose stripping in front of a proven object is not
// proven to be harmless.
func tagsThatMatter(ctx context.Context, proof *cert.Proof, options check.Options) (matter []uint16) {
	// Two objects agree on whatever frame they are shown. Only a spec says what the wire holds.
	if proof.Statement().Whole() != nil {
		return nil
	}
	for _, tag := range []uint16{CustomerTag, ServiceTag} {
		// The first are quick either way. Twins takes as long as comparing the spec with itself.
		excuses := append(tags.Unread(proof.Statement(), tag), tags.Twins(proof.Statement(), tag))
		isProven := func(excuse *claim.Statement) bool {
			options.Label = fmt.Sprintf("excuse %d for the tag %#x", slices.Index(excuses, excuse), tag)
			return check.Proves(ctx, excuse, options)
		}
		if !slices.ContainsFunc(excuses, isProven) {
			matter = append(matter, tag)
		}
	}
	return matter
}

// catchUpTime bounds how long catchUp can hold up a boot. It is well within the 90 s that systemd
// usually gives a service.
const catchUpTime = 30 * time.Second

// catchUp proves what a stored parser lacks for a device. An earlier release did not ask it, or the
// device has changed since. What cannot be proven is left for preflight to refuse.
func (d *Description) catchUp(nic *hw.NIC, proof *cert.Proof) {
	ctx, cancel := context.WithTimeout(context.Background(), catchUpTime)
	defer cancel()
	if !d.Mode.IsTC() && len(hiddenTags(nic, d)) > 0 {
		d.VLANTags = tagsThatMatter(ctx, proof, check.Options{})
	}
	if d.MaxFrame < claim.LongestFrame && len(mergers(nic, d.Mode)) > 0 {
		result, err := checkLongFrames(ctx, proof, retriesForLongFrames, check.Options{})
		if err == nil && result.Outcome == cert.Holds {
			d.MaxFrame, d.Compared = claim.LongestFrame, result.Compared
		}
	}
}
