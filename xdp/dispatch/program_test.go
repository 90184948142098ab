package dispatch

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/parsegate/parsegate/internal/testenv"
	"github.com/parsegate/parsegate/xdp"
)

func TestConfigurationsOfEachVersion(t *testing.T) {
	members := []Member{*First(nil, true), {priority: 50, chainActions: 1 << xdp.Drop}}
	for version, size := range map[uint8]int{2: 124, 3: 128} {
		data := configOf(version, members).encode()
		c, err := decodeConfig(data)
		if err != nil || len(data) != size || c.Fragments != 0 || c.ChainActions[0] != 0x80000004 || c.Priorities[1] != 50 {
			t.Errorf("version %d: %d bytes, %+v, %v", version, len(data), c, err)
		}
	}
	if configOf(2, members[:1]).Fragments != 1 {
		t.Error("a dispatcher whose members all take fragments does not")
	}
	altered := func(version uint8, at int, to byte) []byte {
		data := configOf(version, members).encode()
		data[at] = to
		return data
	}
	for want, data := range map[string][]byte{
		"older than 1.3":      make([]byte, 84),
		"version 4":           altered(3, 1, 4),
		"malformed":           altered(2, 2, 11),
		"bound to the device": altered(3, 124, 1),
	} {
		if _, err := decodeConfig(data); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestVacantDispatcherPasses(t *testing.T) {
	testenv.NeedKernel(t)
	program, err := load(configOf(oldestVersion, make([]Member, maxMembers)))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = program.Close() }()
	verdict, _, err := program.Test(make([]byte, 64))
	if err != nil || verdict != uint32(xdp.Pass) {
		t.Errorf("got %d, %v", verdict, err)
	}
	if c, err := readConfig(program); err != nil || c.Members != maxMembers {
		t.Errorf("read back %+v, %v", c, err)
	}
}

func TestNewDispatcherHasTheInstalledVersion(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("LIBXDP_OBJECT_PATH", dir)
	if got := installedVersion(); got != 2 {
		t.Errorf("without libxdp: version %d", got)
	}
	object := testenv.Clang{}.Compile(t, "newer.c", []byte(`volatile const int conf[32] = {0};
		__attribute__((section("xdp"))) int f(void *c) { return conf[0]; }`))
	if err := os.WriteFile(filepath.Join(dir, "xdp-dispatcher.o"), testenv.ReadFile(t, object), 0o600); err != nil {
		t.Fatal(err)
	}
	if got := installedVersion(); got != 3 {
		t.Errorf("with a configuration of 128 bytes: version %d", got)
	}
}
