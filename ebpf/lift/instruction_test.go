package lift_test

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/parsegate/parsegate/ebpf/lift"
	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/internal/testenv"
)

// snippetProgram runs assembly with the packet's first 64 bytes at r7 and the record at r6.
const snippetProgram = `
#include <linux/bpf.h>
#include <bpf/bpf_helpers.h>
struct out { struct { __u64 r1, r2, r3; } snippet[%d]; };
struct { __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY); __uint(max_entries, 1); __type(key, __u32); __type(value, struct out); } record SEC(".maps");
SEC("xdp") __attribute__((naked)) int snippets(void)
{
	asm volatile("r9 = r1; r1 = 0; *(u32 *)(r10 - 4) = r1; r2 = r10; r2 += -4; r1 = %%[record] ll; call 1;"
		"if r0 == 0 goto end; r6 = r0; r7 = *(u32 *)(r9 + 0); r8 = *(u32 *)(r9 + 4); r1 = r7; r1 += 64; if r1 > r8 goto end;"
		%s
		"end: r0 = 2; exit" :: [record] "i"(&record));
}
`

// assemble gives each snippet r1 to r3 from the packet, and records what it leaves in them.
func assemble(t *testing.T, snippets []string) *object.Object {
	t.Helper()
	var body strings.Builder
	for i, snippet := range snippets {
		text := "r1 = *(u64 *)(r7 + 0); r2 = *(u64 *)(r7 + 8); r3 = *(u64 *)(r7 + 16);" + strings.ReplaceAll(snippet, "%", "%%")
		for r := range 3 {
			text += fmt.Sprintf("; *(u64 *)(r6 + %d) = r%d", 24*i+8*r, r+1)
		}
		fmt.Fprintf(&body, "%q\n", text+";")
	}
	source := fmt.Appendf(nil, snippetProgram, len(snippets), body.String())
	return read(t, testenv.Clang{Version: 19, CPU: "v4"}.Compile(t, "snippets.c", source))
}

func operand(random *rand.Rand) uint64 {
	switch random.IntN(4) {
	case 0:
		return random.Uint64()
	case 1:
		return uint64(random.IntN(70))
	case 2:
		return random.Uint64()<<32 | uint64(uint32(random.IntN(3)-1))
	default:
		edges := []uint64{0, 1 << 7, 1 << 8, 1 << 15, 1 << 16, 1 << 31, 1 << 32, 1 << 63, 0xffffffff80000000}
		return edges[random.IntN(len(edges))] + uint64(random.IntN(3)-1)
	}
}

func operandFrames(count int) [][]byte {
	random, frames := rand.New(rand.NewPCG(5, 6)), make([][]byte, count)
	for i := range frames {
		for word := range 8 {
			value := operand(random)
			if word > 0 && random.IntN(8) == 0 {
				value = binary.LittleEndian.Uint64(frames[i])
			}
			frames[i] = binary.LittleEndian.AppendUint64(frames[i], value)
		}
	}
	return frames
}

var (
	arithmetic  = strings.Fields("+= -= *= /= %= s/= s%= &= |= ^= <<= >>= s>>= =")
	comparisons = strings.Fields("== != > >= < <= s> s>= s< s<= &")
	immediates  = []int{1, -1, 7, 31, -128, 0x7fffffff, -0x80000000}
	unary       = []string{"r1 = -r1", "w1 = -w1", "r1 = (s8)r2", "r1 = (s16)r2", "r1 = (s32)r2", "w1 = (s8)w2", "w1 = (s16)w2",
		"r1 = be16 r1", "r1 = be32 r1", "r1 = be64 r1", "r1 = le16 r1", "r1 = le32 r1", "r1 = le64 r1",
		"r1 = bswap16 r1", "r1 = bswap32 r1", "r1 = bswap64 r1", "r1 = 0x8000000180000001 ll"}
)

func instructionFamilies() map[string][]string {
	families := map[string][]string{"unary": slices.Clone(unary)}
	add := func(family, format string, args ...any) {
		families[family] = append(families[family], fmt.Sprintf(format, args...))
	}
	for _, r := range []string{"r", "w"} {
		for _, op := range arithmetic {
			add("arithmetic", "%s1 %s %s2", r, op, r)
			add("arithmetic", "%s1 %s %s1", r, op, r)
			for _, n := range immediates {
				if !strings.ContainsAny(op, "<>") || n >= 0 && n < 32 {
					add("arithmetic", "%s1 %s %d", r, op, n)
				}
			}
		}
		for _, op := range comparisons {
			// A family for each comparison keeps the verifier's paths few.
			add("jump "+r+op, "r3 = 1; if %s1 %s %s2 goto +1; r3 = 0", r, op, r)
			for _, n := range immediates {
				add("jump "+r+op, "r3 = 1; if %s1 %s %d goto +1; r3 = 0", r, op, n)
			}
		}
	}
	add("unary", "if r1 > r2 goto +1; gotol +1; r1 = 5")
	const fill = "*(u64 *)(r10 - 16) = r1; *(u64 *)(r10 - 8) = r2; "
	for _, bits := range []int{8, 16, 32, 64} {
		for at := 0; at < 8; at += bits / 8 {
			add("memory", fill+"r1 = *(u%d *)(r10 - %d); r2 = *(u%d *)(r7 + %d)", bits, 16-at, bits, at+3)
			add("memory", fill+"*(u%d *)(r10 - %d) = r3; r1 = *(u64 *)(r10 - 16)", bits, 16-at)
			add("memory", fill+"*(u%d *)(r10 - %d) = -2; r1 = *(u64 *)(r10 - 16)", bits, 16-at)
			if bits < 64 {
				add("memory", fill+"r1 = *(s%d *)(r10 - %d); r2 = *(s%d *)(r7 + %d)", bits, 16-at, bits, at+3)
			}
		}
		pointer := fmt.Sprintf("r4 = r3; r4 &= %d; r5 = r10; r5 += -16; r5 += r4; ", 16-bits/8)
		add("computed offsets", fill+pointer+"r1 = *(u%d *)(r5 + 0)", bits)
		add("computed offsets", fill+pointer+"*(u%d *)(r5 + 0) = r3; r1 = *(u64 *)(r10 - 16); r2 = *(u64 *)(r10 - 8)", bits)
		add("computed offsets", "r4 = r3; r4 &= 15; r5 = r6; r5 += r4; r2 = *(u%[1]d *)(r5 + 1); *(u%[1]d *)(r5 + 0) = r1", bits)
		add("packet writes", "r4 = r3; r4 &= 15; r5 = r7; r5 += r4; r4 = r5; r4 += 40; if r4 > r8 goto end; *(u%d *)(r5 + 24) = r1; r1 = *(u64 *)(r7 + 28); r2 = *(u32 *)(r5 + 25)", bits)
	}
	for _, op := range []string{"+=", "&=", "|=", "^="} {
		add("atomic", fill+"lock *(u64 *)(r10 - 16) %s r2; lock *(u32 *)(r10 - 12) %s w3; r1 = *(u64 *)(r10 - 16)", op, op)
	}
	for _, op := range []string{"add", "and", "or", "xor"} {
		add("atomic", fill+"r2 = atomic_fetch_%s((u64 *)(r10 - 16), r2); w3 = atomic_fetch_%s((u32 *)(r10 - 16), w3); r1 = *(u64 *)(r10 - 16)", op, op)
	}
	add("atomic", fill+"r2 = xchg_64(r10 - 16, r2); w3 = xchg32_32(r10 - 12, w3); r1 = *(u64 *)(r10 - 16)")
	add("atomic", fill+"r0 = r2; r0 = cmpxchg_64(r10 - 16, r0, r3); r2 = r0; r1 = *(u64 *)(r10 - 16)")
	add("atomic", fill+"r0 = r2; w0 = cmpxchg32_32(r10 - 16, w0, w3); r2 = r0; r1 = *(u64 *)(r10 - 16)")
	add("pointers", "r1 = r8; r1 -= r7; r2 &= 255; r2 += r7; r2 -= r7; r3 = r10; r3 += -8; r4 = r10; r3 -= r4")
	add("pointers", "r1 &= 31; r1 += r7; r1 -= r7; r1 &= 63; r1 += r7; r4 = r1; r4 += 40; r2 = 0; if r4 > r8 goto +1; r2 = *(u8 *)(r1 + 39); r1 -= r7")
	add("pointers", "r4 = r7; if r1 > r2 goto +1; r4 = r6; *(u64 *)(r10 - 8) = r4; r4 = 0; goto +0; r5 = *(u64 *)(r10 - 8); r1 = *(u8 *)(r5 + 3)")
	add("pointers", "*(u64 *)(r10 - 8) = r7; *(u32 *)(r10 - 8) = r2; r1 = *(u32 *)(r10 - 8)")
	return families
}

func TestInstructionsAgreeWithKernel(t *testing.T) {
	frames := operandFrames(600)
	for family, snippets := range instructionFamilies() {
		t.Run(family, func(t *testing.T) { agreeWithKernel(t, assemble(t, snippets), lift.Options{}, frames) })
	}
}

// The intervals decide jumps without asking the checker, so a wrong bound would go unseen by it.
// These programs keep numbers small and compare them often, in branches and in loops.
func TestRandomProgramsAgreeWithKernel(t *testing.T) {
	frames := operandFrames(150)
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 7))
		pick := func(from []string) string { return from[random.IntN(len(from))] }
		pair := func(op string) string {
			r := pick([]string{"r", "w"})
			source := fmt.Sprint(r, 1+random.IntN(3))
			if n := 1 + random.IntN(31); random.IntN(2) == 0 {
				source = fmt.Sprint(n)
				if !strings.Contains(op, "<<") && !strings.Contains(op, ">>") && random.IntN(4) == 0 {
					source = fmt.Sprint(-n)
				}
			}
			return fmt.Sprintf("%s%d %s %s", r, 1+random.IntN(3), op, source)
		}
		var snippets []string
		for range 12 {
			text := fmt.Sprintf("r1 &= %d; r2 &= %d; r4 = 0; 1:", 1<<random.IntN(8)-1, 1<<random.IntN(31)-1)
			for i := range 10 {
				if i%3 == 2 {
					text += "if " + pair(pick(comparisons)) + " goto +1;"
				}
				if i == 4 {
					text += "*(u32 *)(r10 - 8) = r1; *(u32 *)(r10 - 4) = r2;"
				}
				if i == 9 {
					text += fmt.Sprintf("r3 = *(u%d *)(r10 - %d); if r3 < 40 goto +1;", 8<<random.IntN(3), 4+4*random.IntN(2))
				}
				if random.IntN(8) == 0 {
					text += pick(unary[:len(unary)-1]) + ";"
				} else {
					text += pair(pick(append(arithmetic, "+=", "+=", "-=", "&=", "="))) + ";"
				}
			}
			snippets = append(snippets, text+fmt.Sprintf("r4 += 1; if r4 < %d goto 1b", 1+random.IntN(2)))
		}
		t.Run(fmt.Sprint(seed), func(t *testing.T) { agreeWithKernel(t, assemble(t, snippets), lift.Options{}, frames) })
	}
}
