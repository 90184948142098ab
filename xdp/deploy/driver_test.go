package deploy

import (
	"strings"
	"testing"

	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/hw"
)

func TestRefusalsFollowTheDriver(t *testing.T) {
	plain := Description{MaxFrame: 9216}
	split := func(first int) Description { return Description{MaxFrame: 65535, Fragments: true, FirstBuffer: &first} }
	oneBuffer := hw.Native{MaxMTU: new(2032), MultiBuffer: hw.No, Metadata: hw.No}
	scattering := func(first *int) hw.Native {
		return hw.Native{MaxMTU: new(3046), MultiBuffer: hw.Yes, FirstBuffer: first}
	}
	early := func(above int, first *int) hw.Native {
		native := scattering(first)
		native.SplitsAbove = &above
		return native
	}
	whole := Description{MaxFrame: 9216, Fragments: true}
	for _, test := range []struct {
		native hw.Native
		mtu    int
		parser Description
		want   string
	}{
		{oneBuffer, 2032, plain, ""},
		{oneBuffer, 2033, plain, "takes no program for those; run: ip link set dev eth0 mtu 2032"},
		{oneBuffer, 9000, split(0), "mtu 2032"},
		{oneBuffer, 9000, Description{MaxFrame: 1522}, "mtu 1500"},
		{oneBuffer, 9000, Description{Mode: Generic, MaxFrame: 9216}, ""},
		{oneBuffer, 1500, Description{MaxFrame: 9216, Variant: &object.Variant{Metadata: true}}, "no room for metadata"},
		{oneBuffer, 1500, Description{Mode: Generic, MaxFrame: 9216, Variant: &object.Variant{Metadata: true}}, ""},
		{hw.Native{MaxMTU: new(3530)}, 3530, plain, ""},
		{hw.Native{}, 3499, plain, "mtu 3498"},
		{scattering(new(1664)), 9000, plain, "not an xdp.frags program; run: ip link set dev eth0 mtu 3046"},
		{scattering(new(1664)), 9000, Description{MaxFrame: 9216, Fragments: true}, "proven only for frames in one buffer"},
		{scattering(new(1664)), 9000, split(1664), ""},
		{scattering(new(1664)), 9000, split(1665), "may put 1664"},
		{scattering(new(0)), 9000, split(14), "may put 0"},
		{scattering(new(0)), 1500, split(14), ""},
		{scattering(nil), 9000, split(14), "not known to give"},
		{scattering(nil), 9000, split(0), ""},
		{early(1500, new(1518)), 1500, whole, ""},
		{early(1500, new(1518)), 2000, whole, "in one buffer; run: ip link set dev eth0 mtu 1500"},
		{early(1500, new(1518)), 2000, split(1518), ""},
		{early(1500, new(1518)), 2000, plain, ""},
		{early(0, nil), 1500, whole, "at any MTU"},
		{early(0, nil), 1500, split(0), ""},
	} {
		nic := &hw.NIC{Name: "eth0", MTU: test.mtu, Native: test.native}
		got := strings.Join(append(oversizedFrames(nic, &test.parser), lostMetadata(nic, &test.parser)...), "\n")
		if !strings.Contains(got, test.want) || test.want == "" && got != "" {
			t.Errorf("%+v: got %q", test, got)
		}
	}
}

func TestADriverThatSplitsEarlyLeavesASpecInOneBuffer(t *testing.T) {
	native := hw.Native{MaxMTU: new(3506), MultiBuffer: hw.Yes, FirstBuffer: new(1518), SplitsAbove: new(1500)}
	for mtu, want := range map[int]struct{ splits, frags bool }{1500: {}, 2000: {splits: true}, 9000: {true, true}} {
		options := PrepareOptions{Mode: Native}
		options.Suit(&hw.NIC{MTU: mtu, Native: native})
		if (options.FirstBuffer != nil) != want.splits || options.compilesFrags() != want.frags {
			t.Errorf("at MTU %d: %+v", mtu, options)
		}
	}
}

func TestAChangeThatStopsTheDeviceIsAnnounced(t *testing.T) {
	nic := &hw.NIC{Name: "eth0", Native: hw.Native{Attach: hw.Stops, Swap: hw.Seamless}}
	if len(driverWarnings(nic, &Description{}, Attach)) != 1 || driverWarnings(nic, &Description{}, Swap) != nil {
		t.Error("want a warning of the first attach alone")
	}
	nic.Native.Swap = hw.Stops
	if len(driverWarnings(nic, &Description{}, Swap)) != 1 || driverWarnings(nic, &Description{Mode: Generic}, Swap) != nil {
		t.Error("want a warning of a native swap alone")
	}
}
