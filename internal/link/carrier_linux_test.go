package link

import (
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/vishvananda/netlink"

	"github.com/parsegate/parsegate/internal/testenv"
	"github.com/parsegate/parsegate/internal/traffic"
)

// The far end goes down with each bind, which is how a driver that restarts looks to the sender.
func TestDriverThatRestartsWhenASocketBinds(t *testing.T) {
	s := prove(t, testenv.BaselineSpec(t, "filter"), "none")
	_, from, to := newPair(t)
	setFarEnd := func(set func(netlink.Link) error) error {
		return to.do(func() error {
			device, err := netlink.LinkByName(to.Device)
			if err != nil {
				return err
			}
			return set(device)
		})
	}
	var restarts sync.WaitGroup
	binds := 0
	t.Cleanup(func() { opened = func(Method) {} })
	defer restarts.Wait()
	opened = func(method Method) {
		if method != AFXDP {
			return
		}
		binds++
		downErr := setFarEnd(netlink.LinkSetDown)
		restarts.Go(func() {
			time.Sleep(3 * moment)
			if err := errors.Join(downErr, setFarEnd(netlink.LinkSetUp)); err != nil {
				t.Error(err)
			}
		})
	}
	l := testenv.Must(Between(t.Context(), s.Parser, from, to, Options{Method: AFXDP}))(t)
	closeLater(t, l.Close)
	checkDelivery(t, s.trial(t, l, traffic.Generate(), 64, 1000, moment), true)
	if binds != 2 {
		t.Errorf("%d binds, want one for the probe and one for the load", binds)
	}
}
