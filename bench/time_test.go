package bench

import (
	"errors"
	"strings"
	"testing"

	"github.com/parsegate/parsegate/internal/capture/capturetest"
	"github.com/parsegate/parsegate/internal/testenv"
	"github.com/parsegate/parsegate/xdp"
)

// withCuts adds a shortened copy of each frame, so that bounds checks decide some verdicts.
func withCuts(frames [][]byte) [][]byte {
	for i, frame := range frames {
		frames = append(frames, frame[:xdp.MinFrame+i%(len(frame)-xdp.MinFrame)])
	}
	return frames
}

func compileC(t *testing.T, source string) []byte {
	t.Helper()
	const includes = "#include <linux/bpf.h>\n#include <bpf/bpf_helpers.h>\n"
	return testenv.ReadFile(t, testenv.Clang{}.Compile(t, "test.c", []byte(includes+source)))
}

var briefly = TimeOptions{Loads: 1, Rounds: 1}

// Time itself checks that a timed run gives the verdicts of the unchanged program.
func TestTimedParsersKeepTheirVerdicts(t *testing.T) {
	testenv.NeedKernel(t)
	for _, name := range testenv.Baselines {
		object := testenv.ReadFile(t, testenv.Clang{}.Baseline(t, name))
		for _, method := range []Method{"", TailCall} {
			options := briefly
			options.Method = method
			got, err := Time([][]byte{object}, withCuts(capturetest.Traffic(t, name, "varied")), options)
			if err != nil {
				t.Fatalf("%s by %q: %v", name, method, err)
			}
			if len(got.Parsers) != 1 || got.Overhead <= 0 || got.Fallback != "" && !strings.Contains(got.Fallback, "kernel refuses") {
				t.Errorf("%s by %q: got %+v", name, method, got)
			}
		}
	}
}

func TestParsersThatCannotBeSplicedFallBack(t *testing.T) {
	testenv.NeedKernel(t)
	for want, source := range map[string]string{
		"could see the real packet": `static __attribute__((noinline)) int g(struct xdp_md *c) { return bpf_xdp_get_buff_len(c) & 1; }
			SEC("xdp") int f(struct xdp_md *c) { return g(c); }`,
		"no room on the stack": `SEC("xdp") int f(struct xdp_md *c) { volatile char big[500]; big[c->rx_queue_index & 255] = 1; return 1; }`,
	} {
		got, err := Time([][]byte{compileC(t, source)}, capturetest.Traffic(t, "filter", "varied"), briefly)
		if err != nil || got.Method != TailCall || !strings.Contains(got.Fallback, want) {
			t.Errorf("got %+v, %v; want %q", got, err, want)
		}
	}
}

func TestTimeRefusesWhatItCannotMeasure(t *testing.T) {
	testenv.NeedKernel(t)
	random := [][]byte{compileC(t, `SEC("xdp") int f(struct xdp_md *c) { return bpf_get_prandom_u32(); }`)}
	if _, err := Time(random, [][]byte{emptyFrame}, briefly); err == nil || !strings.Contains(err.Error(), "other verdicts") {
		t.Errorf("random verdicts: got %v", err)
	}
	var size *xdp.FrameSizeError
	if _, err := Time(random, [][]byte{make([]byte, xdp.MaxTestFrame+1)}, briefly); !errors.As(err, &size) {
		t.Errorf("long frame: got %v", err)
	}
}
