package audit

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/gopacket"
	"github.com/google/gopacket/layers"

	"github.com/parsegate/parsegate/equiv/cert"
	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/equiv/claim/holes"
	"github.com/parsegate/parsegate/internal/frame"
	"github.com/parsegate/parsegate/internal/testenv"
)

func load(t *testing.T, path string, options claim.LoadOptions) *claim.Input {
	t.Helper()
	inputs, err := claim.Load([]string{path}, []claim.LoadOptions{options})
	if err != nil {
		t.Fatal(err)
	}
	return inputs[0]
}

// compile defines the macros that a list names.
func compile(t *testing.T, source, macros string, options claim.LoadOptions) *claim.Input {
	t.Helper()
	var clang testenv.Clang
	for macro := range strings.FieldsSeq(macros) {
		clang.Flags = append(clang.Flags, "-D"+macro)
	}
	return load(t, clang.CompileFile(t, filepath.Join("testdata", source)), options)
}

func only(program string) (options claim.LoadOptions) {
	options.Program = program
	return options
}

// spec puts a line in front of the source.
func spec(t *testing.T, source, line string) *claim.Input {
	t.Helper()
	path, text := filepath.Join(t.TempDir(), source), testenv.ReadFile(t, filepath.Join("testdata", source))
	if err := os.WriteFile(path, append([]byte(line+"\n"), text...), 0o600); err != nil {
		t.Fatal(err)
	}
	return load(t, path, claim.LoadOptions{})
}

func auditorOf(t *testing.T, input *claim.Input) *auditor {
	t.Helper()
	a, err := newAuditor(t.Context(), input, input.PacketPrograms()[0], rooms[0], Options{})
	if err != nil {
		t.Fatal(err)
	}
	return a
}

func ask(t *testing.T, input *claim.Input, kind holes.Kind) *Answer {
	t.Helper()
	answer, err := auditorOf(t, input).answer(kind)
	if err != nil {
		t.Fatal(err)
	}
	return answer
}

func TestSoundProgramsAreClear(t *testing.T) {
	for name, input := range map[string]*claim.Input{
		"XDP":  compile(t, "firewall.c", "", claim.LoadOptions{}),
		"TC":   compile(t, "firewall.c", "TC", claim.LoadOptions{}),
		"host": load(t, testenv.Root(t, "internal", "stock", "specs", "host.p4"), claim.LoadOptions{}),
	} {
		result, err := Ask(t.Context(), input, Options{})
		if err != nil {
			t.Fatal(err)
		}
		if worst := result.Worst(); worst != nil || len(result.Programs[0].Answers) != len(holes.Kinds()) {
			t.Errorf("%s: %+v", name, worst)
		}
	}
}

func TestPlantedHolesAreFound(t *testing.T) {
	for _, c := range []struct {
		source, macros string
		kind           holes.Kind
		// added is how much longer the twin is on a link.
		added int
	}{
		{"firewall.c", "NO_SERVICE_TAG", holes.PriorityTag, 4},
		{"firewall.c", "PASS_MANY_TAGS", holes.PriorityTag, 4},
		{"firewall.c", "TC TRUST_TAGGED", holes.PriorityTag, 4},
		{"firewall.c", "TC TAGS=0 PASS_MANY_TAGS", holes.PriorityTag, 4},
		{"firewall.c", "NO_OPTIONS", holes.IPv4Options, 4},
		{"firewall.c", "NO_OPTIONS LEAST_LENGTH", holes.IPv4Options, 4},
		{"firewall.c", "PASS_LONG_CHAINS", holes.IPv6Extension, 8},
		{"firewall.c", "PASS_FRAGMENTS", holes.AtomicFragment, 8},
		{"firewall.c", "NO_FRAGMENTS", holes.LaterFragment, 0},
		{"firewall.c", "NO_FRAGMENTS6", holes.LaterFragment, 0},
		{"firewall.c", "NO_CHECKSUM", holes.BrokenChecksum, 0},
		{"firewall.c", "TC NO_CHECKSUM", holes.BrokenChecksum, 0},
		{"firewall.c", "NO_CARRY", holes.BrokenChecksum, 0},
		{"firewall.c", "STALE_HEADROOM", holes.StaleBytes, 0},
		{"firewall.c", "STALE_STACK", holes.StaleBytes, 0},
		{"tunnel.c", "WRAP ONE_FOLD", holes.BrokenChecksum, 0},
		{"tunnel.c", "WRAP NO_ID", holes.StaleBytes, 0},
		{"tunnel.c", "UNWRAP HOP", holes.BrokenChecksum, 0},
		{"tunnel.c", "ALLOW_LIST", holes.IPv4Options, 4},
		{"places.c", "TAGS=1", holes.PriorityTag, 4},
		{"places.c", "TAGS=3", holes.PriorityTag, 4},
		{"places.c", "NO_DESTINATION", holes.IPv6Extension, 8},
		{"tunnel.c", "DISPATCH BLOCK", holes.PriorityTag, 4},
		{"tunnel.c", "RESUM", holes.BrokenChecksum, 0},
	} {
		t.Run(c.macros, func(t *testing.T) {
			answer := ask(t, compile(t, c.source, c.macros, claim.LoadOptions{}), c.kind)
			if answer.Outcome != cert.Fails {
				t.Fatalf("%s: %v %s", c.kind, answer.Outcome, answer.Reason)
			}
			checkFinding(t, answer.Finding, c.added)
		})
	}
}

func checkFinding(t *testing.T, f *Finding, added int) {
	t.Helper()
	if testenv.HaveKernel(t) && !f.Confirmed {
		t.Errorf("not confirmed: %s", f.Confirmation)
	}
	first, last := f.Runs[0].OnWire(), f.Runs[len(f.Runs)-1].OnWire()
	if len(last)-len(first) != added {
		t.Errorf("the twin of %x is %x", first, last)
	}
	if f.Kind == holes.StaleBytes {
		return
	}
	var messages [][]byte
	for _, data := range [][]byte{first, last} {
		if _, isBroken := BrokenHeader(data); isBroken {
			t.Errorf("%x has a wrong header checksum", data)
		}
		packet := gopacket.NewPacket(data, layers.LayerTypeEthernet, gopacket.Default)
		// What a tunnel carries is the sender's affair.
		if ip, _ := packet.NetworkLayer().(*layers.IPv4); ip != nil && ip.Protocol == layers.IPProtocolIPv4 {
			continue
		}
		isCut := packet.Metadata().Truncated
		// gopacket looks for the whole payload length behind a hop-by-hop header.
		if ip, _ := packet.NetworkLayer().(*layers.IPv6); ip != nil && ip.HopByHop != nil {
			isCut = ip.HopByHop.ActualLength+len(ip.Payload) < int(ip.Length)
		}
		if isCut {
			t.Errorf("%x is cut short", data)
		}
		if transport := packet.TransportLayer(); transport != nil {
			messages = append(messages, slices.Concat(transport.LayerContents(), transport.LayerPayload()))
		}
	}
	if len(messages) == 2 && !bytes.Equal(messages[0], messages[1]) {
		t.Errorf("the twins carry %x and %x", messages[0], messages[1])
	}
}

func TestWhatOnlyLooksLikeAHoleIsNone(t *testing.T) {
	for _, c := range []struct {
		source, macros string
		kind           holes.Kind
		// reason is empty if the question is clear.
		reason string
	}{
		{"firewall.c", "RATE", holes.AtomicFragment, ""},
		{"firewall.c", "LEAST_LENGTH", holes.PriorityTag, ""},
		{"firewall.c", "SAMPLE", holes.IPv4Options, "by a hash"},
		{"tunnel.c", "WRAP", holes.BrokenChecksum, ""},
		{"tunnel.c", "WRAP", holes.StaleBytes, ""},
		{"tunnel.c", "UNWRAP", holes.BrokenChecksum, ""},
		{"tunnel.c", "HAND_ON", holes.PriorityTag, "tail call"},
		{"tunnel.c", "HAND_ON", holes.StaleBytes, "tail call"},
		{"places.c", "COPY", holes.BrokenChecksum, "copies"},
		{"places.c", "COPY", holes.IPv4Options, "copies"},
		{"tunnel.c", "HAND_ON ALLOW_LIST", holes.IPv4Options, "tail call"},
		{"tunnel.c", "DISPATCH", holes.PriorityTag, "tail call"},
		{"tunnel.c", "DISPATCH BY_PORT", holes.LaterFragment, "tail call"},
		{"places.c", "MTU", holes.IPv4Options, "length"},
		{"tunnel.c", "PACE", holes.PriorityTag, ""},
	} {
		t.Run(c.macros, func(t *testing.T) {
			answer := ask(t, compile(t, c.source, c.macros, claim.LoadOptions{}), c.kind)
			want := cert.Holds
			if c.reason != "" {
				want = cert.Undecided
			}
			if answer.Outcome != want || !strings.Contains(answer.Reason, c.reason) {
				t.Errorf("%s: %v %s", c.kind, answer.Outcome, answer.Reason)
			}
		})
	}
}

func TestOptionsNarrowTheQuestion(t *testing.T) {
	var empty, onward claim.LoadOptions
	empty.EmptyMaps, onward.Accept = true, []string{"pass", "tail-call"}
	if answer := ask(t, compile(t, "firewall.c", "PASS_LONG_CHAINS", empty), holes.IPv6Extension); answer.Outcome != cert.Holds {
		t.Errorf("with empty maps: %+v", answer)
	}
	if answer := ask(t, compile(t, "tunnel.c", "HAND_ON", onward), holes.PriorityTag); answer.Outcome != cert.Holds {
		t.Errorf("with tail calls accepted: %+v", answer)
	}
}

func TestClearNeedsAProofOfEachCase(t *testing.T) {
	input := compile(t, "firewall.c", "TC", claim.LoadOptions{})
	a, err := newAuditor(t.Context(), input, "firewall", rooms[0], Options{})
	if err != nil {
		t.Fatal(err)
	}
	answer, err := a.answer(holes.AtomicFragment)
	if err != nil || !a.subject.Clears(input, "firewall", holes.AtomicFragment, answer.Evidence) {
		t.Fatal(answer, err)
	}
	if a.subject.Clears(input, "firewall", holes.IPv6Extension, answer.Evidence) {
		t.Error("the proofs clear another question")
	}
	cases := a.subject.Cases(holes.AtomicFragment, 0)
	last := cases[len(cases)-1]
	partial, err := a.check(last, holes.Variation{Partial: true}, true)
	if err != nil || partial.Proof == nil {
		t.Fatal(partial, err)
	}
	for _, proof := range []*cert.Proof{nil, answer.Evidence.Proofs[cases[0]], partial.Proof} {
		answer.Evidence.Proofs[last] = proof
		if a.subject.Clears(input, "firewall", holes.AtomicFragment, answer.Evidence) {
			t.Error("a case is clear without its proof")
		}
	}
}

func TestOneProofCoversAllSizesOfOptions(t *testing.T) {
	input := compile(t, "tunnel.c", "UNWRAP", claim.LoadOptions{})
	a, err := newAuditor(t.Context(), input, "tunnel", rooms[0], Options{})
	if err != nil {
		t.Fatal(err)
	}
	cases := a.subject.Cases(holes.BrokenChecksum, 0)
	proofs, evidence := map[holes.Case]*cert.Proof{}, holes.Evidence{Proofs: map[holes.Case]*cert.Proof{}}
	for _, c := range cases {
		if proofs[c.Wider()] == nil {
			proofs[c.Wider()] = a.prove(c.Wider(), holes.Variation{Sum: holes.Untouched})
		}
		evidence.Proofs[c] = proofs[c.Wider()]
	}
	if len(proofs) != 2*(holes.MaxTags+1) || !a.subject.Clears(input, "tunnel", holes.BrokenChecksum, evidence) {
		t.Fatalf("the wider cases give %v", proofs)
	}
	evidence.Proofs[cases[0]] = evidence.Proofs[cases[1]]
	if a.subject.Clears(input, "tunnel", holes.BrokenChecksum, evidence) {
		t.Error("a proof about options clears a header without any")
	}
}

func TestPatienceEndsTheQuestions(t *testing.T) {
	result, err := Ask(t.Context(), compile(t, "firewall.c", "", claim.LoadOptions{}), Options{Patience: 1})
	if err != nil || result.Worst() == nil {
		t.Fatal(result, err)
	}
	for _, answer := range result.Programs[0].Answers {
		if answer.Outcome != cert.Holds && !strings.Contains(answer.Reason, "given up") {
			t.Errorf("%s: %s", answer.Kind, answer.Reason)
		}
	}
}

func TestTailCallsAreFollowed(t *testing.T) {
	for _, c := range []struct {
		macros string
		want   cert.Outcome
	}{
		{"", cert.Holds},
		{"TAGGED", cert.Holds},
		{"HOLE", cert.Fails},
		{"HOLE TAGGED", cert.Fails},
		{"HOLE SECTIONS", cert.Fails},
		{"HOLE ANY_SLOT", cert.Fails},
		{"HOLE IN_FUNCTION", cert.Fails},
		// These take a second round.
		{"LONG", cert.Holds},
		{"HOLE LONG", cert.Fails},
		// The slot is not filled, is claimed twice, or leads back to the first program.
		{"VACANT", cert.Undecided},
		{"TAGGED TWICE", cert.Undecided},
		{"BACK", cert.Undecided},
	} {
		t.Run(c.macros, func(t *testing.T) {
			result, err := Ask(t.Context(), compile(t, "chain.c", c.macros, only("entry")), Options{})
			if err != nil {
				t.Fatal(err)
			}
			program := result.Programs[0]
			answer := program.Answers[slices.Index(holes.Kinds(), holes.IPv4Options)]
			if answer.Outcome != c.want || c.want == cert.Undecided && !strings.Contains(answer.Reason, "tail call") {
				t.Fatalf("%v %s", answer.Outcome, answer.Reason)
			}
			if !slices.Contains(program.Notes, "slot 1 of next holds filter, as the object says") {
				t.Errorf("the notes are %q", program.Notes)
			}
			if answer.Finding != nil {
				checkFinding(t, answer.Finding, 4)
			}
		})
	}
}

func TestATaggedSlotIsFilledEvenIfMapsAreEmpty(t *testing.T) {
	options := only("entry")
	options.EmptyMaps = true
	// The first round has no room for the filter.
	answer := ask(t, compile(t, "chain.c", "HOLE LONG TAGGED", options), holes.IPv4Options)
	if answer.Outcome != cert.Undecided {
		t.Errorf("%+v", answer)
	}
}

func TestEachProgramOfAChainSeesItsOwnClocks(t *testing.T) {
	for macros, isClear := range map[string]bool{"": true, "TYPE": false} {
		answer := ask(t, compile(t, "clocks.c", macros, only("entry")), holes.IPv4Options)
		if (answer.Outcome == cert.Holds) != isClear {
			t.Errorf("%q: %v %s", macros, answer.Outcome, answer.Reason)
		}
	}
}

func TestAFindingNamesTheSlotOfItsProgram(t *testing.T) {
	answer := ask(t, compile(t, "chain.c", "HOLE", only("filter")), holes.IPv4Options)
	if f := answer.Finding; f == nil || len(f.Slots) != 1 || f.Slots[0].Map != "next" || f.Slots[0].Index != 1 {
		t.Errorf("%+v", answer)
	}
}

func TestRoutesAreArranged(t *testing.T) {
	testenv.NeedKernel(t)
	for _, result := range []string{"SUCCESS", "BLACKHOLE", "UNREACHABLE", "PROHIBIT", "NOT_FWDED", "FWD_DISABLED", "NO_NEIGH"} {
		for _, family := range []string{"", " IPV6"} {
			macros := "ROUTE=BPF_FIB_LKUP_RET_" + result + family
			answer := ask(t, compile(t, "places.c", macros, claim.LoadOptions{}), holes.PriorityTag)
			if answer.Finding == nil || !answer.Finding.Confirmed {
				t.Errorf("%s: %+v", macros, answer)
			}
		}
	}
	// No kernel gives this.
	answer := ask(t, compile(t, "places.c", "ROUTE=77", claim.LoadOptions{}), holes.PriorityTag)
	if answer.Outcome != cert.Undecided || !strings.Contains(answer.Reason, "bpf_fib_lookup") {
		t.Errorf("%+v", answer)
	}
}

func TestAFindingSaysWhereTheNetworkHeaderMustBe(t *testing.T) {
	answer := ask(t, compile(t, "places.c", "MARK", claim.LoadOptions{}), holes.BrokenChecksum)
	if answer.Finding == nil || !slices.Contains(answer.Finding.Needs, headerAtTag) {
		t.Errorf("%+v", answer)
	}
}

func TestASpecMayReadAnyNumberOfTags(t *testing.T) {
	for macro, isClear := range map[string]bool{"": true, "#define GIVE_UP 3": false, "#define GIVE_UP 60": false} {
		a := auditorOf(t, spec(t, "tags.p4", macro))
		deep := holes.Case{Kind: holes.PriorityTag, Tags: 2, IsDeep: true}
		if proof := a.prove(deep, holes.Variation{Idle: true}); (proof != nil) != isClear {
			t.Errorf("%q: the proof that further tags do nothing is %v", macro, proof)
		}
		if !isClear {
			continue
		}
		if answer, err := a.answer(holes.PriorityTag); err != nil || answer.Outcome != cert.Holds {
			t.Error(answer, err)
		}
	}
}

func TestALoopOverTagsMayFilterByID(t *testing.T) {
	for macro, want := range map[string]cert.Outcome{"": cert.Holds, "#define TRUST_ZERO": cert.Fails} {
		if answer := ask(t, spec(t, "vlans.p4", macro), holes.PriorityTag); answer.Outcome != want {
			t.Errorf("%q: %v %s", macro, answer.Outcome, answer.Reason)
		}
	}
	// A tag of id 0 pushes a closed VLAN's out of sight, deeper than the case's own tags go.
	a := auditorOf(t, spec(t, "vlans.p4", "#define ONLY_FIRST 3"))
	deep := holes.Case{Kind: holes.PriorityTag, Tags: 2, IsDeep: true}
	found, err := a.check(deep, holes.Variation{Idle: true, Admitted: true}, false)
	if err != nil || found.Proof != nil || len(found.Witnesses) == 0 {
		t.Errorf("that further tags do nothing: %+v, %v", found, err)
	}
}

func TestASpecMayPassEveryTaggedFrame(t *testing.T) {
	const source = `#include <core.p4>
		parser P(packet_in p) {
			state start { transition select(p.lookahead<bit<112>>()[15:0]) { 0x0101: reject; default: accept; } }
		}`
	input := testenv.Must(claim.LoadBytes("types.p4", []byte(source), claim.LoadOptions{}))(t)
	if answer := ask(t, input, holes.PriorityTag); answer.Outcome != cert.Holds {
		t.Errorf("%v %s", answer.Outcome, answer.Reason)
	}
}

func TestATagMayHideAnotherProtocolsHeaders(t *testing.T) {
	answer := ask(t, spec(t, "probes.p4", ""), holes.PriorityTag)
	if answer.Finding == nil || answer.Finding.Runs[0].Run.Exit.Reason != "StackOutOfBounds" {
		t.Errorf("%+v", answer)
	}
}

func TestOnlySomePathsMayMendTheChecksum(t *testing.T) {
	for program, sum := range map[string]holes.Sum{"remark": holes.Either, "translate": holes.Kept} {
		a := auditorOf(t, compile(t, "rewrite.c", "", only(program)))
		if a.prove(holes.Case{Kind: holes.BrokenChecksum, Network: holes.IPv4}, holes.Variation{Sum: sum}) == nil {
			t.Errorf("%s: no proof", program)
		}
		answer := ask(t, compile(t, "rewrite.c", "HOLE", only(program)), holes.BrokenChecksum)
		if answer.Finding == nil {
			t.Fatalf("%s: %+v", program, answer)
		}
		checkFinding(t, answer.Finding, 0)
	}
}

func TestAFindingAboutFragmentsDropsOnlyOne(t *testing.T) {
	answer := ask(t, compile(t, "places.c", "TWO_DROPS", claim.LoadOptions{}), holes.LaterFragment)
	passes := func(r *Run) bool { return r.Run.Exit.Reason == "XDP_PASS" }
	if answer.Finding == nil || !slices.ContainsFunc(answer.Finding.Runs, passes) {
		t.Errorf("%+v", answer)
	}
}

func TestXDPFilterTakesPortsFromLaterFragments(t *testing.T) {
	paths, _ := filepath.Glob("/usr/lib/*/bpf/xdpfilt_alw_udp.o")
	if len(paths) == 0 {
		testenv.Missing(t, "the objects of Debian's xdp-tools")
	}
	answer := ask(t, load(t, paths[0], claim.LoadOptions{}), holes.LaterFragment)
	if answer.Outcome != cert.Fails {
		t.Fatal(answer)
	}
	checkFinding(t, answer.Finding, 0)
	first, second := answer.Finding.Runs[0].Frame, answer.Finding.Runs[1].Frame
	ip, _ := gopacket.NewPacket(first, layers.LayerTypeEthernet, gopacket.Default).NetworkLayer().(*layers.IPv4)
	headers := frame.EthernetSize + frame.IPv4Size
	if ip == nil || ip.FragOffset == 0 || ip.Protocol != layers.IPProtocolUDP || !bytes.Equal(first[:headers], second[:headers]) {
		t.Errorf("the fragments are %x and %x", first, second)
	}
}
