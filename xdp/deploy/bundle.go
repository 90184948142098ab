package deploy

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/parsegate/parsegate/equiv/cert"
	"github.com/parsegate/parsegate/equiv/check"
	"github.com/parsegate/parsegate/equiv/claim"
)

// A bundle is the line "parsegate bundle VERSION sha256:DIGEST", then the gzip of a bundle as JSON. The digest
// is of all that follows the line.
const (
	bundleMagic   = "parsegate bundle "
	bundleHeading = bundleMagic + "%d sha256:%s\n"
	bundleVersion = 1
	// maxBundleSize bounds the JSON. It is some fifty times that of the largest stock spec.
	maxBundleSize = 512 << 20
)

// bundle is all that Prepare takes and finds. A host runs Prepare again, for its own devices, and
// believes nothing of the ledger that it has not re-checked.
type bundle struct {
	Parser    *claim.Saved   `json:"parser"`
	Reference *claim.Saved   `json:"reference,omitempty"`
	Next      *claim.Saved   `json:"next,omitempty"`
	Options   PrepareOptions `json:"options"`
	// Guarded are the links for which the ledger has the guard's proofs, narrowest first.
	Guarded []vitalLink   `json:"guarded,omitempty"`
	Ledger  *check.Ledger `json:"proofs"`
}

var (
	// A parser that locks out a host on commonLink is not bundled.
	commonLink = vitalLink{MTU: 1500}
	widestLink = vitalLink{MTU: math.MaxUint16, Tags: 2}
)

// otherDevices each change the options as a kind of device does that needs further proofs.
var otherDevices = []func(*PrepareOptions){
	func(o *PrepareOptions) { o.LongFrames = true },
}

// Bundle is Prepare for hosts that are not at hand. If the outcome is Holds, file has the sources, the
// objects, the certificates and the options, for OpenBundle. It needs neither a device nor privilege.
func Bundle(ctx context.Context, parser *check.Parser, options PrepareOptions) (d *Deployment, file []byte, err error) {
	b := &bundle{Options: options, Ledger: new(check.Ledger)}
	options.ledger, options.MTU = b.Ledger, max(options.MTU, commonLink.MTU)
	if options.Mode.IsTC() {
		options.MTU = widestLink.MTU // as Suit has it for every device
	}
	d, err = Prepare(ctx, parser, options)
	if err != nil || d.Outcome != cert.Holds {
		return d, nil, err
	}
	if options.Enforce {
		b.addGuarded(ctx, parser, options)
	}
	// What cannot be proven for such a device is refused there, with the cause.
	options.guarded = b.Guarded
	for _, suit := range slices.Concat(otherDevices, splittingDevices(parser, options)) {
		suited := options
		suit(&suited)
		_, _ = Prepare(ctx, parser, suited)
	}
	if err := limitOf(ctx); err != nil {
		return nil, nil, err
	}
	file, err = b.encode(parser)
	return d, file, err
}

// addGuarded adds, to the link that is proven, that of the largest MTU with as many tags as the parser lets through.
func (b *bundle) addGuarded(ctx context.Context, parser *check.Parser, options PrepareOptions) {
	proven := options.link()
	b.Guarded = []vitalLink{proven}
	for tags := widestLink.Tags; tags >= 0; tags-- {
		wider := vitalLink{widestLink.MTU, tags, proven.Outbound}
		if proven.covers(wider) {
			return
		}
		objection, _, err := findLockouts(ctx, parser, options, wider)
		if objection == nil && err == nil {
			b.Guarded = append(b.Guarded, wider)
			return
		}
	}
}

func (b *bundle) encode(parser *check.Parser) ([]byte, error) {
	var errs [3]error
	b.Parser, errs[0] = save(parser)
	b.Reference, errs[1] = save(b.Options.Reference)
	b.Next, errs[2] = save(b.Options.Next)
	var body bytes.Buffer
	packer := gzip.NewWriter(&body)
	if err := errors.Join(errors.Join(errs[:]...), json.NewEncoder(packer).Encode(b), packer.Close()); err != nil {
		return nil, err
	}
	heading := fmt.Appendf(nil, bundleHeading, bundleVersion, digest(body.Bytes()))
	return append(heading, body.Bytes()...), nil
}

func save(parser *check.Parser) (*claim.Saved, error) {
	if parser == nil {
		return nil, nil
	}
	return parser.Input().Save()
}

// loadSaved loads some parsers together. What is nil stays so.
func loadSaved(saved ...*claim.Saved) ([]*check.Parser, error) {
	isAbsent := func(s *claim.Saved) bool { return s == nil }
	inputs, err := claim.LoadSaved(slices.DeleteFunc(slices.Clone(saved), isAbsent)...)
	if err != nil {
		return nil, err
	}
	parsers := make([]*check.Parser, len(saved))
	for i, s := range saved {
		if s != nil {
			parsers[i], inputs = check.NewParser(inputs[0]), inputs[1:]
		}
	}
	return parsers, nil
}

// IsBundle reports whether a file begins as a bundle does.
func IsBundle(file []byte) bool { return bytes.HasPrefix(file, []byte(bundleMagic)) }

// OpenBundle gives the parser and the options of a bundle, for one call of Deploy or Prepare. That then
// re-checks the bundle's certificates in place of searching.
func OpenBundle(file []byte) (*check.Parser, PrepareOptions, error) {
	b, err := decodeBundle(file)
	if err != nil {
		return nil, PrepareOptions{}, err
	}
	options := b.Options
	options.ledger, options.guarded = b.Ledger, b.Guarded
	options.ledger.IsClosed = true
	pair, pairErr := loadSaved(b.Reference, b.Parser)
	next, nextErr := loadSaved(b.Next)
	if err := errors.Join(pairErr, nextErr); err != nil {
		return nil, PrepareOptions{}, err
	}
	options.Reference, options.Next = pair[0], next[0]
	return pair[1], options, nil
}

func decodeBundle(file []byte) (*bundle, error) {
	var version int
	if _, err := fmt.Sscanf(string(file[:min(len(file), 64)]), bundleMagic+"%d", &version); err != nil {
		return nil, errors.New("it is not a bundle")
	}
	if version > bundleVersion {
		return nil, fmt.Errorf("bundle format %d %w; this one reads up to %d", version, errNewerFormat, bundleVersion)
	}
	_, body, _ := bytes.Cut(file, []byte("\n"))
	if !bytes.HasPrefix(file, fmt.Appendf(nil, bundleHeading, bundleVersion, digest(body))) {
		return nil, errors.New("the bundle is altered or cut short: it does not have the digest in its first line")
	}
	unpacker, err := gzip.NewReader(bytes.NewReader(body))
	if err != nil {
		return nil, fmt.Errorf("the bundle cannot be read: %w", err)
	}
	b := new(bundle)
	decoder := json.NewDecoder(io.LimitReader(unpacker, maxBundleSize))
	// An option that this release does not know could be one that the deployment must not lack.
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(b); err != nil {
		return nil, fmt.Errorf("the bundle cannot be read, and may need a newer parsegate: %w", err)
	}
	if b.Parser == nil || b.Ledger == nil {
		return nil, errors.New("the bundle has no parser or no proofs")
	}
	return b, nil
}
