package deploy_test

import (
	"fmt"
	"os"
	"testing"

	"github.com/parsegate/parsegate/xdp/deploy"
)

func TestListsAndClassesAtTC(t *testing.T) {
	for _, mode := range []deploy.Mode{deploy.TCIngress, deploy.TCEgress} {
		s := newSite(t)
		operator, options := s.operatorAt(mode), live
		options.Mode, options.CountBy = mode, "protocol"
		_, err := operator.try(withLists(t, options), deploy.Options{})
		must(t, err)
		operator.set("ports", "7001")
		if s.dropped() != first || fmt.Sprint(operator.status().Counters.Classes[1]) != "{UDP {2 86}}" {
			t.Errorf("%v: %+v", mode, operator.status().Counters)
		}
		// The segments that go to port 22 are those that the sender sends and the receiver receives.
		s.connect(22)
		_, err = operator.trySet("ports", "22", deploy.SetOptions{})
		wantError(t, err, "SSH connections")
	}
}

// The test's process plays a server on another port, by taking its name.
func TestWhichConnectionsAreSSH(t *testing.T) {
	s, d := newSite(t), withLists(t, live)
	s.apply(d, deploy.Attach)
	s.connect(2222)
	dryRun := deploy.SetOptions{DryRun: true}
	_, err := s.trySet("hosts", "192.0.2.0/24", dryRun)
	must(t, err)

	name, err := os.ReadFile("/proc/self/comm")
	must(t, err)
	must(t, os.WriteFile("/proc/self/comm", []byte("sshd-session"), 0))
	t.Cleanup(func() { _ = os.WriteFile("/proc/self/comm", name[:len(name)-1], 0) })
	_, err = s.trySet("hosts", "192.0.2.0/24", dryRun)
	wantError(t, err, "to 192.0.2.2:2222")

	// The connection does not pass another device.
	s.tool("ip", "link", "add", "other0", "type", "veth", "peer", "name", "other1")
	s.target.Device = "other0"
	_, err = s.try(d, deploy.Options{})
	must(t, err)
	s.set("hosts", "192.0.2.0/24")
}
