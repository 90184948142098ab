package hw

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/parsegate/parsegate/internal/testenv"
)

var basic, scattering = []string{"basic"}, []string{"basic", "rx-sg"}

// consulted completes a device as describe does, on a machine with 4 KiB pages unless it says otherwise.
func consulted(n NIC) NIC {
	if n.Name == "" {
		n.Name = "eth0"
	}
	if n.host == (host{}) {
		n.host = host{pageSize: tablePage, possibleCPUs: 8}
	}
	n.consultTable()
	return n
}

func remedies(n NIC) string {
	var all []string
	for _, obstacle := range n.Native.Obstacles {
		switch {
		case obstacle.Remedy == nil:
			all = append(all, obstacle.Why)
		case obstacle.Doubtful:
			all = append(all, "perhaps "+strings.Join(obstacle.Remedy, " "))
		default:
			all = append(all, strings.Join(obstacle.Remedy, " "))
		}
	}
	return strings.Join(all, "; ")
}

func TestObstaclesComeWithTheirCommands(t *testing.T) {
	lro := []Offload{{Name: LargeReceive, On: Yes}}
	for want, n := range map[string]NIC{
		"ethtool -L eth0 combined 4": {Driver: "ena", XDPFeatures: []string{}, Channels: &Channels{Combined: 8, MaxCombined: 8}},
		"":                           {Driver: "ena", XDPFeatures: basic, Channels: &Channels{Combined: 4, MaxCombined: 8}},
		"eth0 uses 1 of its 1 queues, and XDP needs half of them free": {
			Driver: "ena", Channels: &Channels{Combined: 1, MaxCombined: 1},
		},
		"ethtool -L eth0 rx 8 tx 8": {Driver: "gve", XDPFeatures: basic, Channels: &Channels{Rx: 16, Tx: 16, MaxRx: 16, MaxTx: 16}},
		"ethtool -L eth0 rx 4 tx 4": {Driver: "gve", XDPFeatures: basic, Channels: &Channels{Rx: 4, Tx: 2, MaxRx: 16, MaxTx: 16}},
		"eth0 reports no native XDP as it is set up: it needs " + drivers["gve"].needs: {Driver: "gve", XDPFeatures: []string{}},
		"ethtool -K eth0 rx-lro off":                               {Driver: "hv_netvsc", XDPFeatures: basic, Offloads: lro},
		"ethtool -L eth0 rx 0 tx 0 combined 4":                     {Driver: "bnxt_en", Channels: &Channels{Rx: 4, Tx: 4, MaxCombined: 32}},
		"perhaps ethtool -L eth0 rx 0 tx 0 combined 4":             {Driver: "nfp", Channels: &Channels{Combined: 8, MaxTx: 8}},
		"eth0 has no XDP while SR-IOV is on":                       {Driver: "ixgbe", virtualFunctions: 2},
		"eth0 has no XDP on a machine with room for over 128 CPUs": {Driver: "ixgbe", host: host{tablePage, 192}},
		"ethtool --set-priv-flags eth0 rx_striding_rq off": {
			Driver: "mlx5_core", MTU: 9000, privateFlags: map[string]bool{"rx_striding_rq": true},
		},
		"ethtool -L far tx 1": {Driver: "veth", RxQueues: new(1), Peer: &Peer{Name: "far", TxQueues: 4}},
	} {
		if got := remedies(consulted(n)); got != want {
			t.Errorf("%s: got %q, want %q", n.Driver, got, want)
		}
	}
}

func TestTheKernelsAnswerCountsBeforeTheTable(t *testing.T) {
	for _, test := range []struct {
		driver   string
		features []string
		want     Answer
	}{
		{"virtio_net", nil, No},
		{"virtio_net", basic, No},
		{"virtio_net", scattering, Yes},
		{"veth", nil, Yes},
		{"mlx5_core", []string{}, Yes},
		{"ixgbe", scattering, Yes},
		{"unheard_of", scattering, Yes},
		{"unheard_of", nil, Unknown},
	} {
		if got := consulted(NIC{Driver: test.driver, XDPFeatures: test.features}).Native.MultiBuffer; got != test.want {
			t.Errorf("%+v: got %v", test, got)
		}
	}
	legacy := consulted(NIC{Driver: "ice", privateFlags: map[string]bool{"legacy-rx": true}})
	if *legacy.Native.MaxMTU != 1638 || legacy.Native.Metadata != No {
		t.Errorf("with legacy-rx: %+v", legacy.Native)
	}
	if n := consulted(NIC{Driver: "ice", host: host{pageSize: 1 << 16}}); n.Native.MaxMTU != nil {
		t.Errorf("with large pages the MTU is %d", *n.Native.MaxMTU)
	}
}

func TestSomeDriversSplitFramesThatOneBufferCouldHold(t *testing.T) {
	for driver, want := range map[string]int{"virtio_net": 1500, "unheard_of": 0} {
		got := consulted(NIC{Driver: driver, XDPFeatures: scattering}).Native.SplitsAbove
		if got == nil || *got != want {
			t.Errorf("%s: got %v, want %d", driver, got, want)
		}
		if got := consulted(NIC{Driver: driver, XDPFeatures: basic}).Native.SplitsAbove; got != nil {
			t.Errorf("%s splits above %d, though it has one buffer", driver, *got)
		}
	}
}

func TestABondCanDoWhatAllItsMembersCan(t *testing.T) {
	bond := func(drivers ...string) NIC {
		n := NIC{Name: "bond0", Driver: "bonding", Kind: Bond, Stacked: true}
		for _, driver := range drivers {
			n.Beneath = append(n.Beneath, consulted(NIC{Driver: driver}))
		}
		return consulted(n)
	}
	if got := bond("mlx5_core", "igc").Native; *got.MaxMTU != 1500 || got.MultiBuffer != No || got.Metadata != Yes || got.Swap != Stops {
		t.Errorf("%+v", got)
	}
	if got := bond("veth", "unheard_of").Native; got.MaxMTU != nil || got.Metadata != Unknown || got.Swap != Untold {
		t.Errorf("%+v", got)
	}
	if got := remedies(bond("mlx4_en")); !strings.Contains(got, "cannot hand a program to eth0") {
		t.Errorf("got %q", got)
	}
}

func TestTheDocsHaveTheTable(t *testing.T) {
	page := string(testenv.ReadFile(t, testenv.Root(t, "docs", "hardware.md")))
	for _, name := range slices.Sorted(maps.Keys(drivers)) {
		d := drivers[name]
		mtu := map[bool]string{true: "Any", false: fmt.Sprint(d.maxMTU)}[d.maxMTU == 0]
		row := fmt.Sprintf("| `%s` | %s | %s | %s | %s | %s |", name, mtu, answer(d.multiBuffer != never), answer(d.metadata),
			interruptionNames[d.attach], interruptionNames[d.swap])
		if !strings.Contains(page, row) {
			t.Errorf("no row begins %s", row)
		}
	}
}
