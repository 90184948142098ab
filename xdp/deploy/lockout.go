package deploy

import (
	"context"
	_ "embed"
	"fmt"
	"slices"
	"strings"

	"github.com/parsegate/parsegate/equiv/cert"
	"github.com/parsegate/parsegate/equiv/check"
	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/internal/option"
)

//go:embed lockout.p4
var lockoutSource []byte

// vitalKind is a parser of lockoutSource, whose name has "_" for "-".
type vitalKind struct {
	name, what string
	overIP     bool
}

var vitalKinds = []vitalKind{
	{"arp", "ARP", false},
	{"nd", "IPv6 neighbour discovery", true},
	{"mld", "IPv6 multicast listener discovery", true},
	{"lacp", "LACP", false},
	{"lldp", "LLDP", false},
	{"dhcp", "DHCP", true},
	{"ssh", "SSH", true},
	{"too-big", `ICMP "too big"`, true},
}

// rareForm is a legal form of IP that many sites drop on purpose. It has a name of its own, so that
// leave to drop it does not end the guard over the ordinary form.
type rareForm struct {
	name, what string
	// without is the macro that leaves it out of lockoutSource.
	without string
}

var (
	ipOptions = rareForm{"ip-options", "with IP options or extension headers", "NO_IP_OPTIONS"}
	fragments = rareForm{"fragments", "in fragments", "NO_FRAGMENTS"}
	rareForms = []rareForm{ipOptions, fragments}
)

// allKinds, in PrepareOptions.AllowDrop, stands for every kind.
const allKinds = "all"

// VitalKinds names the kinds of traffic that an enforcing parser may drop only with leave.
func VitalKinds() (names []string) {
	for _, kind := range vitalKinds {
		names = append(names, kind.name)
	}
	for _, form := range rareForms {
		names = append(names, form.name)
	}
	return names
}

// Lockout is a well-formed packet, of a kind that keeps a machine reachable, that a parser drops.
type Lockout struct {
	// Kind is one of VitalKinds, and What the same in words.
	Kind, What string
	Packet     []byte
	// Reason is the P4 error or the action, and Place where in the source it arises.
	Reason, Place string
}

func checkKinds(allowed []string) error {
	for _, name := range allowed {
		if name != allKinds && !slices.Contains(VitalKinds(), name) {
			kinds := strings.Join(VitalKinds(), ", ")
			return fmt.Errorf("%s: the kinds are %s and %s", option.AllowDrop.With(name), kinds, allKinds)
		}
	}
	return nil
}

// lockoutSearch looks for vital traffic that one parser drops.
type lockoutSearch struct {
	spec    *check.Parser
	link    vitalLink
	options PrepareOptions
	// leftOut are the rare forms that may be dropped, or that have been reported already.
	leftOut  []rareForm
	lockouts []Lockout
	// first is the first result that fails or, if none does, the first that is undecided.
	first *check.Result
}

// findLockouts asks, for each kind that is not allowed, whether the deployed parser drops any packet of it.
// The result is nil only if it is proven of each that it does not.
func findLockouts(
	ctx context.Context, parser *check.Parser, options PrepareOptions, link vitalLink,
) (*check.Result, []Lockout, error) {
	if slices.Contains(options.AllowDrop, allKinds) {
		return nil, nil, nil
	}
	spec, err := guardSubject(parser, options)
	if err != nil {
		return nil, nil, err
	}
	s := &lockoutSearch{spec: spec, link: link, options: options}
	for _, form := range rareForms {
		if slices.Contains(options.AllowDrop, form.name) {
			s.leftOut = append(s.leftOut, form)
		}
	}
	for _, kind := range vitalKinds {
		if slices.Contains(options.AllowDrop, kind.name) {
			continue
		}
		if err := s.examine(ctx, kind); err != nil {
			return nil, nil, err
		}
	}
	order := VitalKinds()
	slices.SortFunc(s.lockouts, func(x, y Lockout) int {
		return slices.Index(order, x.Kind) - slices.Index(order, y.Kind)
	})
	return s.first, s.lockouts, nil
}

// examine reports a kind if its ordinary form is dropped, and else each rare form of it that is.
func (s *lockoutSearch) examine(ctx context.Context, kind vitalKind) error {
	// Most specs read no list of options, and for them this settles it.
	whole, err := s.ask(ctx, kind, s.leftOut, outline.macros...)
	if err != nil || whole.Outcome == cert.Holds {
		return err
	}
	ordinary, err := s.decide(ctx, kind, rareForms)
	if err != nil {
		return err
	}
	if ordinary.Outcome != cert.Holds {
		s.report(ordinary, kind.name, kind.what)
		return nil
	}
	if !kind.overIP {
		return nil
	}
	return s.examineForms(ctx, kind)
}

// examineForms reports the rare forms of a kind that are dropped. Each turn leaves out one more.
func (s *lockoutSearch) examineForms(ctx context.Context, kind vitalKind) error {
	for len(s.leftOut) < len(rareForms) {
		result, err := s.decide(ctx, kind, s.leftOut)
		if err != nil || result.Outcome == cert.Holds {
			return err
		}
		form := ipOptions
		if slices.Contains(s.leftOut, ipOptions) {
			form = fragments
		}
		// A packet can have both forms though only one is the cause, so options are tried alone.
		if len(s.leftOut) == 0 {
			alone, err := s.decide(ctx, kind, []rareForm{fragments})
			if err != nil {
				return err
			}
			if alone.Outcome == cert.Holds {
				form = fragments
			} else {
				result = alone
			}
		}
		s.report(result, form.name, kind.what+" "+form.what)
		s.leftOut = append(s.leftOut, form)
	}
	return nil
}

// grammar is one way to read lockoutSource. One that accepts less than the kind can give no proof,
// and one that accepts more no packet.
type grammar struct {
	macros          []string
	proves, refutes bool
}

var outline = grammar{macros: []string{"OUTLINE_IP", "OUTLINE_PAYLOAD"}, proves: true}

// grammars has the quick questions first. Loops are hard on the search, the more so one after
// another, and checksums are hard on the solver.
var grammars = []grammar{
	outline,
	{macros: []string{"BRIEF"}, refutes: true},
	{macros: []string{"OUTLINE_IP"}, proves: true},
	{macros: []string{"OUTLINE_PAYLOAD"}, proves: true},
	{proves: true, refutes: true},
	{macros: []string{"BRIEF", "CHECKSUM"}, refutes: true},
	{macros: []string{"CHECKSUM"}, proves: true, refutes: true},
}

// decide gives a proof that the spec accepts all of a kind, or a packet with right checksums that it
// rejects, or else the reason why not.
func (s *lockoutSearch) decide(ctx context.Context, kind vitalKind, leftOut []rareForm) (*check.Result, error) {
	var result *check.Result
	readsChecksum := false
	for _, g := range grammars {
		if readsChecksum && !slices.Contains(g.macros, "CHECKSUM") {
			continue
		}
		var err error
		result, err = s.ask(ctx, kind, leftOut, g.macros...)
		switch {
		case err != nil:
			return nil, err
		case result.Outcome == cert.Holds && g.proves, result.Outcome == cert.Undecided && g.proves && g.refutes:
			return result, nil
		case result.Outcome == cert.Fails && g.refutes:
			stillDropped, err := sealWitness(result)
			if err != nil || stillDropped {
				return result, err
			}
			readsChecksum = true
		}
	}
	result.Outcome, result.Witnesses = cert.Undecided, nil
	result.Reason = "its verdict depends on the checksum of TCP, UDP or ICMP"
	return result, nil
}

// ask checks that the spec accepts whatever a kind's parser does.
func (s *lockoutSearch) ask(
	ctx context.Context, kind vitalKind, leftOut []rareForm, macros ...string,
) (*check.Result, error) {
	vital, err := kind.load(s.link, leftOut, macros...)
	if err != nil {
		return nil, err
	}
	claimed := claim.ClaimOptions{Compare: claim.CompareVerdict, Assume: []string{"left.accepted"}}
	if s.spec.IsObject() {
		claimed.Ignore, claimed.MaxFrame = []string{claim.IgnorePacket}, s.link.MTU+frameOverhead
		claimed = claimed.Ignoring(claim.ClaimOptions{Ignore: s.options.Ignore}.IgnoredDoubts())
	}
	return check.Compare(ctx, vital, s.spec, s.options.checkOptions(claimed))
}

// load gives the kind's parser.
func (k vitalKind) load(link vitalLink, leftOut []rareForm, macros ...string) (*check.Parser, error) {
	var options claim.LoadOptions
	options.Parser = strings.ReplaceAll(k.name, "-", "_")
	options.Defines = []string{fmt.Sprint("MTU=", link.MTU), fmt.Sprint("TAGS=", link.Tags)}
	options.Defines = append(options.Defines, macros...)
	if link.Outbound {
		options.Defines = append(options.Defines, "OUTBOUND")
	}
	for _, form := range leftOut {
		options.Defines = append(options.Defines, form.without)
	}
	return check.LoadBytes("well-formed "+k.name, lockoutSource, options)
}

func (s *lockoutSearch) report(result *check.Result, name, what string) {
	if result.Outcome == cert.Fails {
		witness := result.Witnesses[0]
		run := witness.Runs[claim.Right]
		place := result.Claim.Automata[claim.Right].Nodes[run.End].Pos
		s.lockouts = append(s.lockouts, Lockout{name, what, witness.Packet, run.Exit.Reason, place.String()})
	} else {
		result.Reason = fmt.Sprintf("could not tell whether %s drops %s (%s takes the risk): %s",
			s.spec.Name(), what, option.AllowDrop.With(name), result.Reason)
	}
	if s.first == nil || s.first.Outcome == cert.Undecided && result.Outcome == cert.Fails {
		s.first = result
	}
}
