package deploy_test

import (
	"testing"

	"github.com/parsegate/parsegate/xdp/deploy"
)

// Each refusal of stack.run is also asked of a dry run.
var driverStacks = []stack{
	{"bridge has no native XDP", bridge, ipv4Spec, deploy.Native, "top (driver bridge) has no native XDP"},
	{
		"veth lacks queues", "ip link add top numrxqueues 1 numtxqueues 1 type veth peer name wide numrxqueues 4 numtxqueues 4",
		ipv4Spec, deploy.Native, "run: ethtool -L wide tx 1",
	},
}

func TestDriverRefusalsAreForeseen(t *testing.T) {
	for _, test := range driverStacks {
		t.Run(test.name, test.run)
	}
}

func TestProgramOnTopIsForeseen(t *testing.T) {
	k := stack{setup: bridge, spec: ipv4Spec, mode: deploy.Generic}
	s := k.build(t)
	s.apply(k.prepare(s), deploy.Attach)
	s.target.Device = "near"
	_, err := s.try(ban(t, first, enforce), deploy.Options{DryRun: true})
	wantError(t, err, "top, which lies on top of it, has an XDP program")
}

// Nothing can be read of a peer in another namespace, so only the driver knows.
func TestUnforeseenRefusalHasTheDriversReason(t *testing.T) {
	s := newSite(t)
	must(t, s.Sender.Do(func() error {
		s.toolHere("ip", "link", "set", s.Sender.Device, "mtu", "9000")
		return nil
	}))
	_, err := s.try(ban(t, first, enforce), deploy.Options{})
	wantError(t, err, "Peer MTU is too large")
	if s.program() != nil || len(s.traces()) > 0 {
		t.Fatal("a refusal left something")
	}
}
