package link

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/vishvananda/netlink"

	"github.com/parsegate/parsegate/ebpf/build"
	"github.com/parsegate/parsegate/equiv/check"
	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/internal/capture"
	"github.com/parsegate/parsegate/internal/testenv"
	"github.com/parsegate/parsegate/internal/traffic"
	"github.com/parsegate/parsegate/xdp/deploy"
	"github.com/parsegate/parsegate/xdp/veth"
)

const moment = 100 * time.Millisecond

func closeLater(t testing.TB, close func() error) {
	t.Cleanup(func() {
		if err := close(); err != nil {
			t.Error(err)
		}
	})
}

// subject is a spec and its proven parser.
type subject struct {
	spec *check.Parser
	*Parser
}

func prove(t testing.TB, path string, export ...string) subject {
	t.Helper()
	testenv.NeedKernel(t)
	spec := testenv.Must(check.Load(path, claim.LoadOptions{}))(t)
	prepared := testenv.Must(deploy.Prepare(t.Context(), spec, deploy.PrepareOptions{NextSlot: true, Export: export}))(t)
	return subject{spec, testenv.Must(NewParser(prepared.Proof))(t)}
}

func (s subject) load(t testing.TB, l *Link, source traffic.Frames, size traffic.Size) *Load {
	t.Helper()
	return testenv.Must(l.Load(source, size, testenv.Must(s.spec.Interpreter(false))(t)))(t)
}

func (s subject) trial(t testing.TB, l *Link, source traffic.Frames, size traffic.Size, rate uint64, duration time.Duration) *Trial {
	t.Helper()
	load := s.load(t, l, source, size)
	defer load.Close()
	return testenv.Must(load.Run(t.Context(), rate, duration))(t)
}

// variedTraffic has some frames cut short, so that there are several reasons to reject.
func variedTraffic(t testing.TB, path string) traffic.Frames {
	frames := testenv.Must(capture.ReadFrames(path))(t)
	for i := 0; i < len(frames); i += 3 {
		frames[i] = frames[i][:min(len(frames[i]), 60)]
	}
	return frames
}

func flowkeyTraffic(t testing.TB) string {
	return testenv.Testdata(t, "baselines", "traffic", "flowkey-varied.pcap")
}

// checkDelivery asserts nothing about speed, which a busy machine decides.
func checkDelivery(t *testing.T, trial *Trial, lossless bool) {
	t.Helper()
	t.Logf("%+v", *trial)
	if trial.Rate != 0 && float64(trial.Sent) > float64(trial.Rate)*trial.Seconds {
		t.Error("more was sent than the rate allows")
	}
	if trial.Received == 0 || trial.Received+trial.Lost.Total() != trial.Sent || trial.Verdicts == Differ || lossless && trial.Verdicts != Equal {
		t.Error("frames or verdicts do not add up")
	}
}

func TestEachSocketDeliversWhatTheInterpreterExpects(t *testing.T) {
	s := prove(t, testenv.BaselineSpec(t, "flowkey"), "key")
	for _, method := range []Method{AFXDP, Sendmmsg} {
		t.Run(string(method), func(t *testing.T) {
			l := testenv.Must(Private(t.Context(), s.Parser, Options{Method: method}))(t)
			closeLater(t, l.Close)
			source := variedTraffic(t, flowkeyTraffic(t))
			// So few frames fit in the receiver's queue, however late it runs.
			checkDelivery(t, s.trial(t, l, source, traffic.AsTheyAre, 1000, 2*moment), true)
			flat := s.trial(t, l, source, traffic.IMIX, 0, 2*moment)
			checkDelivery(t, flat, flat.Lost.Total() == 0)
			if len(flat.Counted) < 2 || flat.Limit() == LimitRate {
				t.Error("want both verdicts, and some limit")
			}
		})
	}
}

func TestZeroLossSearchOnVeth(t *testing.T) {
	s := prove(t, testenv.BaselineSpec(t, "flowkey"), "key")
	l := testenv.Must(Private(t.Context(), s.Parser, Options{}))(t)
	closeLater(t, l.Close)
	if passed := len(l.PassedOver); Methods()[passed] != l.Method || l.Medium != Veth || l.SpeedMbps != 0 {
		t.Errorf("got %+v", l.Setup)
	}
	for _, size := range traffic.StandardSizes() {
		load := s.load(t, l, traffic.Generate(), size)
		search := testenv.Must(ZeroLoss(0, func(rate uint64) (*Trial, error) {
			return load.Run(t.Context(), rate, 2*moment)
		}))(t)
		load.Close()
		if search.Best == nil {
			t.Fatalf("size %v: every rate lost frames", size)
		}
		checkDelivery(t, search.Best, true)
	}
}

func TestWrongVerdictsAreNoticed(t *testing.T) {
	s := prove(t, testenv.BaselineSpec(t, "filter"), "none")
	l := testenv.Must(Private(t.Context(), s.Parser, Options{}))(t)
	closeLater(t, l.Close)
	// This reference rejects UDP, which the parser accepts.
	s.spec = testenv.Must(check.Load(testenv.BaselineSpec(t, "tcpopts"), claim.LoadOptions{}))(t)
	if trial := s.trial(t, l, traffic.Generate(), 64, 1000, 2*moment); trial.Verdicts != Differ {
		t.Errorf("got %+v", trial)
	}
}

func newPair(t testing.TB) (pair *veth.Pair, from, to Port) {
	pair = testenv.Must(veth.New())(t)
	closeLater(t, pair.Close)
	return pair, Port{pair.Sender.Device, pair.Sender.Do}, Port{pair.Receiver.Device, pair.Receiver.Do}
}

// The counts are asked for over the very link that is measured, so other frames must get through.
func TestSenderAndReceiverApart(t *testing.T) {
	s, other := prove(t, testenv.BaselineSpec(t, "flowkey"), "key"), prove(t, testenv.BaselineSpec(t, "filter"), "none")
	pair, from, to := newPair(t)
	counter := testenv.Must(Attach(s.Parser, to))(t)
	closeLater(t, counter.Close)
	address := netip.AddrPortFrom(pair.Receiver.IP, 2544).String()
	var listener net.Listener
	var remote *Remote
	if err := to.do(func() (err error) { listener, err = net.Listen("tcp", address); return err }); err != nil {
		t.Fatal(err)
	}
	served := make(chan error, 1)
	go func() { served <- counter.Serve(t.Context(), listener) }()
	err := from.do(func() error {
		stranger, err := net.Dial("tcp", address)
		if err == nil {
			_ = stranger.Close()
			remote, err = Dial(address)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	if _, err := Open(t.Context(), other.Parser, from, remote, Options{}); err == nil || !strings.Contains(err.Error(), "another parser") {
		t.Errorf("with another parser: got %v", err)
	}
	l := testenv.Must(Open(t.Context(), s.Parser, from, remote, Options{}))(t)
	if !l.Remote || l.route.To.IPv4 != pair.Receiver.IP.As4() || l.route.To.MAC != [6]byte(pair.Receiver.MAC) {
		t.Errorf("got %+v to %+v", l.Setup, l.route.To)
	}
	// Port security and clouds drop frames from any other address.
	if l.route.From.MAC != [6]byte(pair.Sender.MAC) || l.route.From.IPv4 != pair.Sender.IP.As4() {
		t.Errorf("frames come from %+v", l.route.From)
	}
	trial := s.trial(t, l, traffic.Generate(), 128, 1000, 2*moment)
	checkDelivery(t, trial, false)
	if trial.Other == 0 || trial.Verdicts != Consistent {
		t.Error("the questions did not count as other traffic")
	}
	if err := errors.Join(l.Close(), remote.Close(), <-served); err != nil {
		t.Error(err)
	}
}

func TestPortsAreLeftAsTheyWere(t *testing.T) {
	s := prove(t, testenv.BaselineSpec(t, "filter"), "none")
	_, from, to := newPair(t)
	_, _, elsewhere := newPair(t)
	for want, ports := range map[string][2]Port{
		"no frame arrived":     {from, elsewhere},
		"absent0":              {{"absent0", from.Enter}, to},
		"not an Ethernet port": {from, {"lo", to.Enter}},
	} {
		if _, err := Between(t.Context(), s.Parser, ports[0], ports[1], Options{Method: Sendmmsg}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	l := testenv.Must(Between(t.Context(), s.Parser, from, to, Options{}))(t)
	if _, err := Attach(s.Parser, to); err == nil || !strings.Contains(err.Error(), "already has") {
		t.Errorf("a second parser: got %v", err)
	}
	load := s.load(t, l, traffic.Generate(), 64)
	ctx, cancel := context.WithTimeout(t.Context(), moment)
	defer cancel()
	if _, err := load.Run(ctx, 100, 30*time.Second); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("cancelled: got %v", err)
	}
	load.Close()
	if err := l.Close(); err != nil {
		t.Error(err)
	}
	for _, port := range []Port{from, to, elsewhere} {
		if testenv.Must(port.describe())(t).hasProgram {
			t.Errorf("%s still has a program", port.Device)
		}
	}
}

func TestLossAtTheReceiverIsCounted(t *testing.T) {
	s := prove(t, testenv.BaselineSpec(t, "filter"), "none")
	for _, method := range []Method{AFXDP, Sendmmsg} {
		_, from, to := newPair(t)
		l := testenv.Must(Between(t.Context(), s.Parser, from, to, Options{Method: method}))(t)
		closeLater(t, l.Close)
		load := s.load(t, l, traffic.Generate(), traffic.IMIX)
		// The receiver now refuses the longest twelfth of the frames.
		err := to.do(func() error { return netlink.LinkSetMTU(testenv.Must(netlink.LinkByName(to.Device))(t), 1280) })
		if err != nil {
			t.Fatal(err)
		}
		trial := testenv.Must(load.Run(t.Context(), 5000, 2*moment))(t)
		load.Close()
		checkDelivery(t, trial, false)
		if trial.Lost.Receiver == 0 || trial.Lost.Receiver != trial.Lost.Total() || trial.Limit() != LimitReceiver {
			t.Errorf("%s: the loss is not the receiver's", method)
		}
	}
}

func TestOnlyAProvenObserverGoesOnALink(t *testing.T) {
	spec := testenv.Must(check.Load(testenv.BaselineSpec(t, "filter"), claim.LoadOptions{}))(t)
	plain := testenv.Must(build.Object(t.Context(), spec, build.Options{Export: []string{"none"}}))(t)
	if _, err := NewParser(nil); err == nil {
		t.Error("no proof was accepted")
	}
	if _, err := NewParser(plain.Proof); err == nil {
		t.Error("a parser that drops was accepted")
	}
}

// BenchmarkVeth gives the rate through flowkey of each way of sending. Run it with -benchtime 1x.
func BenchmarkVeth(b *testing.B) {
	s := prove(b, testenv.BaselineSpec(b, "flowkey"), "key")
	for _, method := range Methods() {
		b.Run(string(method), func(b *testing.B) {
			l, err := Private(b.Context(), s.Parser, Options{Method: method})
			if err != nil {
				b.Skip(err)
			}
			closeLater(b, l.Close)
			b.ReportMetric(s.trial(b, l, traffic.Generate(), 64, 0, time.Second).ReceivedRate()/1e6, "Mpps")
			b.ReportMetric(0, "ns/op")
		})
	}
}
