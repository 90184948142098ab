package deploy_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/parsegate/parsegate/equiv/cert"
	"github.com/parsegate/parsegate/equiv/check"
	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/hw"
	"github.com/parsegate/parsegate/internal/testenv"
	"github.com/parsegate/parsegate/xdp/deploy"
	"github.com/parsegate/parsegate/xdp/veth"
)

// deepSpec rejects a frame whose byte 8000 is 0x66. No driver has that in the first buffer.
const deepSpec = `#include <core.p4>
	error { Marked }
	header byte_t { bit<8> value; }
	parser Deep(packet_in p, out byte_t deep) {
		state start { transition select(p.length() > 8000) { true: far; default: accept; } }
		state far { p.advance(8000 * 8); p.extract(deep); verify(deep.value != 0x66, error.Marked); transition accept; }
	}`

func loadText(t testing.TB, text string) *check.Parser {
	t.Helper()
	spec, err := check.LoadBytes("text.p4", []byte(text), claim.LoadOptions{})
	must(t, err)
	return spec
}

func (s *site) goJumbo() {
	for _, host := range []*veth.Host{s.Sender, s.Receiver} {
		s.scriptOn(host, "ip link set "+host.Device+" mtu 9000")
	}
}

// deploy proves and attaches in one, as the command does, so that the device has a say in the proof.
func (s *site) deploy(parser *check.Parser, options deploy.PrepareOptions) (*deploy.Deployment, error) {
	return on(s, func() (*deploy.Deployment, error) {
		d, _, err := deploy.Deploy(s.Context(), parser, s.target, options, deploy.Options{})
		return d, err
	})
}

// filterJumboFrames sends full frames of which every other has the byte that deepSpec rejects.
func (s *site) filterJumboFrames(options deploy.PrepareOptions) {
	s.Helper()
	s.goJumbo()
	d, err := s.deploy(loadText(s, deepSpec), options)
	nic, findErr := on(s, func() (*hw.NIC, error) { return hw.Find(s.target.Device) })
	must(s, findErr)
	// virtio_net came to take several buffers just as Linux came to report features.
	if nic.Driver == "virtio_net" && nic.XDPFeatures == nil {
		wantError(s, err, "the driver takes no program for those; run: ip link set dev "+nic.Name+" mtu 3506")
		s.Log("this kernel's driver has one buffer")
		return
	}
	proven(s, d, err)

	const headers, payload = 42, 9000 - 28
	sent := []byte{0x65, 0x66, 0x67, 0x66, 0}
	for _, deep := range sent {
		datagram := slices.Repeat([]byte{0x66}, payload)
		datagram[8000-headers] = deep
		_, err := s.from.WriteTo(datagram, s.sockets[open].LocalAddr())
		must(s, err)
	}
	var arrived []byte
	must(s, s.sockets[open].SetReadDeadline(time.Now().Add(time.Minute)))
	for len(arrived) < 3 {
		datagram := make([]byte, 2*payload)
		length, err := s.sockets[open].Read(datagram)
		if err != nil || length != payload {
			s.Fatalf("%d bytes, %v", length, err)
		}
		arrived = append(arrived, datagram[8000-headers])
	}
	slices.Sort(arrived)
	s.await("both rejects", func() bool { return s.status().Counters.Rejected["Marked"] == 2 })
	if string(arrived) != "\x00\x65\x67" || waiting(s.sockets[open]) || s.program().Mode != "native" {
		s.Errorf("the frames with %x arrived", arrived)
	}
	s.wantProblem("")
	s.detachAndCheck()
}

func TestJumboFramesAreFilteredNatively(t *testing.T) { newSite(t).filterJumboFrames(enforce) }

func TestParserForSeveralBuffersOutlastsAChangeOfMTU(t *testing.T) {
	s := newSite(t)
	options := enforce
	options.Frags = true
	s.apply(ban(t, first, options), deploy.Attach)
	s.apply(ban(t, second, options), deploy.Swap)
	s.goJumbo()
	s.wantProblem("")
	s.goBack()
	s.expect(first)
	s.reboot()
	_, err := s.restore()
	must(t, err)
	s.expect(first)
}

func TestHandWrittenObjectOnJumboFrames(t *testing.T) {
	const source = `#include <linux/bpf.h>
		__attribute__((section("xdp.frags"))) int screen(struct xdp_md *c) {
			__u8 *p = (void *)(long)c->data;
			return (long)(p + PLACE + 1) <= c->data_end && p[PLACE] == 0x66 ? XDP_DROP : XDP_PASS;
		}`
	s := newSite(t)
	s.goJumbo()
	try := func(place, section string) (*deploy.Deployment, error) {
		code := strings.NewReplacer("PLACE", place, "xdp.frags", section).Replace(source)
		options := enforce
		options.Reference, options.Compare = loadText(t, strings.ReplaceAll(deepSpec, "8000", place)), claim.CompareVerdict
		return s.deploy(load(t, testenv.Clang{}.Compile(t, "screen.c", []byte(code))), options)
	}
	_, err := try("3519", "xdp")
	wantError(t, err, "not an xdp.frags program")
	// This one is right only for frames in one buffer.
	if d, err := try("3520", "xdp.frags"); err != nil || d.Outcome != cert.Fails || s.program() != nil {
		t.Fatalf("got %+v, %v", d, err)
	}
	d, err := try("3519", "xdp.frags")
	proven(t, d, err)
	if notes := strings.Join(s.status().Current.Notes, "\n"); !strings.Contains(notes, "first buffer holds at least 3520 bytes") {
		t.Errorf("the notes are %q", notes)
	}
	s.wantProblem("")

	// The same object is also its own earlier version.
	options := enforce
	options.Reference, err = check.LoadBytes("earlier.o", d.Object(), claim.LoadOptions{})
	must(t, err)
	d, err = s.deploy(options.Reference, options)
	proven(t, d, err)
	s.wantProblem("")
	for _, last := range []byte{0x66, 0x65} {
		datagram := make([]byte, 8000)
		datagram[3519-42] = last
		_, err := s.from.WriteTo(datagram, s.sockets[map[byte]int{0x66: first, 0x65: open}[last]].LocalAddr())
		must(t, err)
	}
	if !arrives(s.sockets[open], time.Minute) || waiting(s.sockets[first]) {
		t.Error("the last byte of the first buffer does not decide")
	}
}

func TestBundleHasTheProofForJumboFrames(t *testing.T) {
	s := newSite(t)
	s.goJumbo()
	d, file, err := deploy.Bundle(t.Context(), loadText(t, deepSpec), deploy.PrepareOptions{})
	proven(t, d, err)
	parser, options, err := deploy.OpenBundle(file)
	must(t, err)
	d, err = s.deploy(parser, options)
	proven(t, d, err)
	if notes := strings.Join(d.Notes, "\n"); strings.Contains(notes, "bundle lacks") || !s.status().Current.Fragments {
		t.Errorf("%q, %+v", notes, s.status().Current)
	}
}

func TestNextProgramMustTakeWhatTheParserDoes(t *testing.T) {
	s := newSite(t)
	next := func(section string) *check.Parser {
		code := `__attribute__((section("` + section + `"))) int next(void *c) { return 2; }`
		return load(t, testenv.Clang{}.Compile(t, "next.c", []byte(code)))
	}
	options := deploy.PrepareOptions{Frags: true, Export: []string{"ipv4.dport"}, Next: next("xdp")}
	_, err := s.try(ban(t, first, options), deploy.Options{})
	wantError(t, err, "must be in section xdp.frags too")
	options.Next = next("xdp.frags")
	s.apply(ban(t, first, options), deploy.Attach)
	options.Frags = false
	s.apply(ban(t, first, options), deploy.Swap)

	// An empty slot cannot be kept either, and nothing is lost with it.
	options.Next, options.NextSlot = nil, true
	s.apply(ban(t, first, options), deploy.Swap)
	options.Frags = true
	s.apply(ban(t, first, options), deploy.Swap)
}
