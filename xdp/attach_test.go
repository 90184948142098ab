package xdp

import (
	"errors"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/vishvananda/netlink"

	"github.com/parsegate/parsegate/equiv/cert"
	"github.com/parsegate/parsegate/internal/testenv"
	"github.com/parsegate/parsegate/xdp/veth"
)

func TestAttachDemandsAProof(t *testing.T) {
	for _, proof := range []*cert.Proof{nil, {}} {
		if _, err := Attach(proof, "absent0"); err == nil || !strings.Contains(err.Error(), "only a proof") {
			t.Errorf("got %v", err)
		}
	}
}

// dropOdd drops IPv4 UDP datagrams whose first byte is odd.
const dropOdd = prelude + `SEC("xdp") int drop_odd(struct xdp_md *c) {
	__u8 *data = (void *)(long)c->data;
	return data + 43 <= (__u8 *)(long)c->data_end && data[42] & 1 ? XDP_DROP : XDP_PASS;
}`

func TestAttachedProgramFiltersUntilClosed(t *testing.T) {
	testenv.NeedKernel(t)
	object := compile(t, dropOdd)
	pair, err := veth.New()
	if err != nil {
		testenv.Missing(t, "network namespaces: %v", err)
	}
	defer func() { _ = pair.Close() }()
	from, fromErr := pair.Sender.ListenUDP(0)
	to, toErr := pair.Receiver.ListenUDP(0)
	if err := errors.Join(fromErr, toErr); err != nil {
		t.Fatal(err)
	}
	defer func() { _, _ = from.Close(), to.Close() }()
	firstToArrive := func(values ...byte) byte {
		t.Helper()
		got := make([]byte, 1)
		err := OnOneCPU(func(int) error { // one CPU's queue keeps the datagrams in order
			for _, value := range values {
				if _, err := from.WriteTo([]byte{value}, to.LocalAddr()); err != nil {
					return err
				}
			}
			return to.SetReadDeadline(time.Now().Add(10 * time.Second))
		})
		if _, readErr := to.Read(got); err != nil || readErr != nil {
			t.Fatal(err, readErr)
		}
		return got[0]
	}
	attachTo := func(object []byte, device string) (attachment *Attachment, err error) {
		err = pair.Receiver.Do(func() (err error) {
			attachment, err = attach(object, device)
			return err
		})
		return attachment, err
	}

	attachment, err := attachTo(object, pair.Receiver.Device)
	if err != nil {
		t.Fatal(err)
	}
	if got := firstToArrive(1, 2); got != 2 {
		t.Errorf("attached: datagram %d arrived", got)
	}
	err = pair.Receiver.Do(func() error {
		const native = 1 // XDP_ATTACHED_DRV
		device, err := netlink.LinkByName(pair.Receiver.Device)
		if err == nil && device.Attrs().Xdp.AttachMode != native {
			t.Errorf("attach mode %d", device.Attrs().Xdp.AttachMode)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	if _, err := net.InterfaceByName(pair.Receiver.Device); err == nil {
		t.Error("the device is visible outside its namespace")
	}

	two := compile(t, dropOdd+`SEC("legacy") int other(struct xdp_md *c) { return 2; }`)
	for _, refusal := range []struct {
		object       []byte
		device, want string
	}{
		{object, pair.Receiver.Device, "already has an XDP program"},
		{object, "lo", "does not support XDP in native mode"},
		{object, "absent0", "no network device is called absent0"},
		{two, pair.Receiver.Device, "a single program"},
	} {
		if _, err := attachTo(refusal.object, refusal.device); err == nil || !strings.Contains(err.Error(), refusal.want) {
			t.Errorf("%s: got %v, want %q", refusal.device, err, refusal.want)
		}
	}

	if err := attachment.Close(); err != nil {
		t.Fatal(err)
	}
	if got := firstToArrive(3); got != 3 {
		t.Errorf("detached: datagram %d arrived", got)
	}
}
