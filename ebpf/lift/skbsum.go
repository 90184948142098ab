package lift

import (
	"math"

	"github.com/cilium/ebpf/asm"

	"github.com/parsegate/parsegate/equiv/ir/term"
)

// The helpers that mend checksums in the packet, and what an sk_buff knows of them. They follow
// include/net/checksum.h and net/core/utils.c.

// sumHistoryName is a digest of all that was done to skb->csum, of which bpf_csum_update shows all 32 bits.
const sumHistoryName = "csum.history"

func (m *machine) sumIs(kind int) *term.Term { return m.is(m.state(ipSummed), kind) }

// changeSum adds words to skb->csum where a condition holds, or takes them away if sign is -1. They come
// from an offset in the packet. An odd one puts each byte in the other place of its half.
func (m *machine) changeSum(when *term.Term, sign int, offset *term.Term, words ...value) {
	b := m.b
	if when.IsZero() {
		return
	}
	isOdd, plain := b.Slice(offset, 0, 1), bitsOf(words)
	old, history := m.field(csumChange), m.location(sumHistoryName)
	// Byte by byte, stores of any widths and in any order give the same term.
	amount := func(parity int) *term.Term {
		var bytes []*term.Term
		var weights []uint64
		for _, word := range plain {
			for i := range wordSize {
				bytes = append(bytes, b.Slice(word, 8*i, 8))
				weights = append(weights, uint64(sign<<(8*((i+parity)%2))))
			}
		}
		return b.Sum(wordBits, 0, bytes, weights)
	}
	change := m.onlyIf(when, b.Ite(isOdd, amount(1), amount(0)))
	m.setField(csumChange, m.derived(b.Add(old.bits, change), append(words, old)...))
	if m.showsSum {
		step := m.digest(m.digest(m.now(history), m.number(sign), isOdd), plain...)
		m.set(history, m.derived(b.Ite(when, step, m.now(history)), append(words, m.get(history))...))
	}
}

// packetWords gives size bytes of the packet, of which there are at most most.
func (m *machine) packetWords(offset, size *term.Term, most int) []value {
	sure := int(min(m.bounds.of(size).low, uint64(most)))
	return m.wordsWithin(size, sure, most, func(at, count int) value {
		return m.loadPacket(m.b.AddConst(offset, int64(at)), count)
	})
}

// addToSum is __skb_postpush_rcsum, for bytes that the packet has gained.
func (m *machine) addToSum(when, offset, size *term.Term, most int) {
	if !when.IsZero() {
		m.changeSum(when, 1, offset, m.packetWords(offset, size, most)...)
	}
}

// takeFromSum is __skb_postpull_rcsum, for bytes that the packet is about to lose.
func (m *machine) takeFromSum(when, offset, size *term.Term, most int) {
	if !when.IsZero() {
		m.changeSum(when, -1, offset, m.packetWords(offset, size, most)...)
		m.dropStrandedSum(when)
	}
}

// dropStrandedSum gives up a checksum that was left to the device, once its start is cut off.
func (m *machine) dropStrandedSum(when *term.Term) {
	isStranded := m.bounds.settle(m.b.Slt(m.state(csumStart), m.head()))
	m.setState(ipSummed, m.b.And(when, isStranded, m.sumIs(sumPartial)), m.number(sumNone))
}

// forgetVerification is __skb_reset_checksum_unnecessary.
func (m *machine) forgetVerification(when *term.Term) {
	m.setState(csumLevel, when, m.number(0))
	m.setState(ipSummed, m.b.And(when, m.sumIs(sumUnnecessary)), m.number(sumNone))
}

func (m *machine) updateSum() value {
	if !m.ask(m.sumIs(sumComplete)) {
		return m.failure(errnoUnsupported)
	}
	m.changeSum(m.b.Bool(true), 1, m.number(0), m.extract(m.register(asm.R2), 0, 4))
	history := m.get(m.location(sumHistoryName))
	return m.derived(m.surrounding("skb->csum", 32, history.bits), history)
}

func (m *machine) changeSumLevel() value {
	const query, increase, decrease, reset, maxLevel = 0, 1, 2, 3, 3
	b := m.b
	asked, level := m.argument64(asm.R2), m.state(csumLevel)
	isVerified, isUnchecked := m.sumIs(sumUnnecessary), m.sumIs(sumNone)
	rises, falls := m.is(asked, increase), m.is(asked, decrease)

	m.setState(csumLevel, b.And(rises, isVerified, b.Not(m.is(level, maxLevel))), b.AddConst(level, 1))
	m.setState(ipSummed, b.And(rises, isUnchecked), m.number(sumUnnecessary))
	m.setState(csumLevel, b.And(falls, b.Not(m.is(level, 0))), b.AddConst(level, -1))
	m.forgetVerification(b.Or(m.is(asked, reset), b.And(falls, m.is(level, 0))))

	answer := m.onlyIf(m.is(asked, query), b.Ite(isVerified, level, m.failure(errnoAccess).bits))
	return number(b.Ite(b.Ule(asked, m.number(reset)), answer, m.failure(errnoInvalid).bits))
}

// replacement is a call of bpf_l3_csum_replace or bpf_l4_csum_replace.
type replacement struct {
	offset, flags *term.Term
	// size is 2 or 4 for a field that went from one value to another, and 0 if to is the difference.
	size     *term.Term
	from, to value
	// check is the checksum before the call.
	check value
	// isValid says that the size is one of those, and suits from.
	isValid *term.Term
}

const sizeFlags = 0xf

// startReplacement reads the arguments, and asks whether the checksum can be reached.
func (m *machine) startReplacement(badFlags *term.Term) (r replacement, failure value, failed bool) {
	b := m.b
	r.offset, r.flags = m.argument32(asm.R2), m.argument64(asm.R5)
	r.size = b.And(r.flags, m.number(sizeFlags))
	isDifference := m.is(r.size, 0)
	r.isValid = b.Or(m.is(r.size, 2), m.is(r.size, 4))
	if !isDifference.IsZero() {
		r.isValid = b.Or(r.isValid, b.And(isDifference, m.is(m.argument64(asm.R3), 0)))
	}
	operand := func(register asm.Register) value {
		if m.is(r.size, 2).IsOnes() {
			return m.extract(m.register(register), 0, 2)
		}
		whole := m.extract(m.register(register), 0, 4)
		return m.derived(b.Ite(m.is(r.size, 2), m.extract(whole, 0, 2).bits, whole.bits), whole)
	}
	r.from, r.to, r.check = operand(asm.R3), operand(asm.R4), m.loadPacket(r.offset, 2)
	misplaced := b.Or(b.Ult(m.number(math.MaxUint16), r.offset), m.hasFlag(r.offset, 1))
	failure, failed = m.fails(
		obstacle{badFlags, errnoInvalid},
		obstacle{b.Or(misplaced, m.cannotWrite(b.AddConst(r.offset, 2))), errnoFault},
	)
	if !failed {
		m.makeWritable(b.AddConst(r.offset, 2))
	}
	return r, failure, failed
}

// difference is to less from, as a sum of halves. Taking away 32 bits makes it positive.
func (m *machine) difference(r replacement) *term.Term {
	taken := m.b.Sub(m.number(2*allOnes), m.sumOfHalves(r.from.bits))
	return m.b.Add(m.sumOfHalves(r.to.bits), m.onlyIf(m.b.Not(m.is(r.size, 0)), taken))
}

// mended is equation 3 of RFC 1624. The kernel complements the checksum in 32 bits, which adds a half
// of ones, so the sum is never zero.
func (m *machine) mended(r replacement) *term.Term {
	complement := m.b.Sub(m.number(2*allOnes), r.check.bits)
	return m.b.Not(m.fold(m.b.Add(complement, m.difference(r))))
}

// finishReplacement stores the new checksum where the arguments are valid. An error is no error where
// the call skips its work.
func (m *machine) finishReplacement(r replacement, check, skips *term.Term) value {
	b := m.b
	check = b.Ite(b.And(r.isValid, b.Not(skips)), check, b.Slice(r.check.bits, 0, halfBits))
	m.storePacket(r.offset, 2, m.derived(check, r.check, r.from, r.to))
	return number(m.onlyIf(b.Not(b.Or(r.isValid, skips)), m.failure(errnoInvalid).bits))
}

func (m *machine) replaceNetworkSum() value {
	b := m.b
	r, failure, failed := m.startReplacement(m.hasFlag(m.argument64(asm.R5), ^sizeFlags))
	if failed {
		return failure
	}
	// A field of two bytes is summed in 16 bits, without those halves of ones.
	short := b.Add(b.Sub(m.number(2*allOnes), b.Add(r.check.bits, r.from.bits)), r.to.bits)
	return m.finishReplacement(r, b.Ite(m.is(r.size, 2), b.Not(m.fold(short)), m.mended(r)), b.Bool(false))
}

func (m *machine) replaceTransportSum() value {
	const pseudoHeader, mangledZero, enforce, ipv6 = 1 << 4, 1 << 5, 1 << 6, 1 << 7
	b := m.b
	flags := m.argument64(asm.R5)
	tooNew := b.And(m.hasFlag(flags, ipv6), m.unusual("whether the kernel lacks BPF_F_IPV6", 1))
	unknown := m.hasFlag(flags, ^(sizeFlags | pseudoHeader | mangledZero | enforce | ipv6))
	r, failure, failed := m.startReplacement(b.Or(unknown, tooNew))
	if failed {
		return failure
	}
	isPseudo, isMangled := m.hasFlag(flags, pseudoHeader), m.hasFlag(flags, mangledZero)
	// To UDP a checksum of zero means none, and it stays so.
	skips := b.And(isMangled, b.Not(m.hasFlag(flags, enforce)))
	if !skips.IsZero() {
		skips = b.And(skips, m.is(m.need(r.check).bits, 0))
	}

	// Where the device is to finish the checksum, the field holds the plain sum of the pseudo header.
	unfinished := b.Ite(isPseudo, m.fold(b.Add(r.check.bits, m.difference(r))), b.Slice(r.check.bits, 0, halfBits))
	check := b.Ite(m.sumIs(sumPartial), unfinished, m.mended(r))
	check = b.Ite(b.And(isMangled, m.is(check, 0)), b.Const(allOnes, halfBits), check)

	// The checksum has moved against the field. With IPv4 the header's checksum has too, so skb->csum must.
	forIPv6 := b.And(m.is(r.size, 0), m.hasFlag(flags, ipv6))
	unbalances := b.And(isPseudo, r.isValid, b.Not(skips), b.Not(forIPv6))
	m.changeSum(unbalances, 1, m.number(0), r.from)
	m.changeSum(unbalances, -1, m.number(0), r.to)
	return m.finishReplacement(r, check, skips)
}

// markCongestion is bpf_skb_ecn_set_ce. It gives 1 if the packet has the mark afterwards.
func (m *machine) markCongestion() value {
	const checkAt, marked, flowBits = 10, 3, 4
	b := m.b
	m.needsOwnCopy = true
	if len(m.program.Next) > 0 {
		// Whether the packet is a copy of its own depends on which of the programs have started.
		m.refuse("bpf_skb_ecn_set_ce in a chain of tail calls")
	}
	protocol, network := m.protocolBehindTags(), m.state(networkHeader)
	isWritable := b.Or(m.is(m.now(m.location(ownCopyName)), 1), b.Not(m.arrivesShared()))
	isThere := b.Ule(b.Add(network, m.networkBase(protocol)), m.packetLength())
	isIPv4 := m.is(protocol, protocolIPv4)

	at := b.AddConst(network, 1)
	old := m.need(m.loadPacket(at, 1)).bits
	code := b.Ite(isIPv4, b.Slice(old, 0, 2), b.Slice(old, flowBits, 2))
	marks := b.And(isWritable, isThere, m.isIP(protocol), b.Not(m.is(code, 0)))
	if !m.ask(marks) {
		return number(m.number(0))
	}
	if !m.ask(isIPv4) {
		fresh := number(b.Or(old, m.number(marked<<flowBits)))
		m.changeSum(b.Bool(true), -1, m.number(1), number(old))
		m.changeSum(b.Bool(true), 1, m.number(1), fresh)
		m.storePacket(at, 1, fresh)
		return number(m.number(1))
	}
	// The byte rises by 1 or 2, and is the upper one of its half as this machine reads it.
	check, code := m.loadPacket(b.AddConst(network, checkAt), 2), b.Slice(old, 0, 2)
	rise := b.Shl(b.ZeroExtend(b.Not(code), wordBits), m.number(8))
	mended := b.ZeroExtend(m.fold(b.Add(check.bits, b.Sub(m.number(allOnes), rise))), wordBits)
	m.storePacket(b.AddConst(network, checkAt), 2, m.derived(b.Ite(m.is(code, marked), check.bits, mended), check))
	m.storePacket(at, 1, number(b.Or(old, m.number(marked))))
	return number(m.number(1))
}
