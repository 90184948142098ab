package hw_test

import (
	"errors"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/vishvananda/netlink"

	"github.com/parsegate/parsegate/hw"
	"github.com/parsegate/parsegate/internal/isolate"
	"github.com/parsegate/parsegate/internal/testenv"
	"github.com/parsegate/parsegate/internal/vm"
)

func TestMain(m *testing.M) { os.Exit(isolate.Run(m)) }

func TestLineRate(t *testing.T) {
	for speed, want := range map[int]int{1_000: 1_488_095, 10_000: 14_880_952, 100_000: 148_809_523} {
		if got := hw.LineRate(speed); got != want {
			t.Errorf("%d Mb/s: %d, want %d", speed, got, want)
		}
	}
}

func ethtool(t *testing.T, args ...string) string {
	t.Helper()
	output, err := exec.Command(testenv.NeedTool(t, "ethtool"), args...).CombinedOutput()
	if err != nil {
		t.Fatalf("ethtool %v: %v\n%s", args, err, output)
	}
	return string(output)
}

// field gives the value on the last line that starts with name.
func field(output, name string) string {
	matches := regexp.MustCompile(`(?m)^\s*`+name+`:[ \t]*(.*)$`).FindAllStringSubmatch(output, -1)
	if matches == nil {
		return "absent"
	}
	return matches[len(matches)-1][1]
}

func agreeWithEthtool(t *testing.T, name string) *hw.NIC {
	t.Helper()
	nic, err := hw.Find(name)
	if err != nil {
		t.Fatal(err)
	}
	same := func(what, ours, theirs string) {
		t.Helper()
		if ours != theirs {
			t.Errorf("%s of %s: %q, but ethtool says %q", what, name, ours, theirs)
		}
	}
	info := ethtool(t, "-i", name)
	same("driver", nic.Driver, field(info, "driver"))
	same("firmware", nic.Firmware, field(info, "firmware-version"))
	same("bus", nic.Bus, field(info, "bus-info"))

	speed := "Unknown!"
	if nic.SpeedMbps != nil {
		speed = strconv.Itoa(*nic.SpeedMbps) + "Mb/s"
	}
	same("speed", speed, field(ethtool(t, name), "Speed"))
	if (nic.LineRatePPS == nil) != (nic.SpeedMbps == nil) {
		t.Errorf("line rate %v at speed %v", nic.LineRatePPS, nic.SpeedMbps)
	}

	channels := ethtool(t, "-l", name)
	count := func(kind string) int {
		n, _ := strconv.Atoi(field(channels, kind)) // "n/a" is none
		return n
	}
	same("receive queues", strconv.Itoa(*nic.RxQueues), strconv.Itoa(count("RX")+count("Combined")))
	same("transmit queues", strconv.Itoa(*nic.TxQueues), strconv.Itoa(count("TX")+count("Combined")))

	kernelNames := strings.NewReplacer(
		"rx-vlan-offload", hw.StripVLAN,
		"large-receive-offload", hw.LargeReceive,
		"generic-receive-offload", hw.SoftwareGRO)
	features := kernelNames.Replace(ethtool(t, "-k", name))
	for _, offload := range nic.Offloads {
		state := map[hw.Answer]string{hw.Yes: "on", hw.No: "off"}[offload.On]
		if offload.Fixed {
			state += " [fixed]"
		}
		same(offload.Name, state, field(features, offload.Name))
	}
	return nic
}

func checkVeth(t *testing.T) {
	attributes := netlink.NewLinkAttrs()
	attributes.Name, attributes.MTU, attributes.NumRxQueues, attributes.NumTxQueues = "left0", 2000, 4, 4
	pair := netlink.NewVeth(attributes)
	pair.PeerName = "right0"
	if err := netlink.LinkAdd(pair); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = netlink.LinkDel(pair) }()
	nic := agreeWithEthtool(t, "left0")
	if nic.MTU != 2000 || !nic.Ethernet || nic.Up || nic.Program != nil || nic.Offload(hw.StripVLAN).On != hw.Yes {
		t.Errorf("%+v", nic)
	}
	ethtool(t, "-K", "left0", hw.StripVLAN, "off")
	// A veth offers XDP only if it has a receive queue for each queue that its peer sends on.
	ethtool(t, "-L", "left0", "rx", "2", "tx", "3")
	ethtool(t, "-L", "right0", "tx", "2")
	nic = agreeWithEthtool(t, "left0")
	if nic.Offload(hw.StripVLAN).On != hw.No || *nic.RxQueues != 2 {
		t.Errorf("after the change: %+v", nic)
	}
	want := hw.Modes{Native: hw.Yes, Generic: hw.Yes, Offload: hw.No}
	if release, _ := os.ReadFile("/proc/sys/kernel/osrelease"); strings.HasPrefix(string(release), "6.1.") {
		want.Offload = hw.Unknown
	}
	if *nic.Native.MaxMTU != 3506 || nic.Native.MultiBuffer != hw.Yes || len(nic.Native.Obstacles) > 0 {
		t.Errorf("%+v", nic.Native)
	}
	if nic.Modes != want || slices.Contains(nic.XDPFeatures, "redirect") != (want.Offload == hw.No) {
		t.Errorf("modes %+v, features %v", nic.Modes, nic.XDPFeatures)
	}
}

func TestVethAgreesWithEthtool(t *testing.T) {
	isolate.Need(t)
	checkVeth(t)
}

func TestWhatADriverDoesNotSayIsUnknown(t *testing.T) {
	isolate.Need(t)
	nics, err := hw.List()
	if err != nil {
		t.Fatal(err)
	}
	if lo := nics[0]; lo.Name != "lo" || lo.SpeedMbps != nil || lo.RxQueues != nil || lo.Modes.Native == hw.Yes {
		t.Errorf("%+v", lo)
	}
	if _, err := hw.Find("absent0"); !errors.Is(err, hw.ErrNoDevice) {
		t.Errorf("got %v", err)
	}
}

func TestVMAgreesWithEthtool(t *testing.T) {
	vm.Test(t, func(root string) { vm.AddTool(t, root, "ethtool") }, func(t *testing.T) {
		checkVeth(t)
		if nic := agreeWithEthtool(t, "eth0"); nic.Driver != "virtio_net" || nic.SpeedMbps != nil {
			t.Errorf("%+v", nic)
		}
		ethtool(t, "-s", "eth0", "speed", "25000", "duplex", "full")
		if nic := agreeWithEthtool(t, "eth0"); *nic.LineRatePPS != 37_202_380 {
			t.Errorf("line rate %d", *nic.LineRatePPS)
		}
	})
}
