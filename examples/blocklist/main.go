// Command blocklist guards a veth in a private network namespace with a list of a million prefixes, and
// replaces that list while datagrams arrive.
//
//	blocklist SPEC STATE-DIR
//
// One list has the sender's address and the other the receiver's, so either drops every datagram. One
// would get through if it met a list that is half loaded, or if its source were looked up in one list
// and its destination in the other.
package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"os"
	"sync/atomic"
	"time"

	"github.com/parsegate/parsegate"
	"github.com/parsegate/parsegate/xdp/deploy"
	"github.com/parsegate/parsegate/xdp/veth"
)

const (
	prefixes = 1_000_000
	// maxDatagrams and pause bound the traffic: a minute of it, and far less than a veth's queue can take.
	maxDatagrams = 600_000
	pause        = 100 * time.Microsecond
)

func main() {
	if len(os.Args) != 3 {
		fmt.Fprintln(os.Stderr, "usage: blocklist SPEC STATE-DIR")
		os.Exit(2)
	}
	if err := run(os.Args[1], os.Args[2]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(specPath, stateDir string) error {
	spec, err := parsegate.Load(specPath, parsegate.LoadOptions{})
	if err != nil {
		return err
	}
	pair, err := veth.New()
	if err != nil {
		return err
	}
	defer func() { _ = pair.Close() }()
	from, err := pair.Sender.ListenUDP(0)
	if err != nil {
		return err
	}
	defer func() { _ = from.Close() }()
	target := deploy.Target{Device: pair.Receiver.Device, StateDir: stateDir}
	options := parsegate.DeployOptions{
		Enforce: true,
		Live:    []string{"blocked", "blocked6"},
		// Nothing else runs on this link. On a real one, leave this out.
		AllowDrop: []string{"all"},
	}
	return pair.Receiver.Do(func() error {
		proven, _, err := parsegate.Deploy(context.Background(), spec, target, options, deploy.Options{})
		if err != nil {
			return err
		}
		if proven.Outcome != parsegate.Holds {
			return fmt.Errorf("%s is not proven: %v %s", specPath, proven.Outcome, proven.Reason)
		}
		err = replaceUnderTraffic(pair, target, from)
		_, detachErr := target.Detach()
		return errors.Join(err, detachErr)
	})
}

func replaceUnderTraffic(pair *veth.Pair, target deploy.Target, from *net.UDPConn) error {
	if err := replace(target, pair.Receiver.IP); err != nil {
		return err
	}
	var isOver atomic.Bool
	done := make(chan error)
	go func() { done <- send(from, pair.Receiver.IP, &isOver) }()
	err := replace(target, pair.Sender.IP)
	isOver.Store(true)
	if err := errors.Join(err, <-done); err != nil {
		return err
	}
	status, err := target.Status()
	if err != nil {
		return err
	}
	dropped, passed := status.Counters.Rejected["Blocked"], status.Counters.Accepted
	fmt.Printf("during the second replacement %d datagrams were dropped, and %d passed\n", dropped, passed)
	if dropped == 0 || passed > 0 {
		return errors.New("expected all to be dropped")
	}
	return nil
}

func send(from *net.UDPConn, to netip.Addr, isOver *atomic.Bool) error {
	const discardPort = 9
	for sent := 0; sent < maxDatagrams && !isOver.Load(); sent++ {
		if _, err := from.WriteToUDPAddrPort([]byte("hello"), netip.AddrPortFrom(to, discardPort)); err != nil {
			return err
		}
		time.Sleep(pause)
	}
	return nil
}

func replace(target deploy.Target, host netip.Addr) error {
	edit := parsegate.SetEdit{Replace: listWith(host), FileName: "the generated list"}
	start := time.Now()
	change, err := parsegate.ChangeSet(target, "blocked", edit, parsegate.SetOptions{})
	if err != nil {
		return err
	}
	fmt.Printf("loaded %d prefixes in %.1f s\n", change.Sets[0].After, time.Since(start).Seconds())
	return nil
}

// listWith gives a file of distinct prefixes in random order. All but the host's lie below 128.0.0.0, so
// that one is loaded last.
func listWith(host netip.Addr) *bytes.Buffer {
	file := bytes.NewBufferString("# a generated block list\r\n")
	for _, block := range rand.Perm(prefixes - 1) {
		// Each has a /21 to itself, and is 24 to 32 bits long.
		first := uint32(block)<<11 | rand.Uint32N(1<<11)
		address := netip.AddrFrom4([4]byte{byte(first >> 24), byte(first >> 16), byte(first >> 8), byte(first)})
		fmt.Fprintf(file, "%v\r\n", netip.PrefixFrom(address, 24+rand.IntN(9)).Masked())
	}
	fmt.Fprintf(file, "%v ; a test host\r\n", host)
	return file
}
